"""Labels by MetaNeighbor's neighbour voting."""

from anndata import AnnData

from sclabel._markers.convert import MarkersLike
from sclabel._scorers.metaneighbor import MetaNeighbor
from sclabel._util.typing import Orthologs
from sclabel._workflows.annotate import score


def metaneighbor(
    adata: AnnData,
    markers: MarkersLike,
    *,
    groupby: str | None = None,
    binarise: bool = False,
    unmeasured_as_zero: bool = True,
    layer: str | None = None,
    orthologs: Orthologs = None,
    key_added: str = "metaneighbor",
    n_jobs: int | None = None,
) -> None:
    """Score and label clusters by MetaNeighbor (Crow et al. 2018), as Diaz-Mejia et al. adapted it to marker sets.

    Clusters and sets are joined in a network of rank correlations over the marker genes. A set's score, from 0 to 1,
    is the share of the other clusters that give it a smaller vote. Values are used as given; only their order within
    a row matters. Scores are relative to the other rows, of which there must be 2 to 5,000 in all. The vote itself
    breaks ties, and ``sl.get.scores(adata, key, which="vote")`` gives it.

    Parameters
    ----------
    adata, markers, groupby
        As in :func:`annotate`. With `groupby` the clusters' means are scored; without it, each row.
    binarise
        Replace continuous profiles by 1 for each type's top 5% of genes and 0 for the rest.
    unmeasured_as_zero
        Count a marker that the matrix lacks as not expressed, as the original does. Otherwise it is left out.
    layer, orthologs, key_added, n_jobs
        As in :func:`annotate`. :doc:`/results` describes the keys written to ``obs``, ``obsm`` and ``uns``.

    Notes
    -----
    Every set scores 1 in some cluster, whether or not its type is present. Marker weights and negative markers are not
    used. See :doc:`/methods/metaneighbor`.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, _, markers = sl.datasets.pbmc()
    >>> sl.tl.metaneighbor(query, markers, groupby="louvain")
    >>> sl.get.scores(query, "metaneighbor").shape[1] == len(markers)
    True
    """
    scorer = MetaNeighbor(binarise=binarise, unmeasured_as_zero=unmeasured_as_zero)
    score(adata, markers, scorer, groupby, layer, orthologs, key_added, n_jobs)
