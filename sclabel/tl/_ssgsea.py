"""Labels by single-sample gene set enrichment analysis."""

from anndata import AnnData

from sclabel._markers.convert import MarkersLike
from sclabel._scorers.ssgsea import SsGSEA
from sclabel._util.typing import Orthologs
from sclabel._workflows.annotate import score


def ssgsea(
    adata: AnnData,
    markers: MarkersLike,
    *,
    groupby: str | None = None,
    alpha: float = 0.25,
    normalize: bool = True,
    layer: str | None = None,
    orthologs: Orthologs = None,
    key_added: str = "ssgsea",
    n_jobs: int | None = None,
) -> None:
    """Score and label by single-sample GSEA (Barbie et al. 2009), as R's GSVA package computes it.

    The score is the area under a set's running sum down the row's ranked genes. Values are used as given; only their
    order within a row matters, so a cell's counts and its log-normalised values give the same scores.

    Parameters
    ----------
    adata, markers, groupby
        As in :func:`annotate`. With `groupby` the clusters' means are scored; without it, each row.
    alpha
        The exponent of a gene's weight, which is its rank.
    normalize
        Divide all scores by their range over all rows and sets. That changes no label, but a row's scores then depend
        on the other rows.
    layer, orthologs, key_added, n_jobs
        As in :func:`annotate`. :doc:`/results` describes the keys written to ``obs``, ``obsm`` and ``uns``.

    Notes
    -----
    As in R, ties follow the order of the genes, among a cell's zeros too. Weights and negative markers are not used.
    See :doc:`/methods/ssgsea`.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, _, markers = sl.datasets.pbmc()
    >>> sl.tl.ssgsea(query, markers)
    >>> sl.get.scores(query, "ssgsea").shape == (query.n_obs, len(markers))
    True
    """
    scorer = SsGSEA(alpha=alpha, normalize=normalize)
    score(adata, markers, scorer, groupby, layer, orthologs, key_added, n_jobs)
