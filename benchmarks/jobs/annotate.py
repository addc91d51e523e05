"""The default marker method."""

from harness import Inputs, Race, job

import sclabel as sl


def against_score_genes(inputs: Inputs, n_sets: int) -> Race:
    import scanpy as sc

    adata = inputs.cells(30_000)
    sets = inputs.sets(adata.var_names, n_sets)

    def score_genes() -> None:
        for name, genes in sets.items():
            sc.tl.score_genes(adata, genes, score_name=name)

    return Race(lambda: sl.tl.annotate(adata, sets), {"score_genes": score_genes})


@job("`annotate`: 30,000 cells, 5 sets")
def few_sets(inputs: Inputs) -> Race:
    return against_score_genes(inputs, 5)


@job("`annotate`: 30,000 cells, 50 sets")
def many_sets(inputs: Inputs) -> Race:
    return against_score_genes(inputs, 50)


@job("`annotate`: 30,000 cells in 2,000 clusters, 500 sets")
def many_clusters(inputs: Inputs) -> Race:
    adata = inputs.cells(30_000, n_clusters=2000)
    sets = inputs.sets(adata.var_names, 500)
    return Race(lambda: sl.tl.annotate(adata, sets, groupby="cluster"), {})


@job("`annotate`: 29 clusters, built-in types")
def builtin_clusters(inputs: Inputs) -> Race:
    adata = inputs.clusters()
    return Race(lambda: sl.tl.annotate(adata), {})


@job("`annotate`: 100,000 cells, built-in types")
def builtin_cells(inputs: Inputs) -> Race:
    adata = inputs.cells(100_000)
    return Race(lambda: sl.tl.annotate(adata), {})


@job("`annotate`: 29 clusters, 10,000 sets")
def whole_database(inputs: Inputs) -> Race:
    adata = inputs.clusters()
    sets = inputs.sets(adata.var_names, 10_000)
    return Race(lambda: sl.tl.annotate(adata, sets), {})
