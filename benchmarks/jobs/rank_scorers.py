"""GSVA, ssGSEA, AUCell, UCell and the subsampling experiment."""

from collections.abc import Callable

import anndata as ad
import joblib
import numpy as np
import pandas as pd
from harness import Inputs, Race, job

import sclabel as sl

Sets = dict[str, list[str]]


def ours(name: str, adata: ad.AnnData, sets: Sets) -> Callable[[], pd.DataFrame]:
    def run() -> pd.DataFrame:
        getattr(sl.tl, name)(adata, sets)
        return sl.get.scores(adata, name)

    return run


def gseapy_peer(name: str, adata: ad.AnnData, sets: Sets, column: str) -> Callable[[], pd.DataFrame]:
    import gseapy

    table = adata.to_df().T

    def run() -> pd.DataFrame:
        result = getattr(gseapy, name)(table, sets, min_size=1, max_size=10**6, threads=joblib.cpu_count())
        return result.res2d.pivot(index="Name", columns="Term", values=column)

    return run


def largest_gap(scores: pd.DataFrame, theirs: pd.DataFrame) -> str:
    return f"within {np.nanmax(abs(scores - theirs.astype(float)).to_numpy()):.0e}"


def gap_from_ties(scores: pd.DataFrame, theirs: pd.DataFrame) -> str:
    return f"{largest_gap(scores, theirs)}; the peer breaks ties in its own way"


def against_gseapy(name: str, adata: ad.AnnData, sets: Sets, column: str, target: float) -> Race:
    return Race(ours(name, adata, sets), {"gseapy": gseapy_peer(name, adata, sets, column)}, target, gap_from_ties)


@job("`gsva`: 29 clusters, 1,000 sets")
def gsva_clusters(inputs: Inputs) -> Race:
    adata = inputs.clusters()
    return against_gseapy("gsva", adata, inputs.sets(adata.var_names, 1000), "ES", 10)


@job("`gsva`: 500 cells, 50 sets")
def gsva_cells(inputs: Inputs) -> Race:
    adata = inputs.cells(500)
    return against_gseapy("gsva", adata, inputs.sets(adata.var_names, 50), "ES", 20)


@job("`gsva`: 100,000 cells, 50 sets")
def gsva_atlas(inputs: Inputs) -> Race:
    adata = inputs.cells(100_000)
    return Race(ours("gsva", adata, inputs.sets(adata.var_names, 50)), {})


@job("`ssgsea`: 2,000 cells, 50 sets")
def ssgsea(inputs: Inputs) -> Race:
    adata = inputs.cells(2000)
    return against_gseapy("ssgsea", adata, inputs.sets(adata.var_names, 50), "NES", 50)


@job("`aucell`: 10,000 cells, 50 sets")
def aucell(inputs: Inputs) -> Race:
    import decoupler as dc

    adata = inputs.cells(10_000)
    sets = inputs.sets(adata.var_names, 50)
    net = pd.DataFrame([(name, gene) for name, genes in sets.items() for gene in genes], columns=["source", "target"])

    def decoupler() -> pd.DataFrame:
        result = dc.mt.aucell(adata, net, tmin=1, empty=False)
        return (adata if result is None else result).obsm["score_aucell"]

    return Race(ours("aucell", adata, sets), {"decoupler": decoupler}, 5, gap_from_ties)


@job("`ucell`: 10,000 cells, 50 sets")
def ucell(inputs: Inputs) -> Race:
    import pyucell

    adata = inputs.cells(10_000)
    sets = inputs.sets(adata.var_names, 50)

    def peer() -> pd.DataFrame:
        pyucell.compute_ucell_scores(adata, sets, suffix="")
        return adata.obs[list(sets)]

    return Race(ours("ucell", adata, sets), {"pyucell": peer}, 5, largest_gap)


@job("`robustness`: GSVA, 100 replicates, 29 clusters")
def robustness(inputs: Inputs) -> Race:
    adata = inputs.clusters()
    sets = inputs.sets(adata.var_names, 20)
    adata.obs["truth"] = np.resize(list(sets), adata.n_obs)
    rng = np.random.default_rng(0)

    def loop() -> None:
        for percent in np.repeat(range(10, 101, 10), 10):
            sl.tl.gsva(
                adata,
                {name: list(rng.permutation(genes)[: len(genes) * percent // 100]) for name, genes in sets.items()},
            )
            sl.tl.evaluate(adata, "gsva", "truth")

    return Race(
        lambda: sl.tl.robustness(adata, sets, truth="truth", methods="gsva", n_repeats=10),
        {"a loop of our calls": loop},
    )


@job("`robustness`: GSVA, 10,000 replicates, 29 clusters")
def robustness_in_full(inputs: Inputs) -> Race:
    adata = inputs.clusters()
    sets = inputs.sets(adata.var_names, 20)
    truth = dict(zip(adata.obs_names, np.resize(list(sets), adata.n_obs), strict=True))
    return Race(lambda: sl.tl.robustness(adata, sets, truth=truth, methods="gsva"), {})
