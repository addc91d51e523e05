"""Find a table's header and, by its headings, the reader and the columns of types and genes."""

import re
from collections.abc import Sequence
from itertools import pairwise, zip_longest

from sclabel._markers.by_content import UNNAMED, has_a_type_per_row, read_by_content, row_names
from sclabel._markers.databases import database_of, read_database
from sclabel._markers.de_results import result_columns, stacked
from sclabel._markers.genes import MIN_GENE_SCORE, gene_score
from sclabel._markers.headings import Table, ambiguous_table, as_table, best, find, is_header, rank, simplified
from sclabel._markers.listings import Found, Hints
from sclabel._markers.long import holds_signs, read_long
from sclabel._markers.wide import are_ticks, holds_numbers, read_lists
from sclabel._util.limits import require_memory
from sclabel._util.messages import quoted, suggest
from sclabel._util.tables import SAMPLE, Rows, is_remark, is_total, tidy

LAYOUTS = ("columns", "rows", "gmt", "gmx")

_CITATION = re.compile(r"://|\b(doi|et al|pmid|(19|20)\d\d)\b", re.IGNORECASE)
_LOOSE = 6
"""The `rank` from which a heading may as well be over something else than types."""
_ENSEMBL = re.compile(r"(ENS[A-Z]+\d{5,}[.\d]*)?")


def read_grid(rows: Rows, hints: Hints, sheet: str | None = None) -> Found:
    """Read rows of cells. A `sheet` is the type of its genes if nothing else is."""
    if hints.layout == "gmx":
        return read_gmx(rows, "gmx")
    named = [name for name in (hints.type_column, *hints.gene_columns) if name is not None]
    rows = _trimmed(rows, named)
    if hints.layout in {"rows", "gmt"} or not (named or hints.layout or _is_header(rows[0])):
        # A word such as "Cell type" may stand above the names.
        headed = is_header(rows[0]) or (
            rank(rows[0][0], "type") is not None and gene_score(rows[0][1:]) < MIN_GENE_SCORE
        )
        lists = rows[headed and not rows[0][0][-1:].isdigit() :]
        if hints.layout or has_a_type_per_row(lists):
            return read_lists(lists, hints.layout)
    header, *body = rows
    width = max(map(len, rows))
    require_memory(8 * width * len(rows), f"A table of {len(rows):,} x {width:,} cells", "Check its longest row.")
    if body and all(len(row) == len(header) + 1 for row in body) and _are_row_names(header, body):
        rows = [["", *header], *body]
    table = as_table((column[0], column[1:]) for column in zip_longest(*rows, fillvalue=""))
    return read_columns(table, hints, sheet, headed=False)


def read_gmx(rows: Rows, layout: str | None) -> Found:
    """Read GMX, whose row of descriptions may be blank, and so be dropped with the other empty rows."""
    is_blank = not any(next((below for row, below in pairwise(rows) if any(row[1:])), ["x"]))
    lists = list(map(list, zip_longest(*_trimmed(rows), fillvalue="")))
    return read_lists(lists, None if is_blank else layout, expected=not is_blank)


def _trimmed(rows: Rows, named: Sequence[str] = ()) -> Rows:
    """Drop empty rows, the titles above a table and the notes below it. `named` are headings that it must have."""
    rows = tidy(rows)
    top, wanted = rows[:SAMPLE], set(map(simplified, named))
    width = max(map(len, top), default=0)
    # A title with a comma in it is split into a few cells of prose.
    short = [is_remark(row) or (2 * len(row) <= width and bool(row[0])) for row in top]
    titles = [
        x and max(gene_score(row[1:]), gene_score(row[2:][-1:])) < MIN_GENE_SCORE
        for x, row in zip(short, top, strict=True)
    ]
    starts = [at for at, row in enumerate(top) if wanted and wanted <= set(map(simplified, row))]
    starts += sorted((at for at, row in enumerate(top) if _is_header(row)), key=titles.__getitem__)
    starts += [at for at, row in enumerate(top[:3]) if len(row) == width > 1 and find(row[:1], "gene")]
    rows = rows[[*starts, *(at for at, title in enumerate(titles) if not title), 0][0] :]
    if not rows:
        raise ValueError("It is empty.")
    while len(rows) > 1 and width > 1 and (is_remark(rows[-1]) or is_total(rows[-1])):
        rows.pop()
    # A header recurs where tables were joined end to end.
    return tidy(rows[:1] + [row for row in rows[1:] if row != rows[0] and not re.match(r"#\D", row[0])])


