"""The genes that a matrix shares with a reference or a model, and the refusal when they are too few."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sclabel._inputs.expression import Expression
from sclabel._inputs.genes import GeneMatch, TooFewGenesError, describe_names, identifier_kind, match_genes
from sclabel._markers.orthologs import ortholog_pairs
from sclabel._matrix.cells import Cells
from sclabel._util.messages import quoted, warn
from sclabel._util.options import check_count
from sclabel._util.typing import Ints, Orthologs

MIN_GENES = 50
"""So many genes do not match by accident, unless the lists are long."""
_SMALLEST_PANEL, _PANEL_GENES, _PANEL_SHARE = 25, 15, 0.25
"""A panel may share fewer: at least this many of its genes, and this share of them."""
_ACCIDENTAL = 0.05
"""Different kinds of names still share a few, such as C3 or F5, but less than this share of the shorter list."""


@dataclass(frozen=True)
class Overlap:
    """A matrix, cut to the wanted genes that it has."""

    cells: Cells
    """The shared genes in the wanted order, under the wanted names."""
    positions: Ints
    """Each column's position among the wanted genes."""
    features: Ints
    """Each column's position among the stored features; the first, where several are summed."""
    matched_by: str


def shared_genes(
    expression: Expression,
    wanted: pd.DataFrame,
    what: str,
    orthologs: Orthologs = None,
    min_genes: int | None = None,
) -> Overlap:
    """Find the distinct genes of `wanted`, which belong to `what`, in a matrix."""
    match = match_genes(expression.var[expression.used], wanted, ortholog_pairs(orthologs))
    positions = _one_to_one(match, wanted.index)
    _check_enough(len(positions), match, wanted, expression.name, what, min_genes)
    match.announce(what)
    names = np.asarray(wanted.index, dtype=object)[positions]
    cells = open_matched(expression, match, sort=False)
    features = np.flatnonzero(expression.used)[match.features[positions]]
    columns = cells.sources[0].converter.columns[features]
    genes = cells.genes.copy()
    genes[columns] = names
    return Overlap(
        replace(cells, genes=genes).with_genes_in_use(columns).select(columns), positions, features, match.column
    )


def open_matched(expression: Expression, match: GeneMatch, *, sort: bool, antibodies: Ints | None = None) -> Cells:
    """Open a matrix under the names that matched, saying which of them are repeated and so summed."""
    names = np.empty(len(expression.var), dtype=object)
    names[expression.used] = match.names
    cells = expression.cells(names, sort=sort, antibodies=antibodies)
    if cells.n_genes - (0 if antibodies is None else len(antibodies)) < len(match.names):
        repeated = pd.unique(match.names[pd.Index(match.names).duplicated()])
        warn(f"{expression.name} has several columns for {quoted(repeated)}. Their counts are summed.")
    return cells


def _one_to_one(match: GeneMatch, wanted: pd.Index) -> Ints:
    """Return the wanted genes that were found. Of two that found the same one, an exact match or the first stays."""
    measured = match.measured
    if np.bincount(match.features[measured]).max(initial=0) < 2:
        return measured
    inexact = match.found[measured] != np.asarray(wanted, dtype=object)[measured]
    exact_first = measured[np.argsort(inexact, kind="stable")]
    return np.sort(exact_first[np.unique(match.features[exact_first], return_index=True)[1]])


def _check_enough(
    n_shared: int, match: GeneMatch, wanted: pd.DataFrame, name: str, what: str, min_genes: int | None
) -> None:
    smaller, larger = sorted([len(match.names), len(wanted)])
    if min_genes is None:
        nameless = identifier_kind(match.names).startswith("positions") and smaller != larger
        of_panel = max(_PANEL_GENES, _PANEL_SHARE * smaller) if smaller >= _SMALLEST_PANEL else MIN_GENES
        needed = max(min(MIN_GENES, of_panel, 0.8 * larger), _ACCIDENTAL * smaller, np.inf if nameless else 1)
    else:
        check_count("min_genes", min_genes)
        needed = min_genes
    if n_shared < needed:
        theirs = describe_names(np.asarray(wanted.index, dtype=object))
        raise TooFewGenesError(
            f"Too few shared genes: {name} has {len(match.names):,} and {what} has {len(wanted):,}, and "
            f"{n_shared:,} match. {name} has {describe_names(match.names)}; {what} has {theirs}. Put names of the same "
            "kind in var_names or any column of var; pass orthologs= across species; or, for a small panel, min_genes=."
        )
