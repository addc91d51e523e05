"""Decide how a table holds its markers: by the names of its columns or, failing that, by what its cells look like."""

from collections.abc import Sequence

from sclabel._markers import roles
from sclabel._markers.genes import CLEARLY, GENE_LIKE, SAMPLE, is_blank, likeness
from sclabel._markers.listings import Hints
from sclabel._markers.long import gene_columns, read_long, type_names
from sclabel._markers.ranked import holds_test_results, stacked
from sclabel._markers.table import Rows, Table, from_header, is_numeric, tidy
from sclabel._markers.wide import Found, from_matrix, read_columns, read_matrix, read_rows

LAYOUTS = ("columns", "rows", "gmt", "gmx")

_NAME_THE_COLUMNS = (
    "Pass `type_column=` and `gene_column=` to `read_markers`; or `layout='columns'` if each column lists one type's "
    "genes, `layout='rows'` if each row does."
)


def read_grid(rows: Rows, hints: Hints, sheet: str | None = None) -> Found:
    """Read rows of cells. A `sheet` is the type of its genes if nothing else is."""
    rows = tidy(rows)
    if hints.layout == "gmt":
        return read_rows([row for row in rows if len(row) > 1], described=True)
    named = [name for name in (hints.type_column, *hints.gene_columns) if name is not None]
    rows = from_header(rows, named)
    if not rows:
        raise ValueError("It is empty.")
    if hints.layout == "rows":
        return read_rows(rows[1:] if roles.is_header(rows[0]) else rows, described=False)
    if not (named or hints.layout or roles.is_header(rows[0])) and _has_a_type_per_row(rows):
        return read_rows(rows[1:] if _heads_types(rows[0]) else rows)
    return read_table(Table.from_rows(rows[0], rows[1:]), hints, sheet, headed=False)


def read_table(table: Table, hints: Hints, sheet: str | None = None, *, headed: bool = True) -> Found:
    """Read named columns. Unless `headed`, the names may turn out to be the first row of values."""
    if not table.columns or not table.columns[0]:
        raise table.ambiguous("The table has no rows of markers.", "List cell types with their genes.")
    if hints.layout in {"columns", "gmx"}:
        return read_columns(table.without_row_numbers(), described=hints.layout == "gmx")
    if hints.layout:
        return read_rows([list(row) for row in zip(*table.columns, strict=True)], described=hints.layout == "gmt")
    if hints.type_column is None:
        table = table.without_row_numbers()
    genes = gene_columns(table, hints)
    types = type_names(table, genes, hints)
    if types is None and (blocks := stacked(table, genes or _row_names(table))):
        return read_table(blocks, Hints(decimal=hints.decimal, n_top=hints.n_top))
    if types is not None:
        return _with_types(table, types, genes, hints)
    return _without_types(table, genes, hints, sheet, headed=headed)


def _with_types(table: Table, types: Sequence[str], genes: list[int], hints: Hints) -> Found:
    if genes or roles.find(table.names, "negative"):
        return read_long(table, types, genes, hints)
    others = _unexplained(table, [i for i, column in enumerate(table.columns) if column is types])
    if len(others) == 1 and likeness(table.columns[others[0]]) >= GENE_LIKE:
        return read_long(table, types, others, hints)
    if types is table.columns[0] and likeness(table.names[1:]) >= GENE_LIKE:
        matrix = read_matrix(table, 0, hints)
        if matrix is not None:
            return from_matrix(matrix.T)
    raise table.ambiguous("Cannot tell which column holds the genes.", "Pass `gene_column=` to `read_markers`.")


def _without_types(table: Table, genes: list[int], hints: Hints, sheet: str | None, *, headed: bool) -> Found:
    labels = (genes or [0])[0]
    results = [table.names[i] for i in roles.find(table.names, *roles.TEST_RESULTS)]
    tested = holds_test_results(table) and any(len(name) > 1 for name in results)  # T is a cell type too.
    weighted = any(i != labels for i in roles.find(table.names, "weight"))
    headless = not headed and likeness(table.names[:1]) > GENE_LIKE and is_numeric(table.names[1:])
    labelled = genes or not is_numeric(table.columns[0]) or _are_ids(table.columns[0])
    matrix = read_matrix(table, labels, hints) if labelled and not (tested or weighted or headless) else None
    if matrix is not None:
        return from_matrix(matrix)
    if genes or tested:
        genes = genes or _row_names(table)
        others = [] if tested and sheet is not None else _unexplained(table, genes)
        if genes and len(others) == 1 and likeness(table.columns[others[0]]) < likeness(table.columns[genes[0]]):
            return read_long(table, table.columns[others[0]], genes, hints)
        if genes and sheet is not None:
            return read_long(table, [sheet] * len(table.columns[0]), genes, hints)
        raise table.ambiguous(
            "Cannot tell which column holds the cell types.", "Pass `type_column=` to `read_markers`."
        )
    return _by_content(table, hints, headed=headed)


