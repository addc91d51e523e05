"""Pearson genes and cluster means."""

import numpy as np
from harness import Inputs, Race, job

import sclabel as sl


@job("`hvg_pearson`: 50,000 cells")
def hvg_pearson(inputs: Inputs) -> Race:
    import scanpy as sc

    adata = inputs.cells(50_000, log=False)

    def ours() -> set[str]:
        sl.pp.hvg_pearson(adata)
        return set(adata.var_names[adata.var["highly_variable"]])

    def scanpy() -> set[str]:
        sc.experimental.pp.highly_variable_genes(adata, flavor="pearson_residuals", n_top_genes=1000)
        return set(adata.var_names[adata.var["highly_variable"]])

    return Race(ours, {"scanpy": scanpy}, 10, lambda a, b: f"{len(a & b):,} of {len(b):,} genes")


@job("`cluster_means`: 50,000 cells, 29 clusters")
def cluster_means(inputs: Inputs) -> Race:
    import scanpy as sc

    adata = inputs.cells(50_000)
    return Race(
        lambda: sl.pp.cluster_means(adata, "cluster").X,
        {"sc.get.aggregate": lambda: sc.get.aggregate(adata, "cluster", "mean").layers["mean"]},
        agreement=lambda a, b: f"within {np.abs(a - b).max():.0e}",
    )
