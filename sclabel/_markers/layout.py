"""Hand a table to its reader: by its headings or, failing that, by what its cells look like. In doubt, ask."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from sclabel._core.limits import require_memory
from sclabel._core.messages import some, suggest
from sclabel._core.tables import SAMPLE, Rows, is_blank, is_numeric, is_remark, tidy
from sclabel._markers.databases import database_of, read_database
from sclabel._markers.genes import CLEARLY, GENE_LIKE, likeness, stands_out
from sclabel._markers.headings import TEST_RESULTS, Table, as_table, ask, best, find, is_header, rank, simplified
from sclabel._markers.listings import Found, Hints
from sclabel._markers.long import holds_signs, read_long
from sclabel._markers.ranked import result_columns, stacked
from sclabel._markers.wide import are_described, as_matrix, from_matrix, holds_numbers, read_lists

LAYOUTS = ("columns", "rows", "gmt", "gmx")

_UNNAMED = re.compile(r"|unnamed\d+|index|id|rank|row(names?)?|no|n|x|x?1|v1")
_CITATION = re.compile(r"://|\b(doi|et al|pmid|(19|20)\d\d)\b", re.IGNORECASE)
_LOOSE = 6
"""The `rank` from which a heading may as well be over something else than types."""
_ENSEMBL = re.compile(r"(ENS[A-Z]+\d{5,}[.\d]*)?")


def read_grid(rows: Rows, hints: Hints, sheet: str | None = None) -> Found:
    """Read rows of cells. A `sheet` is the type of its genes if nothing else is."""
    named = [name for name in (hints.type_column, *hints.gene_columns) if name is not None]
    rows = trimmed(rows, named)
    if hints.layout in {"rows", "gmt"} or not (named or hints.layout or _is_header(rows[0])):
        # A word such as "Cell type" may stand above the names.
        headed = is_header(rows[0]) or (rank(rows[0][0], "type") is not None and likeness(rows[0][1:]) < GENE_LIKE)
        lists = rows[headed and not rows[0][0][-1:].isdigit() :]
        if hints.layout or _has_a_type_per_row(lists):
            return read_lists(lists, hints.layout)
    header, *body = rows
    width = max(map(len, rows))
    require_memory(8 * width * len(rows), f"A table of {len(rows):,} x {width:,} cells", "Check its longest row.")
    if body and all(len(row) == len(header) + 1 for row in body) and _are_row_names(header, body):
        rows = [["", *header], *body]
    table = as_table((column[0], column[1:]) for column in zip_longest(*rows, fillvalue=""))
    return read_columns(table, hints, sheet, headed=False)


def trimmed(rows: Rows, named: Sequence[str] = ()) -> Rows:
    """Drop empty rows, the titles above a table and the notes below it. `named` are headings that it must have."""
    rows = tidy(rows)
    top, wanted = rows[:SAMPLE], set(map(simplified, named))
    width = max(map(len, top), default=0)
    # A title with a comma in it is split into a few cells of prose.
    titles = [(is_remark(row) or (2 * len(row) <= width and row[0])) and likeness(row[1:]) < GENE_LIKE for row in top]
    starts = [at for at, row in enumerate(top) if wanted and wanted <= set(map(simplified, row))]
    starts += sorted((at for at, row in enumerate(top) if _is_header(row)), key=lambda at: bool(titles[at]))
    starts += [at for at, row in enumerate(top[:3]) if len(row) == width > 1 and find(row[:1], "gene")]
    rows = rows[[*starts, *(at for at, title in enumerate(titles) if not title), 0][0] :]
    if not rows:
        raise ValueError("It is empty.")
    while len(rows) > 1 and width > 1 and (is_remark(rows[-1]) or _is_total(rows[-1])):
        rows.pop()
    # A header recurs where tables were joined end to end.
    return tidy(rows[:1] + [row for row in rows[1:] if row != rows[0] and not re.match(r"#\D", row[0])])


def read_columns(table: Table, hints: Hints, sheet: str | None = None, *, headed: bool = True) -> Found:
    """Read headed columns. Unless `headed`, the headings may turn out to be the first row of values."""
    if not next(iter(table.values()), None):
        raise ask(table, "The table has no rows of markers.", "List cell types with their genes.")
    if hints.layout in {"rows", "gmt"}:
        return read_lists(list(map(list, zip(*table.values(), strict=True))), hints.layout)
    while hints.type_column is None and _starts_with_row_numbers(table):
        table = dict(list(table.items())[1:])
    if hints.layout:
        lists = [[name, *cells] for name, cells in table.items()]
        return read_lists(lists, "gmx" if hints.layout == "gmx" else None)
    types = None if hints.type_column is None else _named(table, hints.type_column, "type_column")
    genes = [_named(table, name, "gene_column") for name in hints.gene_columns]
    if not genes and (database := database_of(list(table))):
        known, usual, genes = read_database(table, database)
        return read_long(known | ({types: table[types]} if types else {}), types or usual, genes, hints)
    genes = genes or _gene_columns({name: cells for name, cells in table.items() if name != types})
    if types is None:
        types = _type_column(table, genes)
    if types is not None and (genes or find(table, "negative")):
        return read_long(table, types, genes, hints)
    return _read_by_content(table, types, genes, hints, sheet, headed=headed)


def _read_by_content(
    table: Table, types: str | None, genes: list[str], hints: Hints, sheet: str | None, *, headed: bool
) -> Found:
    """Read a table whose headings leave the types, the genes or both open."""
    first = next(iter(table))
    row_names = [first] if _UNNAMED.fullmatch(simplified(first)) and likeness(table[first]) else []
    if types is None and (blocks := stacked(table, genes or row_names)):
        return read_columns(blocks, Hints(decimal=hints.decimal, n_top=hints.n_top))
    labels = (genes or [first])[0]
    rest = [name for name in table if name != labels and not find([name], "gene", "note")]
    is_matrix = rest and all(name.strip() and holds_numbers(table[name]) for name in rest)
    is_numbering = len(rest) == 1 and all(map(str.isdigit, table[rest[0]])) and not {"0", "1"} >= {*table[rest[0]]}
    if is_matrix and not is_numbering and not find(rest, "weight", *TEST_RESULTS):
        if types == first and likeness(rest) >= GENE_LIKE:
            return from_matrix(as_matrix(table, labels, rest, hints).T)
        headless = not headed and likeness([first]) > GENE_LIKE and is_numeric(rest)
        if types is None and not headless and (genes or not is_numeric(table[first]) or _are_ids(table[first])):
            return from_matrix(as_matrix(table, labels, rest, hints))
    explained = {types, *genes, *find(table, "gene", "negative", "direction", "species", "tissue", "note")}
    genes = genes or (row_names if types is None and result_columns(table) else [])
    text = [name for name in table if name not in explained and name not in genes and not holds_numbers(table[name])]
    if types is not None:
        if len(text) == 1 and likeness(table[text[0]]) >= GENE_LIKE:
            return read_long(table, types, text, hints)
        raise ask(table, "Cannot tell which column holds the genes.", "Pass `gene_column=` to `read_markers`.")
    if not genes and not result_columns(table):
        without_notes = {name: cells for name, cells in table.items() if not find([name], "note")}
        return _read_unheaded(without_notes or table, hints, sheet, headed=headed)
    text = [name for name in text if not holds_signs(table[name])]
    is_sheet_of_results = sheet is not None and result_columns(table)
    if genes and len(text) == 1 and likeness(table[text[0]]) < likeness(table[genes[0]]) and not is_sheet_of_results:
        return read_long(table, text[0], genes, hints)
    if genes and sheet is not None:
        return read_long(table | {"the sheets' names": [sheet] * len(table[first])}, "the sheets' names", genes, hints)
    raise ask(table, "Cannot tell which column holds the cell types.", "Pass `type_column=` to `read_markers`.")


def _read_unheaded(table: Table, hints: Hints, sheet: str | None, *, headed: bool) -> Found:
    """Read a column of genes under each type's name, or a column of types beside one of genes."""
    names, columns = list(table), [[cell for cell in cells if not is_blank(cell)] for cells in table.values()]
    rates = [likeness(cells) for cells in columns]
    if all(not x or (_are_distinct(x) and (likeness(x[1:] or x) > CLEARLY or _are_ids(x))) for x in columns):
        body = likeness(cell for cells in columns for cell in cells[:10])
        # In a row per type, the first column would hold the names, without gaps.
        above_genes = body - likeness(names[1:]) >= CLEARLY and body - rates[0] <= CLEARLY
        if headed or ((above_genes or "" in table[names[0]]) if names[1:] else stands_out(names[0], columns[0])):
            return read_lists([[name, *cells] for name, cells in table.items()], None)
        if sheet is not None and not names[1:]:
            return read_lists([[sheet, names[0], *columns[0]]], "columns")
    if len(rates) == 2 and max(rates) - min(rates) >= CLEARLY and min(rates) <= GENE_LIKE <= max(rates):
        types, genes = names if rates[0] < rates[1] else names[::-1]
        if headed or not (types in table[types] or likeness([genes]) >= min(max(rates), 0.75)):
            return read_long(table, types, [genes], hints)
        pairs: Table = {f"column {at}": [name.strip(), *table[name]] for at, name in enumerate(names, start=1)}
        return read_long(pairs, f"column {names.index(types) + 1}", [f"column {names.index(genes) + 1}"], hints)
    raise ask(
        table,
        "Cannot tell where the cell types and the genes are.",
        "Pass `type_column=` and `gene_column=` to `read_markers`; or `layout='columns'` if each column lists one "
        "type's genes under its name, `layout='rows'` if each row does.",
    )


