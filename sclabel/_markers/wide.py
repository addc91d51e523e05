"""Tables in which no column names the type: matrices, a column per type, and a row per type as in GMT."""

import re
from collections.abc import Sequence
from itertools import repeat

import numpy as np
import pandas as pd

from sclabel._core.messages import some, warn
from sclabel._markers import roles
from sclabel._markers.genes import (
    CLEARLY,
    GENE_LIKE,
    NO_VALUE,
    SAMPLE,
    Signed,
    are_plain,
    is_blank,
    likeness,
    signed,
    split,
)
from sclabel._markers.listings import Hints, Listing, dates_as_genes
from sclabel._markers.markers import Markers, check_n_sets
from sclabel._markers.table import Rows, Table, is_numeric

Found = list[Listing] | Markers
"""What a reader finds: lists of genes, or a continuous signature."""

_WEIGHTED_GENE = re.compile(r"([^,]*[^\d,][^,]*),(-?\d+(?:\.\d+)?)")
"""Enrichr's "CD3E,1.0"."""


def from_matrix(matrix: pd.DataFrame) -> Found:
    """Read genes x types numbers: members where all are 1, 0, -1 or missing, else a continuous signature."""
    rows, columns = list(map(str, matrix.index)), list(map(str, matrix.columns))
    if (
        len(columns) >= len(rows)
        and not is_numeric(rows)
        and likeness(rows) < CLEARLY
        and likeness(columns) > GENE_LIKE
    ):
        matrix = matrix.T  # Plainly types x genes.
    values = matrix.to_numpy(dtype=np.float64, na_value=np.nan)
    if not (np.isin(values, (-1, 0, 1)) | np.isnan(values)).all():
        return Markers.from_signature(matrix.rename(index=dates_as_genes(map(str, matrix.index))))
    genes = [str(gene) for gene in matrix.index]
    return [
        Listing(str(name), [(genes[row], float(column[row])) for row in np.flatnonzero(abs(column) == 1)])
        for name, column in zip(matrix.columns, values.T, strict=True)
    ]


def read_matrix(table: Table, labels: int, hints: Hints) -> pd.DataFrame | None:
    """Return the numbers beside a column of labels, or None if there is text other than the genes' descriptions."""
    about_genes = roles.find(table.names, "gene", "note")
    positions = [i for i in range(len(table.names)) if i != labels and i not in about_genes]
    if not positions or not all(table.names[i] and is_numeric(table.columns[i]) for i in positions):
        return None
    values = table.numbers(positions, hints.decimal)
    cells = np.array([table.columns[i] for i in positions], dtype=object).T
    if (cells == "+").any():  # Beside plus signs, a dash is a minus and not an empty cell.
        values[np.isin(cells, ["-", "\N{MINUS SIGN}"])] = -1
    names = table.columns[labels]
    keep = np.array([name.lower() not in NO_VALUE for name in names], dtype=bool) & ~np.isnan(values).all(axis=1)
    return pd.DataFrame(values, index=list(names), columns=[table.names[i] for i in positions])[keep]


def read_columns(table: Table, *, described: bool = False) -> list[Listing]:
    """Read a column of genes per type. In GMX files, which are `described`, a description heads each."""
    if not all(table.names):
        raise table.ambiguous("A column of genes has no heading.", "Put each cell type's name above its genes.")
    columns = [list(column) for column in table.columns]
    if described or (len(columns[0]) > 1 and _describes(table.names, columns)):
        columns = [column[1:] for column in columns]
    return [Listing(name, _genes(cells)) for name, cells in zip(table.names, _unpadded(columns), strict=True)]


def read_rows(rows: Rows, *, described: bool | None = None) -> list[Listing]:
    """Read a row per type: its name, in GMT files a description, and its genes. None lets the content decide."""
    check_n_sets(len({row[0] for row in rows}))
    if nameless := [row for row in rows if not row[0]]:
        raise ValueError(f"The row of {some(filter(None, nameless[0]), 3)} has no name. Start it with the cell type.")
    names, lists = [row[0] for row in rows], [row[1:] for row in rows]
    looks_described = _describes(names, lists)
    if described and not looks_described and _recur([cells[0] for cells in lists if cells], lists):
        warn(
            f"Took {some(cells[0] for cells in lists if cells)} for descriptions, which GMT has in its second column. "
            "If they are genes, pass `layout='rows'` to `read_markers`."
        )
    if looks_described if described is None else described:
        lists = [cells[1:] for cells in lists]
    joined = not described or all(len(cells) < 2 for cells in lists)
    return [Listing(name, _genes(cells, joined=joined)) for name, cells in zip(names, _unpadded(lists), strict=True)]


def _recur(firsts: list[str], lists: Rows) -> bool:
    """Tell whether supposed descriptions are clearly genes: by their look, or since other sets list them."""
    return likeness(firsts) > GENE_LIKE or not {cell for cells in lists for cell in cells[1:]}.isdisjoint(firsts)


def _describes(names: Sequence[str], lists: Rows) -> bool:
    """Tell whether the lists start with a description rather than with a gene."""
    started = [(name, cells) for name, cells in zip(names[:SAMPLE], lists, strict=False) if cells]
    if all(len(cells) == 1 for _, cells in started):
        return False
    if len({cells[0] for _, cells in started}) == 1 and (len(started) > 2 or _is_filler(started[0][1][0])):
        return True
    return 2 * sum(_is_description(name, cells) for name, cells in started) > len(started)


def _is_filler(cell: str) -> bool:
    return is_blank(cell) or cell.lower() in {"desc", "custom", "manual", "set", "x"}


def _is_description(name: str, cells: list[str]) -> bool:
    first, rest = cells[0], [cell for cell in cells[1:SAMPLE] if cell]
    if first in {"na", name} or first.lower() in NO_VALUE:
        return True
    if " " in first and rest and not any(" " in cell for cell in rest):
        return True
    if first.isdigit():  # Entrez ids, or the size of the set.
        return not all(map(str.isdigit, rest))
    in_their_case = any((first.isupper(), first.islower()) == (cell.isupper(), cell.islower()) for cell in rest)
    is_word = first.isalpha() and not first.isupper()
    return likeness([first]) == 0 or (bool(rest) and is_word and not in_their_case)


def _unpadded(lists: Rows) -> Rows:
    """Drop the NAs with which R and pandas bring lists to one length. Elsewhere NA is a gene."""
    if len({len(cells) for cells in lists}) != 1 or not all(map(all, (cells[1:] for cells in lists))):
        return lists
    ends = [next((end for end in range(len(cells), 0, -1) if not is_blank(cells[end - 1])), 0) for cells in lists]
    return [cells[:end] for cells, end in zip(lists, ends, strict=True)] if max(ends) == len(lists[0]) else lists


def _genes(cells: Sequence[str], *, joined: bool = True) -> Signed:
    """Read cells that each hold a gene or, if `joined`, perhaps several."""
    if are_plain(cells):
        return list(zip(cells, repeat(1.0)))
    genes: Signed = []
    for cell in cells:
        if cell.lower() in NO_VALUE:
            continue
        if weighted := _WEIGHTED_GENE.fullmatch(cell):
            genes += signed([weighted[1]], float(weighted[2]))
        else:
            genes += signed(split(cell) if joined else [cell])
    return genes
