"""Labels by UCell."""

from typing import Literal

from anndata import AnnData

from sclabel._core.genes import Orthologs
from sclabel._driver.score import score
from sclabel._markers.convert import MarkersLike
from sclabel._scorers.ucell import UCell


def ucell(
    adata: AnnData,
    markers: MarkersLike,
    *,
    groupby: str | None = None,
    max_rank: int = 1500,
    negative_weight: float = 1.0,
    missing_genes: Literal["impute", "skip"] = "impute",
    layer: str | None = None,
    orthologs: Orthologs = None,
    key_added: str = "ucell",
    n_jobs: int | None = None,
) -> None:
    """Score and label by UCell (Andreatta and Carmona 2021).

    The score, from 0 to 1, is the Mann-Whitney statistic of a set's ranks within the row, less that of its negative
    markers. Values are used as given; only their order within a row matters, and each row is scored on its own.

    Parameters
    ----------
    adata
        Cells x genes, or clusters that were averaged elsewhere.
    markers
        The marker sets: a dict, a :class:`~sclabel.Markers`, a table or a path.
    groupby
        The column of ``obs`` whose clusters' means are scored. Without it, each row is.
    max_rank
        The rank at which all others are capped, and which zeros get. About the number of genes detected in a cell.
    negative_weight
        The factor of the negative markers' score.
    missing_genes
        Whether markers that the data lack count as not expressed, or are left out of their set.
    layer
        The layer to read, or ``"raw"`` for ``.raw``.
    orthologs
        Pairs of gene names, for markers of another species.
    key_added
        The name of the result. It is written to ``obs``, ``obsm`` and ``uns`` as :doc:`/results` describes.
    n_jobs
        The number of threads; all usable cores by default.

    Notes
    -----
    Weights are not used. A set of more than `max_rank` genes gets missing scores, and a warning.
    See :doc:`/methods/ucell`.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, _, markers = sl.datasets.pbmc()
    >>> sl.tl.ucell(query, markers)
    >>> sl.get.scores(query, "ucell").shape == (query.n_obs, len(markers))
    True
    """
    scorer = UCell(max_rank=max_rank, negative_weight=negative_weight, missing_genes=missing_genes)
    score(
        adata,
        markers,
        scorer,
        groupby=groupby,
        layer=layer,
        orthologs=orthologs,
        key=key_added,
        n_jobs=n_jobs,
        rescale=False,
    )
