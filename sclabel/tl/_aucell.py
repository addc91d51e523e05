"""Labels by AUCell."""

from anndata import AnnData

from sclabel._markers.convert import MarkersLike
from sclabel._scorers.aucell import AUCell
from sclabel._util.typing import Orthologs
from sclabel._workflows.annotate import score


def aucell(
    adata: AnnData,
    markers: MarkersLike,
    *,
    groupby: str | None = None,
    max_rank: int | None = None,
    layer: str | None = None,
    orthologs: Orthologs = None,
    key_added: str = "aucell",
    n_jobs: int | None = None,
) -> None:
    """Score and label by AUCell (Aibar et al. 2017).

    The score, from 0 to 1, is the area under the curve of a set's genes recovered among the row's top genes. Values
    are used as given; only their order within a row matters, and each row is scored on its own.

    Parameters
    ----------
    adata, markers, groupby
        As in :func:`annotate`. With `groupby` the clusters' means are scored; without it, each row.
    max_rank
        The rank at which the curve ends; 5% of the genes by default.
    layer, orthologs, key_added, n_jobs
        As in :func:`annotate`. :doc:`/results` describes the keys written to ``obs``, ``obsm`` and ``uns``.

    Notes
    -----
    The original breaks ties at random. This gives the mean over all such draws, so it depends on neither a seed nor
    the order of the genes. Weights and negative markers are not used. See :doc:`/methods/aucell`.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, _, markers = sl.datasets.pbmc()
    >>> sl.tl.aucell(query, markers, max_rank=100)
    >>> sl.get.scores(query, "aucell").shape == (query.n_obs, len(markers))
    True
    """
    scorer = AUCell(max_rank=max_rank)
    score(adata, markers, scorer, groupby, layer, orthologs, key_added, n_jobs)
