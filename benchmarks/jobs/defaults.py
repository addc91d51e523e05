"""The default transfer method, derived markers and the weighted bootstrap."""

import numpy as np
import pandas as pd
from anndata import AnnData
from harness import Inputs, Race, job

import sclabel as sl


def _right(query: AnnData, labels: object) -> str:
    return f"{np.mean(np.asarray(labels, dtype=str) == query.obs['cell_type'].to_numpy(dtype=str)):.0%}"


def _transfer(reference: AnnData, query: AnnData, *, same_labels: bool = True) -> Race:
    def ours() -> pd.Series:
        sl.tl.transfer(query, reference, "cell_type")
        return query.obs["transfer_best"]

    def symphony() -> pd.Series:
        import scanpy as sc
        import symphonypy

        known, mapped = reference.copy(), AnnData(query.X, obs=query.obs[[]], var=query.var, uns={"log1p": {}})
        known.obs["batch"] = (np.arange(known.n_obs) % 2).astype(str)
        sc.pp.highly_variable_genes(known, n_top_genes=min(2000, known.n_vars))
        known = known[:, known.var["highly_variable"]].copy()
        sc.pp.scale(known, max_value=10)
        sc.pp.pca(known, n_comps=30, zero_center=False)
        symphonypy.pp.harmony_integrate(known, key="batch")
        symphonypy.tl.map_embedding(mapped, known)
        symphonypy.tl.transfer_labels_kNN(mapped, known, "cell_type")
        return mapped.obs["cell_type"]

    def cell_typist() -> pd.Series:
        import celltypist

        # Its default solver no longer runs on current scikit-learn; a few rounds of SGD are also far faster.
        model = celltypist.train(reference, "cell_type", use_SGD=True, max_iter=5, n_jobs=-1, check_expression=False)
        return celltypist.annotate(query, model).predicted_labels["predicted_labels"]

    peers = {"Symphony": symphony, "CellTypist": cell_typist}
    agreement = (lambda a, b: f"{_right(query, a)} right; Symphony {_right(query, b)}") if same_labels else None
    return Race(ours, peers, agreement=agreement)


@job("`transfer`, default: 5,000 reference, 30,000 query cells")
def transfer(inputs: Inputs) -> Race:
    return _transfer(inputs.cells(5_000), inputs.cells(30_000, seed=1))


@job("`transfer`, default, across studies: 5,000 pbmc3k, 30,000 kang_stim cells")
def across_studies(inputs: Inputs) -> Race:
    return _transfer(inputs.study("pbmc3k", 5_000), inputs.study("kang_stim", 30_000), same_labels=False)


@job("`transfer`, default, simulated deep cells: 500 a side, 22,000 genes, 30 types")
def deep_cells(inputs: Inputs) -> Race:
    return _transfer(*(inputs.simulated(500, 22_000, 30, depth=30_000, seed=seed) for seed in range(2)))


def real_pair(study: str) -> None:
    @job(f"`transfer`, default, the two parts of {study}")
    def build(inputs: Inputs) -> Race:
        return _transfer(inputs.study(f"{study}_a"), inputs.study(f"{study}_b"))


for name in ("aml_vangalen", "worm_larva", "cortex_yao"):
    real_pair(name)


@job("`derive_markers`: 30,000 cells")
def derive_markers(inputs: Inputs) -> Race:
    import scanpy as sc

    adata = inputs.cells(30_000)
    peers = {"rank_genes_groups (t-test)": lambda: sc.tl.rank_genes_groups(adata, "cell_type", method="t-test")}
    return Race(lambda: sl.tl.derive_markers(adata, "cell_type"), peers)


def bootstrap(method: str) -> None:
    @job(f"`weighted_bootstrap`, {method}: 5,000 reference, 10,000 query cells")
    def build(inputs: Inputs) -> Race:
        reference, query = inputs.cells(5_000, log=False), inputs.cells(10_000, log=False, seed=1)

        def loop() -> None:
            for cap in reference.obs["cell_type"].value_counts().unique():
                capped = sl.pp.cap_reference(reference, "cell_type", cap)
                sl.tl.transfer(query, capped, "cell_type", method=method)

        return Race(lambda: sl.tl.weighted_bootstrap(query, reference, "cell_type", method=method), {"loop": loop})


for name in ("default", "logistic", "singler", "seurat", "cellid"):
    bootstrap(name)
