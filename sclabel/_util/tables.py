"""The one reader of users' tables: from a path to text, to rows of cells, or to a DataFrame with numbers."""

import csv
import io
import math
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sclabel._util import limits
from sclabel._util.messages import quoted

Rows = list[list[str]]

SAMPLE = 100
"""Rows that are enough to find the separator and the header, and to tell what a column holds."""
NO_VALUE = frozenset({"", "-", "\N{EN DASH}", "\N{EM DASH}", ".", "?", "n/a", "#n/a", "<na>", "none", "null"})
"""In lower case, what stands in a cell without a value. NA and nan do too, but are also genes of the fly."""

_SAMPLE_CHARACTERS = 200_000
_BYTES_PER_CELL = 100
"""A cell of a sheet, empty or not, on its way through calamine and pandas."""
_UNSEEN = str.maketrans("\xa0\u202f\u2009\u2011", "   -", "\xad\u200b\u200e\u200f\u2060\ufeff")
_NUMBER = re.compile(r"[-+<\u2212]?\s*((\d[\d.,'\u2019 ]*|[.,]\d+)(e[-+\u2212]?\d+)?%?|inf(inity)?)", re.IGNORECASE)
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
"""By decimal mark: a number with its thousands marked."""


def read_table(path: Path, decimal: str | None = None) -> pd.DataFrame:
    """Read a large table under its header, with its columns of numbers as float64 and the others as text.

    Titles, notes, totals and empty rows or columns are left out. Row names are a column, perhaps named "".
    """
    content = read_file(path, limits.MAX_TABLE_BYTES)
    separator = _separator(content) if isinstance(content, str) else ""
    rows = (
        _only_table(content) if not isinstance(content, str) else _cells(content[: _SAMPLE_CHARACTERS * 50], separator)
    )
    top = [[cell.strip() for cell in row] for row in islice(rows, SAMPLE)]
    sizes = [sum(map(bool, row)) for row in top]
    start = next((at for at, size in enumerate(sizes) if 2 * size >= max(sizes) and not is_remark(top[at])), None)
    if start is None or not any(sizes[start + 1 :]):
        raise ValueError("It needs one row of headings, and rows of values below it.")
    header, *body = top[start:]
    body = [row for row in body if sum(map(bool, row)) > 1] or body
    width = max(map(len, [header, *body]))
    if len(header) == width - 1 and all(len(row) == width and row[-1] for row in body):
        header = ["", *header]  # R's write.table gives row names no heading.
    header, *body = _padded([header, *body])
    sampled = dict(enumerate(zip(*body, strict=True)))
    numeric = {at: cells for at, cells in sampled.items() if is_numeric(cells)}
    decimal = decimal or decimal_mark(cell for cells in numeric.values() for cell in cells)
    if isinstance(content, str):
        table = pd.read_csv(
            io.BytesIO(content.encode()),
            sep=separator,
            names=range(width),
            skiprows=start + 1,
            skipinitialspace=True,
            dtype=dict.fromkeys(sampled.keys() - numeric, object),
            keep_default_na=False,
            na_values={at: [""] for at in numeric},
            decimal=decimal,
            low_memory=False,
        )
    else:
        table = pd.DataFrame(_padded(list(rows)[start + 1 :]), dtype=object)
    is_filled = (table.notna() & (table != "")).to_numpy()
    table = table[is_filled.sum(axis=1) >= min(2, max(sizes))]
    if len(table) and is_total(list(map(as_text, table.iloc[-1]))):
        table = table.iloc[:-1]
    columns = {}
    for at in np.flatnonzero(is_filled[table.index].any(axis=0)):
        if at in numeric and table[at].dtype.kind in "iuf":
            columns[at] = table[at].to_numpy(dtype=np.float64)
        else:
            cells = list(map(as_text, table[at]))
            columns[at] = numbers(cells, header[at], decimal) if at in numeric else np.array(cells, dtype=object)
    return pd.DataFrame(columns).set_axis([header[at] for at in columns], axis=1)


def read_rows(path: Path) -> Rows:
    """Return the filled rows of text, all of one length, of a file that holds one table. Titles are still there."""
    try:
        content = read_file(path)
        return _padded(_only_table({"": split_rows(content)} if isinstance(content, str) else content))
    except ValueError as error:
        raise ValueError(f"{path.name!r} does not read as a table. {error}") from None


