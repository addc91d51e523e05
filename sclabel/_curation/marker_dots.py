"""The numbers of a dot plot: the genes behind each label, and how each group of cells expresses them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._evaluation.truth import check_few_types
from sclabel._inputs.expression import Expression, open_expression
from sclabel._inputs.genes import identifier_kind, identifiers, match_genes
from sclabel._inputs.survey import survey
from sclabel._kernels.group_stats import GroupStats, group_stats
from sclabel._kernels.populations import find_populations
from sclabel._labels.columns import MISSING, Groups, obs_groups
from sclabel._labels.groups import cross_counts
from sclabel._markers.derive import choose_markers
from sclabel._markers.orthologs import ortholog_pairs
from sclabel._matrix.cells import Cells
from sclabel._results.evidence import NOVEL_POPULATION
from sclabel._results.keys import UNKNOWN, is_ours
from sclabel._results.labels import Labels, read_labels
from sclabel._results.read import StaleResultError, read_result
from sclabel._util.messages import collect_messages
from sclabel._util.options import check_count
from sclabel._util.typing import Names, Orthologs

_FEWEST_NOVEL = 5
"""Fewer novel cells than this get no row of their own."""


@dataclass(frozen=True)
class MarkerDots:
    """A row for each label, cluster or novel population, and a column for each gene."""

    means: pd.DataFrame
    """Of log1p counts per 10,000, over all of the row's cells."""
    detection: pd.DataFrame
    """The share of the row's cells in which the gene is not zero."""
    sizes: pd.Series
    genes: dict[str, list[str]]
    """The columns in order, under the label or the unnamed group for which each was chosen."""


class _Rows(NamedTuple):
    groups: Groups
    headings: list[str]
    """For each row, its label; its own name if it is an unnamed group; and Unknown for the cells left over."""


def marker_dots(
    adata: AnnData,
    key: str,
    *,
    groupby: str | None = None,
    n_genes: int = 4,
    layer: str | None = None,
    orthologs: Orthologs = None,
    n_jobs: int | None = None,
) -> MarkerDots:
    """Choose up to `n_genes` for each label in ``obs[key]``, and measure them in one pass over the cells.

    They come from the result's evidence. Where it has none for a label, they are those that set its cells apart.
    """
    check_count("n_genes", n_genes)
    labels = read_labels(adata, key, "key")
    check_few_types(f"key={key!r}", labels.label.names)
    entry = adata.uns[key] if is_ours(adata.uns.get(key)) else {}
    expression = open_as_labelled(adata, entry, layer, n_jobs)
    symbols = gene_symbols(expression.var)
    cells = expression.cells(symbols, sort=True).on("log")

    if groupby is not None:
        rows = _cluster_rows(obs_groups(adata, groupby, "groupby"), labels.label)
    elif entry.get("groupby") in adata.obs.columns:
        rows = _label_rows(labels.label, obs_groups(adata, entry["groupby"], "groupby"), "Unknown, cluster {}")
    else:
        rows = _label_rows(labels.label, _novel_populations(cells, labels), NOVEL_POPULATION)
    check_few_types(f"groupby={groupby!r}", rows.groups.names)
    stats = _measured_stats(expression, symbols, cells, rows.groups)

    # Clusters with one label count as one, or they would cancel each other's markers.
    of_row, headings = pd.factorize(np.array(rows.headings, dtype=object))
    weights = (np.arange(len(headings))[:, None] == of_row) * stats.sizes
    sizes = weights.sum(axis=1)
    means, squares = (weights @ table / sizes[:, None] for table in (stats.means, stats.variances + stats.means**2))
    named = np.flatnonzero(headings != UNKNOWN)
    compared = named if len(named) > 1 else np.arange(len(headings))
    if len(compared) > 1:
        variances = np.maximum(squares - means**2, 0)
        columns = choose_markers(sizes[compared], means[compared], variances[compared], 2 * n_genes)
    else:
        columns = [np.argsort(-means[0], kind="stable")[:n_genes]]
    derived = {name: list(cells.genes[own]) for name, own in zip(headings[compared], columns, strict=True)}
    stored = stored_genes(adata, key, expression, symbols, orthologs) if "evidence" in entry else {}

    genes: dict[str, list[str]] = {}
    shown: list[str] = []
    for name in headings[named]:
        if own := [gene for gene in stored.get(name) or derived[name] if gene not in shown][:n_genes]:
            genes[name] = own
            shown += own
    if not shown:
        raise ValueError(f"key={key!r} has no label or novel cells with genes of their own, so there is none to show.")
    index, at = pd.Index(rows.groups.names), pd.Index(cells.genes).get_indexer(pd.Index(shown))
    tables = (pd.DataFrame(table[:, at], index, shown) for table in (stats.means, stats.detection))
    return MarkerDots(next(tables), next(tables), pd.Series(stats.sizes, index), genes)


