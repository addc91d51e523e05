"""Tables whose headings do not say where the types and genes are: read what is plain from the cells, or ask."""

import re
from collections.abc import Sequence

from sclabel._markers.de_results import result_columns
from sclabel._markers.genes import CLEAR_MARGIN, MIN_GENE_SCORE, gene_score, is_not_a_gene
from sclabel._markers.headings import TEST_RESULTS, Table, ambiguous_table, find, simplified
from sclabel._markers.listings import Found, Hints
from sclabel._markers.long import holds_signs, read_long
from sclabel._markers.wide import are_described, as_matrix, from_matrix, holds_numbers, read_lists
from sclabel._util.tables import SAMPLE, Rows, is_blank, is_numeric

UNNAMED = re.compile(r"|unnamed\d+|index|id|rank|row(names?)?|no|n|x|x?1|v1")
"""What R, pandas and spreadsheets put above row names or numbers."""


def row_names(table: Table) -> list[str]:
    """Return the first column if it holds genes and has no real heading."""
    first = next(iter(table))
    return [first] if UNNAMED.fullmatch(simplified(first)) and gene_score(table[first]) else []


def read_by_content(
    table: Table, types: str | None, genes: list[str], hints: Hints, sheet: str | None, *, headed: bool
) -> Found:
    """Read a table whose headings leave the types, the genes or both open."""
    first = next(iter(table))
    labels = (genes or [first])[0]
    rest = [name for name in table if name != labels and not find([name], "gene", "note")]
    is_matrix = rest and all(name.strip() and holds_numbers(table[name]) for name in rest)
    is_numbering = len(rest) == 1 and all(map(str.isdigit, table[rest[0]])) and not {"0", "1"} >= {*table[rest[0]]}
    if is_matrix and not is_numbering and not find(rest, "weight", *TEST_RESULTS):
        if types == first and gene_score(rest) >= MIN_GENE_SCORE:
            return from_matrix(as_matrix(table, labels, rest, hints).T)
        headless = not headed and gene_score([first]) > MIN_GENE_SCORE and is_numeric(rest)
        if types is None and not headless and (genes or not is_numeric(table[first]) or _are_ids(table[first])):
            return from_matrix(as_matrix(table, labels, rest, hints))
    explained = {types, *genes, *find(table, "gene", "negative", "direction", "species", "tissue", "note")}
    genes = genes or (row_names(table) if types is None and result_columns(table) else [])
    text = [name for name in table if name not in explained and name not in genes and not holds_numbers(table[name])]
    if types is not None:
        if len(text) == 1 and gene_score(table[text[0]]) >= MIN_GENE_SCORE:
            return read_long(table, types, text, hints)
        raise ambiguous_table(
            table, "Cannot tell which column holds the genes.", "Pass `gene_column=` to `read_markers`."
        )
    if not genes and not result_columns(table):
        without_notes = {name: cells for name, cells in table.items() if not find([name], "note")}
        return _read_unheaded(without_notes or table, hints, headed=headed)
    text = [name for name in text if not holds_signs(table[name])]
    is_sheet_of_results = sheet is not None and result_columns(table)
    if (
        genes
        and len(text) == 1
        and gene_score(table[text[0]]) < gene_score(table[genes[0]])
        and not is_sheet_of_results
    ):
        return read_long(table, text[0], genes, hints)
    if genes and sheet is not None:
        return read_long(table | {"the sheets' names": [sheet] * len(table[first])}, "the sheets' names", genes, hints)
    raise ambiguous_table(
        table, "Cannot tell which column holds the cell types.", "Pass `type_column=` to `read_markers`."
    )


def _read_unheaded(table: Table, hints: Hints, *, headed: bool) -> Found:
    """Read a column of genes under each type's name, or a column of types beside one of genes."""
    names, columns = list(table), [[cell for cell in cells if not is_blank(cell)] for cells in table.values()]
    rates = [gene_score(cells) for cells in columns]
    if all(not x or (_are_distinct(x) and (gene_score(x[1:] or x) > CLEAR_MARGIN or _are_ids(x))) for x in columns):
        body = gene_score(cell for cells in columns for cell in cells[:10])
        # In a row per type, the first column would hold the names, without gaps.
        above_genes = body - gene_score(names[1:]) >= CLEAR_MARGIN and body - rates[0] <= CLEAR_MARGIN
        if headed or ((above_genes or "" in table[names[0]]) if names[1:] else is_not_a_gene(names[0], columns[0])):
            return read_lists([[name, *cells] for name, cells in table.items()], None)
    if len(rates) == 2 and max(rates) - min(rates) >= CLEAR_MARGIN and min(rates) <= MIN_GENE_SCORE <= max(rates):
        types, genes = names if rates[0] < rates[1] else names[::-1]
        if headed or not (types in table[types] or gene_score([genes]) >= min(max(rates), 0.75)):
            return read_long(table, types, [genes], hints)
        pairs: Table = {f"column {at}": [name.strip(), *table[name]] for at, name in enumerate(names, start=1)}
        return read_long(pairs, f"column {names.index(types) + 1}", [f"column {names.index(genes) + 1}"], hints)
    raise ambiguous_table(
        table,
        "Cannot tell where the cell types and the genes are.",
        "Pass `type_column=` and `gene_column=` to `read_markers`; or `layout='columns'` if each column lists one "
        "type's genes under its name, `layout='rows'` if each row does.",
    )


def has_a_type_per_row(rows: Rows) -> bool:
    """Tell whether each row is a name and then its genes."""
    top = rows[:SAMPLE]
    names, cells = [row[0] for row in top], [cell for row in top for cell in row[2:12] if cell]
    if not cells or not all(names) or not _are_distinct(names) or find([top[0][0], *top[0][2:]], "gene"):
        return False
    if holds_numbers(cells) and not _are_ids(cells):
        return False
    if all(row[1:] and (is_blank(row[1]) or row[1] == row[0] or "://" in row[1]) for row in top):
        return True  # The descriptions of a GMT file.
    if top[1:] and len({tuple(row[1:2]) for row in top}) == 1:
        return True  # One description for all sets.
    body, first = gene_score(cells), gene_score(top[0][2:] or top[0][1:])
    if body <= CLEAR_MARGIN or (top[0][2:] and body - first >= 2 * CLEAR_MARGIN):
        return False
    outgrows_first = max(map(len, top)) > len(top[0]) + 1  # A column per type would then lack headings.
    beside_names = first >= MIN_GENE_SCORE and first - gene_score(names[1:] or names) >= CLEAR_MARGIN
    return outgrows_first or beside_names or (first > MIN_GENE_SCORE and are_described(top))


def _are_distinct(cells: Sequence[str]) -> bool:
    return 3 * len(set(cells)) > 2 * len(cells)


def _are_ids(cells: Sequence[str]) -> bool:
    """Tell Entrez ids from row or cluster numbers, which are smaller than their count."""
    return all(cell.isdecimal() and len(cell) < 12 for cell in cells) and max(map(int, cells)) > 10 * len(cells)
