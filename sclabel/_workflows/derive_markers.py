"""From a labelled reference to marker sets."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from sclabel._inputs.genes import identifiers
from sclabel._inputs.pairing import choose_genes
from sclabel._inputs.reference import LabelColumns, References, prepare_reference
from sclabel._kernels.group_stats import group_means, group_stats
from sclabel._markers.derive import choose_markers
from sclabel._markers.markers import Markers
from sclabel._util.messages import quoted, suggest, warn
from sclabel._util.options import check_count
from sclabel._util.typing import Names, Orthologs


def run_derive_markers(
    reference: References,
    labels: LabelColumns,
    *,
    n_genes: int,
    signature: bool,
    genes: Iterable[str] | None,
    gene_symbols: str | None,
    layer: str | None,
    orthologs: Orthologs,
    n_jobs: int | None,
) -> Markers:
    """Open the reference, and choose each type's markers from the types' means and variances."""
    check_count("n_genes", n_genes)
    if genes is not None and not isinstance(genes, Iterable):
        raise TypeError(f"genes must be a list of gene names, not {genes!r}. For a number of markers, use n_genes.")
    opened = prepare_reference(reference, labels, layer=layer, n_jobs=n_jobs, orthologs=orthologs)
    cells, codes, types = opened.reference.cells, opened.reference.labels, opened.reference.types
    if len(types) < 2:
        raise ValueError(f"Markers come from comparing types, but labels={labels!r} has only {quoted(types)}.")
    names = _gene_names(opened.var, gene_symbols)
    columns, _ = choose_genes(opened, genes, np.arange(len(names)))
    columns = columns[np.argsort(cells.genes[columns], kind="stable")]  # Ties must not follow the order of storage.

    stats = group_stats(cells.select(columns), codes, len(types))
    chosen = [columns[best] for best in choose_markers(stats.sizes, stats.means, stats.variances, n_genes)]
    bare = [name for name, best in zip(types, chosen, strict=True) if not len(best)]
    if len(bare) == len(types):
        raise ValueError(f"No gene tells the types of labels={labels!r} apart. Check that they belong to these cells.")
    if bare:
        warn(f"No gene is clearly higher in {quoted(bare)} than in the other types, so they have no markers.")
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