def read_file(path: Path, limit: int | None = None) -> str | dict[str, Rows]:
    """Return a file's text, or a workbook's sheets by name. It may hold `limit` bytes once unpacked."""
    from charset_normalizer import from_bytes

    data = _unpacked(path, limit or limits.MAX_MARKER_FILE_BYTES)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _sheets(data)
    # Language-based detection is unreliable on gene lists, so any valid Unicode comes first.
    readings = from_bytes(data, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"], threshold=math.inf)
    text = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if text is None or "\0" in str(text):
        raise ValueError("It is neither text nor an Excel workbook. Save it as CSV or .xlsx.")
    lines = _plain(str(text)).replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    return re.sub(r"(?m)^```\w*$", "", lines) if "```" in lines else lines  # The fence of a pasted block.


def split_rows(text: str, separator: str | None = None) -> Rows:
    """Split delimited text into rows of stripped cells."""
    # The added line is a row of its own unless an open quote swallows it.
    *rows, last = _cells(f"{text}\nend", separator or _separator(text))
    if last != ["end"]:
        raise ValueError(f"A quote in row {len(rows) + 1:,} is never closed. Close or remove it.")
    return [[cell.strip() for cell in row] for row in rows]


def tidy(rows: Rows) -> Rows:
    """Drop empty rows, ruled lines and the empty margins to the left and right."""
    kept = [row for row in rows if any(cell.strip("-:=") for cell in row)]
    margin = min((next(start for start, cell in enumerate(row) if cell) for row in kept), default=0)
    return [row[margin : next(end for end in range(len(row), 0, -1) if row[end - 1])] for row in kept]


def is_remark(row: Sequence[str]) -> bool:
    """Tell whether a row is a comment, or a line of prose such as a title or a source."""
    filled = [cell for cell in row if cell]
    return not filled or filled[0].startswith("# ") or (len(filled) == 1 and bool(re.search(r":| .* ", filled[0])))


def is_total(row: Sequence[str]) -> bool:
    """Tell whether a row sums up those above it."""
    return row[0].lower() in {"total", "totals", "grand total", "sum"} and is_numeric(row[1:])


def as_text(value: object) -> str:
    """Spell a cell of a sheet or DataFrame as a CSV file would, so that all three are read alike."""
    if isinstance(value, str):
        return _plain(value).strip()
    if isinstance(value, set | frozenset):
        return ", ".join(sorted(map(as_text, value)))
    if isinstance(value, list | tuple | np.ndarray | pd.Index | pd.Series):
        return ", ".join(map(as_text, value))
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    if pd.isna(value) is True:
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def is_blank(cell: str) -> bool:
    """Tell whether a cell has no value, where NA cannot be a gene."""
    return cell.lower() in NO_VALUE or cell.lower() in {"na", "nan"}


def is_numeric(cells: Iterable[str]) -> bool:
    """Tell whether most filled cells hold numbers, so that one typing error does not hide the column."""
    filled = list(islice((cell for cell in cells if not is_blank(cell)), SAMPLE))
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in filled) >= len(filled)


def decimal_mark(cells: Iterable[str]) -> str:
    """Return the decimal mark of these numbers, refusing to guess at one such as 1,250."""
    marked = [cell for cell in cells if ("," in cell or "." in cell) and _NUMBER.fullmatch(cell)]
    commas = [cell for cell in marked if "," in cell]
    if not all(_GROUPED["."].fullmatch(cell) for cell in commas):
        return ","
    if commas and not any("." in cell or cell.count(",") > 1 for cell in marked):
        raise ValueError(
            f"The comma in {commas[0]!r} may mark decimals or thousands. Pass `decimal=','` or `decimal='.'`."
        )
    return "."


def numbers(cells: Sequence[str], column: str, decimal: str) -> NDArray[np.float64]:
    """Return a column's numbers, NaN where blank."""
    parsed = {cell: math.nan if is_blank(cell) else _number(cell, column, decimal) for cell in dict.fromkeys(cells)}
    return np.array([parsed[cell] for cell in cells], dtype=np.float64)


