"""Markers from a labelled reference."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from sclabel._inputs.genes import identifiers
from sclabel._inputs.pairing import choose_genes
from sclabel._inputs.reference import LabelColumns, References, prepare_reference
from sclabel._kernels.group_stats import group_means, group_stats
from sclabel._markers.derive import choose_markers
from sclabel._markers.listings import N_TOP
from sclabel._markers.markers import Markers
from sclabel._util.messages import some, suggest, warn
from sclabel._util.options import check_count
from sclabel._util.typing import Names, Orthologs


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
    check_count("n_genes", n_genes)
    if genes is not None and not isinstance(genes, Iterable):
        raise TypeError(f"genes must be a list of gene names, not {genes!r}. For a number of markers, use n_genes.")
    opened = prepare_reference(reference, labels, layer=layer, n_jobs=n_jobs, orthologs=orthologs)
    cells, codes, types = opened.reference.cells, opened.reference.labels, opened.reference.types
    if len(types) < 2:
        raise ValueError(f"Markers come from comparing types, but labels={labels!r} has only {some(types)}.")
    names = _gene_names(opened.var, gene_symbols)
    columns, _ = choose_genes(opened, genes, np.arange(len(names)))
    columns = columns[np.argsort(cells.genes[columns], kind="stable")]  # Ties must not follow the order of storage.

    stats = group_stats(cells.select(columns), codes, len(types))
    chosen = [columns[best] for best in choose_markers(stats.sizes, stats.means, stats.variances, n_genes)]
    bare = [name for name, best in zip(types, chosen, strict=True) if not len(best)]
    if len(bare) == len(types):
        raise ValueError(f"No gene tells the types of labels={labels!r} apart. Check that they belong to these cells.")
    if bare:
        warn(f"No gene is clearly higher in {some(bare)} than in the other types, so they have no markers.")
    members = {name: names[best] for name, best in zip(types, chosen, strict=True)}
    if not signature:
        return Markers(members)
    union = pd.unique(np.concatenate(chosen))
    means = group_means(cells.on("linear").select(union), codes, len(types))
    return Markers.from_signature(pd.DataFrame(means.T, index=names[union], columns=list(types)), members)


def _gene_names(var: pd.DataFrame, column: str | None) -> Names:
    if column is None:
        return var.index.to_numpy(dtype=object)
    if column not in var:
        raise KeyError(f"gene_symbols={column!r} is not a column of gene names in var. {suggest(column, var.columns)}")
    return list(identifiers(var[[column]]).values())[-1]