def _has_a_type_per_row(rows: Rows) -> bool:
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
    body, first = likeness(cells), likeness(top[0][2:] or top[0][1:])
    if body <= CLEARLY or (top[0][2:] and body - first >= 2 * CLEARLY):
        return False
    outgrows_first = max(map(len, top)) > len(top[0]) + 1  # A column per type would then lack headings.
    beside_names = first >= GENE_LIKE and first - likeness(names[1:] or names) >= CLEARLY
    return outgrows_first or beside_names or (first > GENE_LIKE and are_described(top))


def _gene_columns(table: Table) -> list[str]:
    # Not ticks or counts, as under "positive" or "genes", nor prose, as under "Gene name".
    found = [name for name in find(table, "gene") if likeness(table[name]) or _are_names(table[name])]
    symbols = [name for name in found if not all(map(_ENSEMBL.fullmatch, table[name][:SAMPLE]))]
    if any(likeness(table[name]) >= GENE_LIKE for name in symbols):
        found = symbols
    numbered = [name for name in find(table, "numbered") if likeness(table[name])]
    # Headings such as "name" and "signature" fit both roles, and mean genes only where nothing else does.
    columns = _only(table, [name for name in found if rank(name, "type") is None], "gene") + numbered
    if not columns and found[1:]:
        found = [max(found, key=lambda name: (simplified(name) != "name", likeness(table[name])))]
    columns = columns or found
    # Cells past the last heading continue a list that was typed without quotes.
    headings = list(table)
    last = max((at for at, name in enumerate(headings) if name.strip()), default=0)
    return columns + [name for name in headings[last + 1 :] if headings[last] in columns and likeness(table[name])]


