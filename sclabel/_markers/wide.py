"""Tables in which no column names the type: GMT and a row per type, GMX and a column per type, and matrices."""

import re
from collections.abc import Sequence
from itertools import repeat

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sclabel._markers.genes import (
    CLEAR_MARGIN,
    MIN_GENE_SCORE,
    Signed,
    are_plain,
    gene_score,
    is_not_a_gene,
    restore_dates,
    signed,
    split,
)
from sclabel._markers.headings import Table, find
from sclabel._markers.listings import Found, Hints, Listing
from sclabel._markers.markers import Markers, check_n_sets
from sclabel._util.messages import notify, quoted
from sclabel._util.tables import NO_VALUE, SAMPLE, Rows, decimal_mark, is_blank, is_numeric, numbers

_TICKS = dict.fromkeys(["true", "yes", "y", "x", "+", "\N{CHECK MARK}", "wahr", "vrai"], "1")
_TICKS |= dict.fromkeys(["false", "no", "n", "falsch", "faux"], "0")
_FILLERS = {"na", "desc", "custom", "manual", "set", "x", *NO_VALUE}
_WEIGHTED_GENE = re.compile(r"([^,]*[^\d,][^,]*),(-?\d+(?:\.\d+)?)")
"""Enrichr's "CD3E,1.0"."""


def read_lists(rows: Rows, layout: str | None, *, expected: bool = False) -> list[Listing]:
    """Read lists that each start with their type's name and, in the layouts GMT and GMX, a description.

    Without a `layout`, the second cells are descriptions if they look so or, where these are `expected`, unless
    they are plainly genes.
    """
    check_n_sets(len({row[0] for row in rows}))
    if nameless := [row for row in rows if not row[0].strip()]:
        raise ValueError(
            f"The list of {quoted(filter(None, nameless[0]), 3)} has no name. Start it with the cell type."
        )
    described = layout in {"gmt", "gmx"} or (layout is None and are_described(rows))
    if expected and not described:
        firsts = [row[1] for row in rows if row[1:]]
        are_ids = len(set(firsts)) == 1 or all(re.search(r"\d{3}", first) for first in firsts)
        recur = not {cell for row in rows for cell in row[2:]}.isdisjoint(firsts)
        described = not recur and (are_ids or gene_score(firsts) <= MIN_GENE_SCORE)
        if gene_score(firsts) >= MIN_GENE_SCORE:
            notify(f"Took {quoted(firsts, 4)}, which follow the names, for {'descriptions' if described else 'genes'}.")
    lists = [row[1 + described :] for row in rows]
    # R and pandas bring lists to one length with NA. Elsewhere that is a gene.
    if len(set(map(len, lists))) == 1 and all(all(cells[1:]) for cells in lists):
        ends = [next((end for end in range(len(cells), 0, -1) if not is_blank(cells[end - 1])), 0) for cells in lists]
        if max(ends) == len(lists[0]):
            lists = [cells[:end] for cells, end in zip(lists, ends, strict=True)]
    joined = not (described and (expected or layout)) or all(len(cells) < 2 for cells in lists)
    return [Listing(row[0].strip(), _genes(cells, joined=joined)) for row, cells in zip(rows, lists, strict=True)]


def are_described(rows: Rows) -> bool:
    """Tell whether a description, rather than a gene, follows each name."""
    rows = [row[:SAMPLE] for row in rows[:SAMPLE] if row[1:]]
    if all(len(row) == 2 for row in rows):
        return False
    if len({row[1] for row in rows}) == 1 and (len(rows) > 2 or rows[0][1].lower() in _FILLERS):
        return True
    is_prose = (" " in first and " " not in "".join(rest) for _, first, *rest in rows)
    is_other = (first in {"na", name} or is_not_a_gene(first, [*filter(None, rest)]) for name, first, *rest in rows)
    return 2 * sum(map(max, is_prose, is_other)) > len(rows)


def from_matrix(matrix: pd.DataFrame) -> Found:
    """Read genes x types numbers: members where all are 1, 0, -1 or missing, else a continuous signature."""
    genes, types = list(map(str, matrix.index)), list(map(str, matrix.columns))
    is_stated = find([str(matrix.index.name)], "gene") or find([str(matrix.columns.name)], "type")
    if not (is_stated or is_numeric(genes)) and (above := gene_score(types)) > MIN_GENE_SCORE:
        beside, is_prose = gene_score(genes), 2 * sum(" " in name for name in genes) >= len(genes) > 0
        if above > beside + 1.5 * CLEAR_MARGIN and (len(types) >= len(genes) or is_prose):
            matrix, genes, types = matrix.T, types, genes  # Plainly types x genes.
        elif len(types) > len(genes) and above > beside - CLEAR_MARGIN:
            raise ValueError(
                f"Cannot tell whether the genes are the rows, {quoted(genes, 3)}, or the columns, {quoted(types, 3)}. "
                "Head the first column, or name the index, 'gene' or 'cell_type'."
            )
    values = matrix.to_numpy(dtype=np.float64, na_value=np.nan)
    if not (np.isin(values, (-1, 0, 1)) | np.isnan(values)).all():
        return Markers.from_signature(matrix.rename(index=restore_dates(genes)))
    return [
        Listing(name, [(genes[row], float(column[row])) for row in np.flatnonzero(abs(column) == 1)])
        for name, column in zip(types, values.T, strict=True)
    ]


def as_matrix(table: Table, labels: str, columns: Sequence[str], hints: Hints) -> pd.DataFrame:
    """Return the numbers of `columns` by the column of `labels`, without the rows that lack either."""
    values = values_of(table, columns, hints)
    keep = ~np.isnan(values).all(axis=1) & np.array([name.lower() not in NO_VALUE for name in table[labels]])
    return pd.DataFrame(values, index=pd.Index(table[labels], name=labels), columns=[name.strip() for name in columns])[
        keep
    ]


def holds_numbers(cells: Sequence[str], *, strictly: bool = False) -> bool:
    """Tell whether most cells, or `strictly` all, hold numbers or ticks."""
    if strictly:
        return all(holds_numbers([cell]) for cell in set(cells))
    return is_numeric(_TICKS.get(cell.lower(), cell) for cell in cells)


def are_ticks(cells: Sequence[str]) -> bool:
    """Tell whether a column says only yes or no."""
    return any(cells) and all(cell.lower() in _TICKS for cell in cells if cell)


def values_of(table: Table, columns: Sequence[str], hints: Hints) -> NDArray[np.float64]:
    """Return rows x columns as numbers. A tick is 1, and beside plus signs a dash is -1 and not an empty cell."""
    ticks = _TICKS | ({"-": "-1", "\N{MINUS SIGN}": "-1"} if any("+" in table[name] for name in columns) else {})
    cells = {name: [ticks.get(cell.lower(), cell) for cell in table[name]] for name in columns}
    decimal = hints.decimal or decimal_mark(cell for column in cells.values() for cell in column)
    return np.column_stack([numbers(column, name, decimal) for name, column in cells.items()])


def _genes(cells: Sequence[str], *, joined: bool) -> Signed:
    """Read cells that each hold a gene or, if `joined`, perhaps several."""
    if are_plain(cells):
        return list(zip(cells, repeat(1.0)))
    genes: Signed = []
    for cell in cells:
        if weighted := _WEIGHTED_GENE.fullmatch(cell):
            genes += signed([weighted[1]], float(weighted[2]))
        elif cell.lower() not in NO_VALUE:
            genes += signed(split(cell) if joined else [cell])
    return genes
