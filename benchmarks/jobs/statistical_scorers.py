"""GSEA, ORA, CIBERSORT and MetaNeighbor."""

import itertools

import anndata as ad
import joblib
import numpy as np
import pandas as pd
from harness import Inputs, Race, job
from jobs.rank_scorers import Sets, largest_gap, ours

import sclabel as sl


def real_sets(inputs: Inputs) -> Sets:
    """Return the marker sets of the clusters' own tissue, under the matrix's names."""
    names = {name.upper(): name for name in inputs.clusters().var_names}
    markers = sl.read_markers(inputs.folder / "clusters/lung_mca/markers.gmt")
    return {name: [names[gene.upper()] for gene in genes if gene.upper() in names] for name, genes in markers.items()}


def indicators(sets: Sets) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(1.0, genes) for name, genes in sets.items()}).fillna(0)


def against_pyfgsea(adata: ad.AnnData, sets: Sets, target: float) -> Race:
    import pyfgsea

    adata.X += np.random.default_rng(0).uniform(0, 1e-6, adata.shape)  # The peer would break ties by name.

    def peer() -> pd.DataFrame:
        rankings = adata.to_df().T.items()
        tables = {
            row: pyfgsea.run_gsea(x, sets, min_size=1, nperm_nes=1000).set_index("Pathway") for row, x in rankings
        }
        return pd.DataFrame({row: table["ES"] for row, table in tables.items()}).T

    def agreement(_: object, theirs: pd.DataFrame) -> str:
        return f"ES {largest_gap(sl.get.scores(adata, 'gsea', which='es'), theirs)}"

    return Race(ours("gsea", adata, sets), {"pyfgsea": peer}, target, agreement)


@job("`gsea`: 29 clusters, 100 sets, 1,000 permutations")
def gsea(inputs: Inputs) -> Race:
    adata = inputs.clusters()
    return against_pyfgsea(adata, inputs.sets(adata.var_names, 100), 10)


@job("`gsea`: 29 clusters, 20 real marker sets with tiny p-values")
def gsea_far_tail(inputs: Inputs) -> Race:
    adata = inputs.clusters()
    adata.X = np.log1p(1e4 * adata.X / adata.X.sum(axis=1, keepdims=True))
    return against_pyfgsea(adata, real_sets(inputs), 2)


@job("`ora`: 2,000 cells, 50 sets")
def ora(inputs: Inputs) -> Race:
    import decoupler as dc

    adata = inputs.cells(2000)
    sets = inputs.sets(adata.var_names, 50)
    net = sl.Markers(sets).to_frame().set_axis(["source", "target", "weight"], axis=1)
    return Race(
        ours("ora", adata, sets),
        {"decoupler": lambda: dc.mt.ora(adata, net, tmin=1, n_bg=adata.n_vars, empty=False)},
        agreement=lambda *_: "not comparable: the peer's test is two-sided",
    )


@job("`cibersort`: 29 clusters, 18 sets")
def cibersort(inputs: Inputs) -> Race:
    from scipy.stats import zscore
    from sklearn.svm import NuSVR

    adata = inputs.clusters()
    sets = dict(itertools.islice(real_sets(inputs).items(), 18))
    signature = indicators(sets)
    design = zscore(signature.to_numpy(), axis=None, ddof=1)

    def fractions(target: np.ndarray) -> np.ndarray:
        weights = np.array([NuSVR(kernel="linear", nu=nu).fit(design, target).coef_[0] for nu in (0.25, 0.5, 0.75)])
        shares = weights.clip(0) / weights.clip(0).sum(axis=1, keepdims=True)
        return shares[np.square(shares @ design.T - target).sum(axis=1).argmin()]

    def peer() -> pd.DataFrame:
        targets = zscore(adata[:, signature.index].X, axis=1, ddof=1)
        rows = joblib.Parallel(-1, prefer="threads")(joblib.delayed(fractions)(target) for target in targets)
        return pd.DataFrame(rows, adata.obs_names, signature.columns)

    def agreement(scores: pd.DataFrame, theirs: pd.DataFrame) -> str:
        gaps = abs(scores - theirs).max(axis=1)
        return f"{(gaps < 0.03).sum()} of {len(gaps)} clusters within 0.03; median {gaps.median():.0e}"

    return Race(ours("cibersort", adata, sets), {"scikit-learn's NuSVR": peer}, 20, agreement)


@job("`metaneighbor`: 2,000 rows, 50 sets")
def metaneighbor(inputs: Inputs) -> Race:
    from scipy.stats import rankdata, spearmanr

    adata = inputs.cells(2000)
    sets = inputs.sets(adata.var_names, 50)

    def peer() -> pd.DataFrame:
        signature = indicators(sets)
        correlations = spearmanr(signature, adata[:, signature.index].to_df().T).statistic
        network = rankdata(correlations.round(12)).reshape(correlations.shape)[len(sets) :]
        votes = network[:, : len(sets)] / network.sum(axis=1, keepdims=True)
        return pd.DataFrame((rankdata(votes, axis=0) - 1) / (len(votes) - 1), adata.obs_names, signature.columns)

    return Race(ours("metaneighbor", adata, sets), {"plain scipy": peer}, 2, largest_gap)


@job("`robustness`: ORA, 10,000 replicates, 29 clusters")
def ora_replicates(inputs: Inputs) -> Race:
    adata, sets = inputs.clusters(), real_sets(inputs)
    truth = dict(zip(adata.obs_names, np.resize(list(sets), adata.n_obs), strict=True))
    return Race(lambda: sl.tl.robustness(adata, sets, truth=truth, methods="ora"), {})
