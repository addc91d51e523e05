"""Markers from a labelled reference."""

from collections.abc import Iterable

from sclabel._inputs.reference import LabelColumns, References
from sclabel._markers.listings import N_TOP
from sclabel._markers.markers import Markers
from sclabel._util.typing import Orthologs
from sclabel._workflows.derive_markers import run_derive_markers


def derive_markers(
    reference: References,
    labels: LabelColumns,
    *,
    n_genes: int = N_TOP,
    signature: bool = False,
    genes: Iterable[str] | None = None,
    gene_symbols: str | None = None,
    layer: str | None = None,
    orthologs: Orthologs = None,
    n_jobs: int | None = None,
) -> Markers:
    """Find each type's marker genes in labelled cells or bulk profiles.

    Each type is compared with the others one by one, on log values per 10,000, favouring genes that are off in the
    other type. Genes are added in turn, with most weight on the types that the list so far tells apart least. So
    sibling types get the genes that separate them, and a large type does not decide a small one's markers.

    Parameters
    ----------
    reference
        Cells or profiles, as counts, CPM or log values; or a list of such objects, pooled on their shared genes.
    labels
        The column of ``obs`` that names the types, or one column for each reference.
    n_genes
        The most markers per type. A type gets fewer if no more genes lie clearly above the other types.
    signature
        Add a continuous signature for :func:`cibersort`: every type's mean counts per 10,000 for all the markers.
    genes
        Choose among these genes only, such as the query's ``var_names`` where that is a panel.
    gene_symbols
        A column of ``var`` by which to name the markers, in place of ``var_names``.
    layer
        A layer's name, or ``"raw"``.
    orthologs
        Pairs of gene names, for references from several species.
    n_jobs
        The number of threads; all usable cores by default.

    Returns
    -------
    Each type's markers, best first. With `signature`, ``.signature`` holds the genes x types table.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> markers = sl.tl.derive_markers(reference, "cell_type")
    >>> sl.tl.annotate(query, markers, groupby="louvain")
    """
    return run_derive_markers(
        reference,
        labels,
        n_genes=n_genes,
        signature=signature,
        genes=genes,
        gene_symbols=gene_symbols,
        layer=layer,
        orthologs=orthologs,
        n_jobs=n_jobs,
    )