def _type_column(table: Table, genes: Sequence[str]) -> str | None:
    filled = [name for name in table if name not in genes and any(table[name]) and not holds_signs(table[name])]
    found, numeric = find(filled, "type"), [name for name in filled if holds_numbers(table[name])]
    if found[1:] and set(found) <= set(numeric) and not result_columns(table):
        return None  # "celltype1", "celltype2": the columns of a matrix.
    if numeric != filled:  # Beside names, the numbers under a loose heading such as "cells" are counts.
        found = [name for name in found if name not in numeric or (rank(name, "type") or 0) < _LOOSE]
    # decoupler's `source` is the type. Anywhere but in front or beside `target`, that heading is over references.
    sources = filled if "target" in map(simplified, genes) else [name for name in filled if name == next(iter(table))]
    sources = [name for name in sources if simplified(name) == "source" and not _CITATION.search(table[name][0])]
    return next(iter(_only(table, found, "type") or sources), None)


def _only(table: Table, names: list[str], role: str) -> list[str]:
    """Return the heading that fits best, if any, unless a column with other values has as good a one."""
    tied = best(names, role)
    if any(table[name] != table[tied[0]] for name in tied):
        raise ask(table, f"Each of {some(tied)} may hold the {role}s.", f"Name one with `{role}_column=`.")
    return tied[:1]


def _named(table: Table, name: str, argument: str) -> str:
    for heading in sorted(table, key=name.__ne__):
        if simplified(heading) == simplified(name):
            return heading
    raise ValueError(f"`{argument}={name!r}` is not a column. {suggest(name, table)}")


def _starts_with_row_numbers(table: Table) -> bool:
    name, cells = next(iter(table.items()))
    counts = _UNNAMED.fullmatch(simplified(name)) and all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)
    return bool(counts) and not all(map(holds_numbers, table.values()))


def _are_row_names(header: list[str], body: Rows) -> bool:
    """Tell row names, to which R's write.table gives no heading, from a last column that lists two genes."""
    names = [row[0] for row in body]
    if find(header[-1:], "gene") and likeness(row[-2] for row in body) >= GENE_LIKE:
        return False
    return all(map(str.isdigit, names)) or (likeness(names) > 0 and not find(header[:1], "gene"))


def _is_header(row: list[str]) -> bool:
    return is_header(row) or database_of(row) is not None


def _is_total(row: list[str]) -> bool:
    return row[0].lower() in {"total", "totals", "grand total", "sum"} and is_numeric(row[1:])


def _are_distinct(cells: Sequence[str]) -> bool:
    return 3 * len(set(cells)) > 2 * len(cells)


def _are_names(cells: Sequence[str]) -> bool:
    if holds_numbers(cells):
        return max(map(len, cells)) > 2 and not any(cell.isalpha() or "." in cell for cell in cells[:9])
    return not any(" " in cell for cell in cells)


def _are_ids(cells: Sequence[str]) -> bool:
    """Tell Entrez ids from row or cluster numbers, which are smaller than their count."""
    return all(cell.isdecimal() and len(cell) < 12 for cell in cells) and max(map(int, cells)) > 10 * len(cells)