def _number(cell: str, column: str, decimal: str) -> float:
    text = re.sub(r"[<'\u2019 ]", "", cell).replace("\u2212", "-")
    if _GROUPED[decimal].fullmatch(text):
        text = text.replace("," if decimal == "." else ".", "")
    try:
        return float(text.replace(decimal, ".").removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise ValueError(f"Column {column!r} has {cell[:60]!r} among its numbers. Correct or empty it.") from None


def _plain(text: str) -> str:
    """Undo what editors and web pages do to text unseen: no-break spaces, invisible marks, detached accents."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_UNSEEN)


def _separator(text: str) -> str:
    from clevercsv import Detector

    lines = [line for line in text[:_SAMPLE_CHARACTERS].split("\n") if line.strip() and not line.startswith("# ")]
    sample = "\n".join(lines[:SAMPLE])
    # Cells may hold joined genes, and names spaces, so only a mark that ends a first cell is a candidate.
    ends = [re.match(r'(?:"[^"]*"|[^"\t,;|])*+(.?)( ?)', line) for line in lines[:SAMPLE]]
    found = [end for end in ends if end and end[1] in set("\t,;|")]
    marks = {end[1] for end in found if not end[2]} or {
        end[1] for end in found
    }  # A comma in prose has a space after it.
    if 2 * sum("\t" in line.strip(" ") for line in lines[:SAMPLE]) > len(lines[:SAMPLE]) and "\t" in marks:
        marks = {"\t"}
    marks = marks or ({" "} if all(" " in line.strip() for line in lines[:SAMPLE]) else {"\t"})
    dialect = Detector().detect(sample, delimiters=sorted(marks)) if len(marks) > 1 else None
    return (dialect and dialect.delimiter) or min(marks)


def _cells(text: str, separator: str) -> Iterable[list[str]]:
    try:
        yield from csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise ValueError(f"A cell is too long ({error}). Close any open quote, or put one gene in each cell.") from None


def _padded(rows: Rows) -> Rows:
    width = max(map(len, rows))
    limits.require_memory(8 * width * len(rows), f"A table of {len(rows):,} x {width:,}", "Check its longest row.")
    return [row + [""] * (width - len(row)) for row in rows]


def _only_table(sheets: dict[str, Rows]) -> Rows:
    filled = [rows for rows in map(tidy, sheets.values()) if rows]
    if len(filled) != 1:
        raise ValueError(f"It must hold one table, and holds {len(filled)}.")
    return filled[0]


def _unpacked(path: Path, limit: int) -> bytes:
    """Read a file, unpacking no more of it than the limit. A workbook stays packed."""
    from xopen import xopen

    with path.open("rb") as file:
        data = file.read(limit + 1)
    try:
        if len(data) <= limit:
            with xopen(io.BytesIO(data), "rb", threads=0) as stream:
                data = stream.read(limit + 1)
        size = len(data)
        if size <= limit and data.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(data))
            files = [file for file in archive.infolist() if not file.is_dir() and "__MACOSX" not in file.filename]
            size = sum(file.file_size for file in files)
            if size <= limit and len(files) == 1:
                data = archive.read(files[0])
            for sheet in files if size <= limit else ():
                if sheet.filename.startswith("xl/worksheets/"):
                    _check_extent(archive.read(sheet))
    except MemoryError:
        raise
    except Exception as error:  # noqa: BLE001  Each codec has errors of its own.
        raise ValueError(f"It is damaged or cut short ({error}). Download or save it again.") from None
    if size > limit:
        raise ValueError(f"It holds more than the limit of {limit / 2**20:,.0f} MB, once unpacked. Pass a part of it.")
    return data


def _check_extent(sheet: bytes) -> None:
    """Refuse a sheet with a stray far cell, since the reader fills the whole rectangle and cannot fail gently."""
    if cells := re.findall(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)>', sheet):
        last = max({column for column, _ in cells}, key=lambda column: (len(column), column))
        width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(last)))
        height = max(int(row) for _, row in cells)
        what = f"A sheet that reaches {last.decode()}{height}"
        limits.require_memory(width * height * _BYTES_PER_CELL, what, "Delete the stray cells outside the table.")


def _sheets(data: bytes) -> dict[str, Rows]:
    from python_calamine import CalamineError

    try:
        with warnings.catch_warnings():
            # calamine warns of the way in which pandas calls it, which the user cannot change.
            warnings.filterwarnings("ignore", "The default load_merged_cells", DeprecationWarning)
            sheets = pd.read_excel(
                io.BytesIO(data), sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
            )
    except (CalamineError, ValueError, OverflowError) as error:
        raise ValueError(
            f"It does not open as a workbook ({quoted([error])}). Unpack an archive of several files, "
            "remove any password, or save it again as .xlsx."
        ) from None
    return {name: [list(map(as_text, row)) for row in sheet.to_numpy()] for name, sheet in sheets.items()}