def _by_content(table: Table, hints: Hints, *, headed: bool) -> Found:
    """Read a table whose headings say nothing about their role: they are types, unknown words, or no headings."""
    table = table.without(roles.find(table.names, "note")[: len(table.names) - 1])
    rates = [likeness(column) for column in table.columns]
    lists = [_is_gene_list(column) for column in table.columns]
    if all(lists) and (headed or _has_a_type_per_column(table)):
        return read_columns(table)
    if len(rates) == 2 and abs(rates[0] - rates[1]) >= CLEARLY and max(rates) >= GENE_LIKE and min(rates) <= GENE_LIKE:
        genes = rates.index(max(rates))
        columns = [table.columns[1 - genes], table.columns[genes]]
        first = [table.names[1 - genes], table.names[genes]]
        if not headed and (first[0] in columns[0] or likeness(first[1:]) >= min(rates[genes], 0.75)):
            columns = [[cell, *column] for cell, column in zip(first, columns, strict=True)]
        return read_long(Table(["type", "gene"], columns), columns[0], [1], hints)
    raise table.ambiguous("Cannot tell where the cell types and the genes are.", _NAME_THE_COLUMNS)


def _is_gene_list(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if not is_blank(cell)]
    distinct = 3 * len(set(filled)) > 2 * len(filled)
    return not filled or (distinct and (likeness(filled[1:] or filled) > CLEARLY or _are_ids(filled)))


def _are_ids(cells: Sequence[str]) -> bool:
    """Tell Entrez ids from row or cluster numbers, which are smaller than their count."""
    return all(cell.isdecimal() and len(cell) < 12 for cell in cells) and max(map(int, cells)) > 10 * len(cells)


def _has_a_type_per_column(table: Table) -> bool:
    if not all(table.columns[0]):  # A row per type would lack its name.
        return True
    genes = likeness(cell for column in table.columns for cell in column[:10])
    headed_by_types = genes - likeness(table.names[1:] or table.names) >= CLEARLY
    return headed_by_types and genes - likeness(table.columns[0]) <= CLEARLY


def _has_a_type_per_row(rows: Rows) -> bool:
    """Tell whether rows are a name and then genes, with no header but perhaps a word above the names."""
    top = rows[1:SAMPLE] if _heads_types(rows[0]) else rows[:SAMPLE]
    names = [row[0] for row in top]
    if not top or not all(names) or max(map(len, top)) < 3 or 3 * len(set(names)) <= 2 * len(names):
        return False
    if roles.find([top[0][0], *top[0][2:]], "gene"):
        return False
    cells = [cell for row in top for cell in row[2:12] if cell]
    if is_numeric(cells) and not _are_ids(cells):
        return False
    if all(len(row) > 1 and (is_blank(row[1]) or row[1] == row[0] or "://" in row[1]) for row in top):
        return True  # The descriptions of a GMT file.
    if len(top) > 1 and len({tuple(row[1:2]) for row in top}) == 1:
        return True  # One description for all sets.
    genes, first_row = likeness(cells), likeness(top[0][2:] or top[0][1:])
    if genes <= CLEARLY or (len(top[0]) > 2 and genes - first_row >= 2 * CLEARLY):
        return False
    outgrows_first = max(map(len, top)) > len(top[0]) + 1  # A column per type would then lack headings.
    described = first_row > GENE_LIKE and likeness(row[1] for row in top if len(row) > 1) <= GENE_LIKE / 2
    return (
        outgrows_first or described or (first_row - likeness(names[1:] or names) >= CLEARLY and first_row >= GENE_LIKE)
    )


def _heads_types(row: list[str]) -> bool:
    return roles.rank(row[0], "type") is not None and likeness(row[1:]) < GENE_LIKE and not row[0][-1].isdigit()


def _row_names(table: Table) -> list[int]:
    """Return the first column if it has no heading and holds genes, as R writes them."""
    unnamed = roles.simplified(table.names[0]) in {"", "x", "unnamed0", "index", "id", "rowname", "rownames"}
    return [0] if unnamed and likeness(table.columns[0]) > 0 else []


def _unexplained(table: Table, taken: Sequence[int]) -> list[int]:
    """Return the columns of text that have no known role."""
    known = {*taken, *roles.find(table.names, "gene", "negative", "direction", "species", "tissue", "note")}
    return [i for i, column in enumerate(table.columns) if i not in known and not is_numeric(column)]
