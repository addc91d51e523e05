"""Variable genes by Pearson residuals."""

from anndata import AnnData

from sclabel._workflows.hvg_pearson import run_hvg_pearson


def hvg_pearson(
    adata: AnnData,
    n_top_genes: int = 1000,
    *,
    theta: float = 100,
    batch_key: str | None = None,
    clip: float | None = None,
    layer: str | None = None,
    n_jobs: int | None = None,
) -> None:
    """Mark the genes whose Pearson residuals vary most (Lause et al. 2021), without densifying the matrix.

    Gives the genes of :func:`scanpy.experimental.pp.highly_variable_genes` and writes its columns of ``var``:
    ``highly_variable``, ``highly_variable_rank``, ``residual_variances``, ``means``, ``variances`` and, with batches,
    ``highly_variable_nbatches`` and ``highly_variable_intersection``. Unlike scanpy it leaves out empty cells and
    features that are not RNA, and never selects a gene without counts.

    Parameters
    ----------
    adata
        Counts in ``X`` or a layer. From log values, counts are recovered as multiples of each cell's smallest value.
    n_top_genes
        How many genes to mark.
    theta
        The negative binomial's inverse dispersion; ``np.inf`` is Poisson.
    batch_key
        A column of ``obs``. Genes are ranked within each batch, then ordered by the number of batches that select them
        and by their median rank there. Cells without a batch are left out.
    clip
        The largest absolute residual. By default the root of the number of cells (of the first batch, as in scanpy).
    layer
        The layer to read, or ``"raw"``. By default the first matrix that holds counts.
    n_jobs
        The number of threads. By default all usable cores.

    Examples
    --------
    >>> import sclabel as sl
    >>> reference = sl.datasets.pbmc().reference
    >>> sl.pp.hvg_pearson(reference, 200)
    >>> int(reference.var["highly_variable"].sum())
    200
    """
    run_hvg_pearson(adata, n_top_genes, theta=theta, batch_key=batch_key, clip=clip, layer=layer, n_jobs=n_jobs)
