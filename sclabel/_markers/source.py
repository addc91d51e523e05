"""From a path to text or to rows of cells, within the size limit."""

import bz2
import csv
import gzip
import io
import lzma
import math
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from sclabel._core import limits
from sclabel._core.messages import some
from sclabel._markers.roles import is_header
from sclabel._markers.table import HEADER_WITHIN, Rows, as_text, plain, tidy

_OPENERS: dict[bytes, Callable[[Path], Any]] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_BROKEN_ARCHIVE = (OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SEPARATORS = "\t;,|"
_BYTES_PER_CELL = 100
"""A cell of a sheet, empty or not, on its way through calamine and pandas."""


def load(path: Path) -> str | dict[str, Rows]:
    """Return a file's text, or a workbook's sheets by name."""
    data = _content(path)
    if data.startswith((_ZIP, _OLD_EXCEL)):
        return _sheets(data)
    from charset_normalizer import from_bytes

    # Gene lists are no language, so how natural a reading looks says nothing: the first valid one counts.
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    text = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if text is None or "\0" in str(text):
        raise ValueError("It is neither text nor an Excel workbook. Save it as CSV, GMT, JSON or .xlsx.")
    lines = re.sub(r"\r\n?", "\n", plain(str(text))).rstrip("\x1a")
    return re.sub(r"(?m)^```\w*$", "", lines) if "```" in lines else lines  # The fence of a pasted block.


def rows_of(path: Path) -> Rows:
    """Return the filled rows, all of one length, of a file that holds one table."""
    try:
        content = load(path)
        sheets = [split_rows(content)] if isinstance(content, str) else list(content.values())
        filled = [rows for rows in map(tidy, sheets) if rows]
        if len(filled) != 1:
            raise ValueError(f"It must hold one table, and holds {len(filled)}.")
    except ValueError as error:
        raise ValueError(f"{path.name!r} does not read as a table. {error}") from None
    width = max(map(len, filled[0]))
    return [row + [""] * (width - len(row)) for row in filled[0]]


def split_rows(text: str) -> Rows:
    """Split delimited text into rows of cells."""
    lines = list(islice((line for line in io.StringIO(text) if line.strip()), 2 * HEADER_WITHIN))
    try:
        separator = max(_SEPARATORS + " ", key=lambda candidate: _fit(lines, candidate))
        # The added line is a row of its own unless an open quote swallows it.
        *rows, last = csv.reader(io.StringIO(f"{text}\nend"), delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise ValueError(f"A cell is too long ({error}). Close any open quote, or put one gene in each cell.") from None
    if last != ["end"]:
        raise ValueError(f"A quote in row {len(rows) + 1:,} is never closed. Close or remove it.")
    return [[cell.strip() for cell in row] for row in rows]


def _fit(lines: list[str], separator: str) -> tuple[bool, bool, int, int]:
    """Rate a separator. Genes are often joined by one of the others, so counting characters would mislead."""
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    if separator == " ":  # Names hold spaces, so this is for R's write.table, which quotes them, or a plain header.
        alone = not any(mark in line for line in lines for mark in "\t,;")
        rows = rows if alone and len({len(row) for row in rows[1:]}) == 1 and len(rows[1]) > 1 else []
    n_split = sum(len(row) > 1 for row in rows)
    n_first = sum(len(row) > 1 and not any(mark in row[0] for mark in _SEPARATORS) for row in rows)
    return any(map(is_header, rows)), separator == "\t" and 2 * n_split > len(rows), n_split, n_first


def _content(path: Path) -> bytes:
    """Read a file, unpacking no more of it than the limit."""
    _check_size(path.stat().st_size)
    with path.open("rb") as file:
        start = file.read(8)
    opener = next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), None)
    try:
        with opener(path) if opener else path.open("rb") as file:
            data = file.read(limits.MAX_MARKER_FILE_BYTES + 1)
        size = len(data)
        if data.startswith(_ZIP) and size <= limits.MAX_MARKER_FILE_BYTES:
            archive = zipfile.ZipFile(io.BytesIO(data))
            size = sum(member.file_size for member in archive.infolist())
            if size <= limits.MAX_MARKER_FILE_BYTES:
                data = _from_zip(archive, data)
    except _BROKEN_ARCHIVE as error:
        raise ValueError(f"It is damaged or cut short ({error}). Download or save it again.") from None
    _check_size(size)
    return data


def _check_size(n_bytes: int) -> None:
    if n_bytes > limits.MAX_MARKER_FILE_BYTES:
        raise ValueError(
            f"It holds more than the limit of {limits.MAX_MARKER_FILE_BYTES / 2**20:,.0f} MB, once unpacked. "
            "Check that it lists markers and not expression, and keep only the types that you need."
        )


def _from_zip(archive: zipfile.ZipFile, data: bytes) -> bytes:
    """Return an archive's only file, or the archive itself if it may be a workbook."""
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    if len(names) == 1 and not (only := archive.read(names[0])).startswith(_ZIP):
        return only
    for name in names:
        if name.startswith("xl/worksheets/"):
            _check_extent(archive.read(name))
    return data


def _check_extent(sheet: bytes) -> None:
    """Refuse a sheet with a stray far cell, since the reader fills the whole rectangle and cannot fail gently."""
    cells = re.findall(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)>', sheet)
    if cells:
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
            f"It does not open as a workbook ({some([error])}). Unpack an archive of several files, "
            "remove any password, or save it again as .xlsx."
        ) from None
    return {name: [list(map(as_text, row)) for row in sheet.to_numpy()] for name, sheet in sheets.items()}