def open_as_labelled(adata: AnnData, entry: Mapping[str, Any], layer: str | None, n_jobs: int | None) -> Expression:
    """Open `layer` or else, if it is still there, the one that the result's `entry` names."""
    if layer is None and (used := entry.get("params", {}).get("layer")) is not None:
        layer = used if used in adata.layers or (used == "raw" and adata.raw is not None) else None
    return open_expression(adata, layer, n_jobs)


def gene_symbols(var: pd.DataFrame) -> Names:
    """Return the genes' symbols, even where ``var_names`` are ids."""
    kinds = list(identifiers(var).values())
    return next((names for names in kinds if identifier_kind(names).startswith("symbols")), kinds[0])


def _measured_stats(expression: Expression, symbols: Names, cells: Cells, rows: Groups) -> GroupStats:
    """Return each row's statistics without the zeros that fill the gaps of an outer join."""
    stats = group_stats(cells, rows.codes, len(rows.names))
    with collect_messages(silent=True):  # The run that made the labels has said what there is to say.
        blocks = [block.expression for block in survey(expression)]
    if len(blocks) == 1:
        return stats
    n_cells = np.array([np.bincount(rows.codes[block.rows] + 1, minlength=len(rows.names) + 1)[1:] for block in blocks])
    is_measured = np.array([pd.Index(cells.genes).isin(symbols[block.used]) for block in blocks])
    factors = stats.sizes[:, None] / np.maximum(n_cells.T @ is_measured, 1)
    means, squares = factors * stats.means, factors * (stats.variances + stats.means**2)
    return GroupStats(stats.sizes, means, np.maximum(squares - means**2, 0), factors * stats.detection)


def _cluster_rows(clusters: Groups, label: Groups) -> _Rows:
    """Return the clusters, in the order of the label that most of their cells have."""
    leading = cross_counts(clusters, label).argmax(axis=1)
    order, labels = np.argsort(leading, kind="stable"), [*label.names, UNKNOWN]
    names = [f"{clusters.names[at]}: {labels[leading[at]]}" for at in order]
    headings = [name if labels[at] == UNKNOWN else labels[at] for name, at in zip(names, leading[order], strict=True)]
    return _Rows(Groups(np.append(np.argsort(order), MISSING)[clusters.codes], names), headings)


def _label_rows(label: Groups, parts: Groups, pattern: str) -> _Rows:
    """Return the labels, then each of the `parts` into which the unnamed cells fall, then the rest."""
    names = [*label.names, *map(pattern.format, parts.names), UNKNOWN]
    unnamed = np.where(parts.codes == MISSING, len(names) - 1, len(label.names) + parts.codes.astype(np.int64))
    found, codes = np.unique(np.where(label.codes == MISSING, unnamed, label.codes), return_inverse=True)
    names = [names[at] for at in found]
    return _Rows(Groups(codes, names), names)


def _novel_populations(cells: Cells, labels: Labels) -> Groups:
    codes, rows = np.full(cells.n_cells, MISSING), np.flatnonzero(labels.novel)
    if len(rows) >= _FEWEST_NOVEL:
        codes[rows] = find_populations(cells.take(rows)).of_all(cells.take(rows))
    return Groups(codes, [str(at + 1) for at in range(codes.max() + 1)])


def stored_genes(
    adata: AnnData, key: str, expression: Expression, symbols: Names, orthologs: Orthologs
) -> dict[str, list[str]]:
    """Return the measured genes that the method counted for each type, most telling first."""
    try:
        table = read_result(adata, key).evidence
    except StaleResultError:  # The labels in obs still stand, and their cells can speak for them.
        return {}
    if table is None or (table := table[table["verdict"].isin(["supporting", "missing"])]).empty:
        return {}
    if "role" in table:
        table = table[table["role"] == "best"].sort_values("verdict", kind="stable")
    listed = pd.Index(table["gene"].astype(object).unique(), dtype=object)
    match = match_genes(expression.var[expression.used], pd.DataFrame(index=listed), ortholog_pairs(orthologs))
    symbol_of = dict(zip(match.names, symbols[expression.used], strict=True))
    found = {listed[at]: symbol_of[match.found[at]] for at in match.measured}
    return {
        str(name): list(dict.fromkeys(found[gene] for gene in genes if gene in found))
        for name, genes in table.groupby("type", observed=True)["gene"]
    }
