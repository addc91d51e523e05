"""The finest label that is confident."""

from anndata import AnnData

from sclabel._curation.coarsen import run_coarsen
from sclabel._labels.hierarchy import HierarchyLike


def coarsen(
    adata: AnnData,
    key: str,
    hierarchy: HierarchyLike | None = None,
    *,
    min_confidence: float | None = None,
    key_added: str = "coarsen",
) -> None:
    """Give each cell the finest label that is confident: "T cell" where CD4 against CD8 is unclear.

    The best type has the result's confidence, and the other types share the rest by their scores. From the best type,
    the label climbs the hierarchy until the types under it add up to `min_confidence`. Novel cells, doublets and cells
    with too few genes stay ``"Unknown"``, and a label that you changed by hand stays as you set it.

    The result is written under `key_added` as :doc:`/results` describes. Its scores are the summed confidence of every
    type and of every ancestor that joins several.

    Parameters
    ----------
    adata
        Holds the result.
    key
        The result to start from, for cells or for clusters.
    hierarchy
        A mapping from child to parent; a table, or a CSV or TSV file, with the columns ``child`` and ``parent``; or
        ``"cell_ontology"``, where types are found by their names, as by :func:`to_ontology`. By default the tree of
        the built-in types for a result of theirs, and otherwise the Cell Ontology.
    min_confidence
        The summed confidence that suffices; a cell that never reaches it is ``"Unknown"``. By default 0.8, but a cell
        that had a label keeps one: if no name reaches 0.8, four fifths of what the broadest reaches will do.
    key_added
        Where the result is stored.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "bulk_labels")
    >>> t_cells = [name for name in reference.obs["bulk_labels"].cat.categories if name.startswith(("CD4", "CD8"))]
    >>> sl.tl.coarsen(query, "transfer", dict.fromkeys(t_cells, "T cell"))
    >>> "T cell" in query.obs["coarsen"].cat.categories
    True
    """
    run_coarsen(adata, key, hierarchy, min_confidence=min_confidence, key_added=key_added)
