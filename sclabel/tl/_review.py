"""The review that follows the labelling."""

from collections.abc import Sequence

from anndata import AnnData

from sclabel._curation.overrides import OverrideLike
from sclabel._curation.review import run_review
from sclabel._markers.convert import MarkersLike
from sclabel._util.typing import Orthologs
from sclabel._workflows.builtin import Request


def review(
    adata: AnnData,
    key: str,
    groupby: str,
    markers: MarkersLike | None = None,
    *,
    override: OverrideLike | None = None,
    fill: bool = False,
    tissue: str | Sequence[str] | None = None,
    layer: str | None = None,
    orthologs: Orthologs = None,
    key_added: str = "review",
    n_jobs: int | None = None,
) -> None:
    """Sum labels up for each cluster, doubtful ones first, with the evidence.

    The table goes into ``uns[key_added]``. :func:`sclabel.get.review` returns it, and :doc:`/reviewing` defines its
    columns. No cell's label is voted away: a rare type inside a large cluster is flagged. Each cluster also gets
    its own top genes and the built-in type that fits it.

    Parameters
    ----------
    adata
        Holds the labels and the clusters. It may hold counts, CPM or TPM, or log values.
    key
        A result, or a plain column of ``adata.obs`` with another tool's labels.
    groupby
        The column of ``adata.obs`` with the clusters.
    markers
        Marker sets for the labels' types. The table then lists the genes for and against each cluster's label.
    override
        Maps clusters to the labels that you choose for them; or a CSV or Excel file with the columns ``cluster`` and
        ``label``, such as the report saves. ``obs[key_added]`` is then a result with these labels, and each cell's own
        elsewhere; ``obs[key]`` stays as it is. A later review without `override` or `fill` leaves that result alone.
    fill
        Whether the unknown cells of ``"Unknown"`` clusters take their cluster's suggestion, in ``obs[key_added]``.
    tissue
        The tissue whose built-in types may be suggested. By default it is found from the clusters.
    layer
        The layer in which to look for the genes, or ``"raw"``.
    orthologs
        Pairs of gene names, for markers of another species.
    key_added
        Where the table, and the labels after `override` or `fill`, are stored.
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
    request = Request(tissue=tissue, layer=layer, orthologs=orthologs, n_jobs=n_jobs)
    run_review(adata, key, groupby, markers, override=override, fill=fill, request=request, key_added=key_added)
