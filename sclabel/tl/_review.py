"""The review that follows the labelling."""

from collections.abc import Mapping
from typing import Any

from anndata import AnnData

from sclabel._curation.review import run_review
from sclabel._markers.convert import MarkersLike
from sclabel._util.typing import Orthologs


def review(
    adata: AnnData,
    key: str,
    groupby: str,
    markers: MarkersLike | None = None,
    *,
    override: Mapping[Any, str] | None = None,
    layer: str | None = None,
    orthologs: Orthologs = None,
    key_added: str = "review",
    n_jobs: int | None = None,
) -> None:
    """Sum labels up for each cluster, doubtful ones first, with the evidence.

    The table goes into ``uns[key_added]``. :func:`sclabel.get.review` returns it, and :doc:`/reviewing` defines its
    columns. No cell's label is voted away: a rare type inside a large cluster is flagged.

    Parameters
    ----------
    adata
        Holds the labels and the clusters. With `markers`, it may hold counts, CPM or TPM, or log values.
    key
        A result, or a plain column of ``adata.obs`` with another tool's labels.
    groupby
        The column of ``adata.obs`` with the clusters.
    markers
        Marker sets under the labels' names. The table then lists the genes for and against each cluster's label.
    override
        Maps clusters to the labels that you choose for them. ``obs[key_added]`` then holds these, and each cell's own
        label elsewhere; ``obs[key]`` stays as it is. A later review without `override` leaves that column alone.
    layer
        The layer in which to look for the markers, or ``"raw"``.
    orthologs
        Pairs of gene names, for markers of another species.
    key_added
        Where the table, and the labels after `override`, are stored.
    n_jobs
        The number of threads. By default all usable cores.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, markers = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> sl.tl.review(query, "transfer", "louvain", markers, override={"8": "Plasmacytoid dendritic cell"})
    >>> set(query.obs["review"][query.obs["louvain"] == "8"])
    {'Plasmacytoid dendritic cell'}
    """
    run_review(
        adata,
        key,
        groupby,
        markers,
        override=override,
        layer=layer,
        orthologs=orthologs,
        key_added=key_added,
        n_jobs=n_jobs,
    )