def read_columns(table: Table, hints: Hints, sheet: str | None = None, *, headed: bool = True) -> Found:
    """Read headed columns. Unless `headed`, the headings may turn out to be the first row of values."""
    if not next(iter(table.values()), None):
        raise ambiguous_table(table, "The table has no rows of markers.", "List cell types with their genes.")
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
    if types is None and (blocks := stacked(table, genes or row_names(table))):
        return read_columns(blocks, Hints(decimal=hints.decimal, n_top=hints.n_top))
    return read_by_content(table, types, genes, hints, sheet, headed=headed)


def _gene_columns(table: Table) -> list[str]:
    # Not ticks or counts, as under "positive" or "genes", nor prose, as under "Gene name".
    found = [name for name in find(table, "gene") if gene_score(table[name]) or _are_names(table[name])]
    found = [name for name in found if not are_ticks(table[name])]
    symbols = [name for name in found if not all(map(_ENSEMBL.fullmatch, table[name][:SAMPLE]))]
    if any(gene_score(table[name]) >= MIN_GENE_SCORE for name in symbols):
        found = symbols
    numbered = [name for name in find(table, "numbered") if gene_score(table[name])]
    # Headings such as "name" and "signature" fit both meanings, and mean genes only where nothing else does.
    columns = _only(table, [name for name in found if rank(name, "type") is None], "gene") + numbered
    if not columns and found[1:]:
        found = [max(found, key=lambda name: (simplified(name) != "name", gene_score(table[name])))]
    columns = columns or found
    # Cells past the last heading continue a list that was typed without quotes.
    headings = list(table)
    last = max((at for at, name in enumerate(headings) if name.strip()), default=0)
    return columns + [name for name in headings[last + 1 :] if headings[last] in columns and gene_score(table[name])]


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


def _only(table: Table, names: list[str], meaning: str) -> list[str]:
    """Return the heading that fits best, if any, unless a column with other values has as good a one."""
    tied = best(names, meaning)
    if any(table[name] != table[tied[0]] for name in tied):
        raise ambiguous_table(
            table, f"Each of {quoted(tied)} may hold the {meaning}s.", f"Name one with `{meaning}_column=`."
        )
    return tied[:1]


def _named(table: Table, name: str, argument: str) -> str:
    for heading in sorted(table, key=name.__ne__):
        if simplified(heading) == simplified(name):
            return heading
    raise ValueError(f"`{argument}={name!r}` is not a column. {suggest(name, table)}")


def _starts_with_row_numbers(table: Table) -> bool:
    name, cells = next(iter(table.items()))
    counts = UNNAMED.fullmatch(simplified(name)) and all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)
    return bool(counts) and not all(map(holds_numbers, table.values()))


def _are_row_names(header: list[str], body: Rows) -> bool:
    """Tell row names, to which R's write.table gives no heading, from a last column that lists two genes."""
    names = [row[0] for row in body]
    if find(header[-1:], "gene") and gene_score(row[-2] for row in body) >= MIN_GENE_SCORE:
        return False
    return all(map(str.isdigit, names)) or (gene_score(names) > 0 and not find(header[:1], "gene"))


def _is_header(row: list[str]) -> bool:
    return is_header(row) or database_of(row) is not None


def _are_names(cells: Sequence[str]) -> bool:
    if holds_numbers(cells):
        return max(map(len, cells)) > 2 and not any(cell.isalpha() or "." in cell for cell in cells[:9])
    return not any(" " in cell for cell in cells)
