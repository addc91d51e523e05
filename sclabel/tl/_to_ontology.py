"""Cell Ontology terms for labels as people write them."""

from collections.abc import Mapping, Sequence

from anndata import AnnData

from sclabel._curation.to_ontology import run_to_ontology
from sclabel._workflows.builtin import Request


def to_ontology(
    adata: AnnData,
    key: str,
    *,
    tissue: str | Sequence[str] | None = None,
    override: Mapping[str, str | None] | None = None,
    layer: str | None = None,
    n_jobs: int | None = None,
) -> None:
    """Find the Cell Ontology term of each label, such as "CD14+ Mono", "NK" or "Stromal cell_Dcn high".

    The ids go into ``obs[f"{key}_ontology_id"]``, with ``"unknown"`` where no term is sure, as CELLxGENE wants it.
    ``uns[f"{key}_ontology"]["terms"]`` has a row for each label. :doc:`/ontology` says how names are read.

    Parameters
    ----------
    adata
        Holds the labels. Its matrix, if it has one, helps with names that have several meanings.
    key
        A result, or any column of ``adata.obs`` with labels.
    tissue
        One or several, in everyday words. It decides what "alpha", "basal" or "PT" mean. By default it is found from
        the cells' markers and the labels.
    override
        Maps labels to the terms that you choose for them, by name or id, or to ``None`` for no term.
    layer
        The layer in which to look for the markers, or ``"raw"``.
    n_jobs
        The number of threads. By default all usable cores.

    Examples
    --------
    >>> import sclabel as sl
    >>> _, adata, _ = sl.datasets.pbmc()
    >>> sl.tl.to_ontology(adata, "bulk_labels")
    >>> adata.uns["bulk_labels_ontology"]["terms"].loc["CD14+ Monocyte", "term"]
    'classical monocyte'
    """
    run_to_ontology(adata, key, override, Request(tissue=tissue, layer=layer, n_jobs=n_jobs))
