"""Labels by UCell."""

from typing import Literal

from anndata import AnnData

from sclabel._markers.convert import MarkersLike
from sclabel._scorers.ucell import UCell
from sclabel._util.typing import Orthologs
from sclabel._workflows.annotate import score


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
    adata, markers, groupby
        As in :func:`annotate`. With `groupby` the clusters' means are scored; without it, each row.
    max_rank
        The rank at which all others are capped, and which zeros get. About the number of genes detected in a cell.
    negative_weight
        The factor of the negative markers' score.
    missing_genes
        Whether markers that the data lack count as not expressed, or are left out of their set.
    layer, orthologs, key_added, n_jobs
        As in :func:`annotate`. :doc:`/results` describes the keys written to ``obs``, ``obsm`` and ``uns``.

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
    score(adata, markers, scorer, groupby, layer, orthologs, key_added, n_jobs)
