"""Labels by AUCell."""

from anndata import AnnData

from sclabel._core.genes import Orthologs
from sclabel._driver.score import score
from sclabel._markers.convert import MarkersLike
from sclabel._scorers.aucell import AUCell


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
    adata
        Cells x genes, or clusters that were averaged elsewhere.
    markers
        The marker sets: a dict, a :class:`~sclabel.Markers`, a table or a path.
    groupby
        The column of ``obs`` whose clusters' means are scored. Without it, each row is.
    max_rank
        The rank at which the curve ends; 5% of the genes by default.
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
