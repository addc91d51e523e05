"""A table of text: where its header is, and how its numbers are spelled."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sclabel._core.limits import require_memory
from sclabel._core.messages import some, suggest
from sclabel._markers.genes import GENE_LIKE, SAMPLE, is_blank, likeness
from sclabel._markers.roles import find, is_header, simplified

Rows = list[list[str]]

HEADER_WITHIN = 50
"""Rows searched for a header. HuBMAP's tables, with the longest known preamble, have it in row 11."""

_MARKS = {"true": 1, "yes": 1, "y": 1, "x": 1, "+": 1, "\N{CHECK MARK}": 1, "wahr": 1, "vrai": 1}
_MARKS |= {"false": 0, "no": 0, "n": 0, "falsch": 0, "faux": 0}
_NUMBER = re.compile(r"[-+<]?\s*(\d[\d.,' ]*|[.,]\d+)(e[-+]?\d+)?%?|[-+]?inf(inity)?", re.IGNORECASE)
_SPELLING = str.maketrans({"\N{MINUS SIGN}": "-", "\u2019": "'"})
_UNSEEN = str.maketrans("\xa0\u202f\u2009\u2011", "   -", "\xad\u200b\u200e\u200f\u2060\ufeff")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
"""By decimal mark: a number with its thousands marked."""
_ROW_NUMBERS = re.compile(r"|unnamed\d+|index|rank|row|no|n|x|x?1|v1")


def plain(text: str) -> str:
    """Undo what editors and web pages do to text unseen: no-break spaces, invisible marks, detached accents."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_UNSEEN)


def as_text(value: object) -> str:
    """Spell a cell of a sheet or DataFrame as a CSV file would, so that all three are read alike."""
    if isinstance(value, str):
        return plain(value).strip()
    if isinstance(value, set | frozenset):
        return ", ".join(sorted(map(as_text, value)))
    if isinstance(value, list | tuple | np.ndarray | pd.Index | pd.Series):
        return ", ".join(map(as_text, value))
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    if pd.isna(value) is True:
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def _texts(values: Any) -> list[str]:
    if values.dtype == object and pd.api.types.infer_dtype(values) != "string":  # Lists, or 1 beside True.
        return list(map(as_text, values))
    codes, distinct = pd.factorize(values)
    return np.array([*map(as_text, distinct), ""], dtype=object)[codes].tolist()


def is_numeric(cells: Sequence[str]) -> bool:
    """Tell whether most filled cells hold numbers or ticks, so that one typing error does not hide the column."""
    filled = list(islice((cell for cell in cells if not is_blank(cell)), SAMPLE))
    n_numbers = sum(cell.lower() in _MARKS or bool(_NUMBER.fullmatch(cell.translate(_SPELLING))) for cell in filled)
    return 2 * n_numbers >= len(filled)


def tidy(rows: Rows) -> Rows:
    """Drop empty rows, ruled lines and the empty margins to the left and right."""
    kept = []
    for row in rows:
        if any(cell.strip("-:=") for cell in row):
            kept.append(row[: next(end for end in range(len(row), 0, -1) if row[end - 1])])
    margin = min((next(start for start, cell in enumerate(row) if cell) for row in kept), default=0)
    return [row[margin:] for row in kept] if margin else kept


def from_header(rows: Rows, named: Sequence[str] = ()) -> Rows:
    """Drop the titles and comments above a table and the notes below it. `named` are columns that it must have."""
    wanted = set(map(simplified, named))
    top = rows[:HEADER_WITHIN]
    width = max(map(len, top), default=0)
    starts = [i for i, row in enumerate(top) if wanted and wanted <= set(map(simplified, row))]
    starts = starts or [i for i, row in enumerate(top) if is_header(row) and not _is_title(row, width)]
    starts = starts or [i for i, row in enumerate(top) if is_header(row)]
    starts = starts or [i for i, row in enumerate(top[:3]) if len(row) == width > 1 and find(row[:1], "gene")]
    starts = starts or [i for i, row in enumerate(top) if not _is_title(row, width)] or [0]
    end = len(rows)
    while width > 1 and end > starts[0] + 1 and _is_note(rows[end - 1]):
        end -= 1
    table = rows[starts[0] : end]
    # A header recurs where tables were joined end to end.
    return table[:1] + [row for row in table[1:] if row != table[0] and not row[0].startswith("# ")]


def _is_title(row: list[str], width: int) -> bool:
    if row[0].startswith("# ") or row[0].endswith(":") or len(row) == 1 < width:
        return likeness(row[1:]) < GENE_LIKE
    # A title with a comma in it is split into a few cells of prose.
    return 2 * len(row) <= width and bool(row[0]) and likeness(row[1:]) < GENE_LIKE


def _is_note(row: list[str]) -> bool:
    if row[0].lower() in {"total", "totals", "grand total", "sum"}:
        return is_numeric(row[1:])
    return len(row) == 1 and likeness(row) == 0 and (":" in row[0] or row[0].count(" ") > 2)


def _lacks_first_heading(header: list[str], body: Rows) -> bool:
    """Tell row names, to which R's write.table gives no heading, from a last column that lists two genes."""
    if not body or any(len(row) != len(header) + 1 for row in body):
        return False
    if find(header[-1:], "gene") and likeness(row[-2] for row in body) >= GENE_LIKE:
        return False
    names = [row[0] for row in body]
    if is_numeric(names):
        return all(map(str.isdigit, names))
    return likeness(names) > 0 and not find(header[:1], "gene")


@dataclass(frozen=True)
class Table:
    """Named columns of stripped text, all of one length."""

    names: list[str]
    columns: list[Sequence[str]]

    @classmethod
    def from_rows(cls, header: list[str], body: Rows) -> Self:
        """Make a table, without the columns that have neither name nor values."""
        width = max(map(len, [header, *body]))
        require_memory(8 * width * len(body), f"A table of {len(body):,} x {width:,} cells", "Check its longest row.")
        if _lacks_first_heading(header, body):
            header = ["", *header]
        columns = [column for column in zip_longest(header, *body, fillvalue="") if any(column)]
        return cls([column[0] for column in columns], [column[1:] for column in columns])

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """Make a table whose first columns are the frame's index, unless that only counts rows."""
        levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
        if isinstance(frame.index, pd.RangeIndex) and frame.index.name is None:
            levels = []
        named: list[tuple[Any, Any]] = [*((level.name, level) for level in levels), *frame.items()]
        return cls(
            [" ".join(map(as_text, name)).strip() if isinstance(name, tuple) else as_text(name) for name, _ in named],
            [_texts(values) for _, values in named],
        )

    def without(self, positions: Sequence[int]) -> Self:
        """Drop columns."""
        kept = [i for i in range(len(self.names)) if i not in positions]
        return type(self)([self.names[i] for i in kept], [self.columns[i] for i in kept])

    def without_row_numbers(self) -> Self:
        """Drop leading columns that only number the rows."""
        if len(self.names) > 1 and _ROW_NUMBERS.fullmatch(simplified(self.names[0])):
            first = self.columns[0]
            if (
                all(map(str.isdigit, first))
                and len(set(first)) == len(first)
                and not all(map(is_numeric, self.columns))
            ):
                return self.without([0]).without_row_numbers()
        return self

    def position(self, name: str, argument: str) -> int:
        """Return the position of the column that the user named."""
        if name in self.names:
            return self.names.index(name)
        for position, candidate in enumerate(self.names):
            if simplified(candidate) == simplified(name):
                return position
        raise ValueError(f"`{argument}={name!r}` is not a column. {suggest(name, self.names)}")

    def ambiguous(self, problem: str, remedy: str) -> ValueError:
        """Return the error for a table that the user has to explain."""
        return ValueError(f"{problem} The columns are {some((name[:60] for name in self.names), 25)}. {remedy}")

    def numbers(self, positions: Sequence[int], decimal: str | None) -> NDArray[np.float64]:
        """Return rows x the given columns as numbers, NaN where blank."""
        decimal = decimal or self._decimal_mark(positions)
        values = np.empty((len(self.columns[0]), len(positions)))
        for i, position in enumerate(positions):
            column = self.columns[position]
            parsed = {cell: _number(cell, decimal, self.names[position]) for cell in dict.fromkeys(column)}
            values[:, i] = [parsed[cell] for cell in column]
        return values

    def _decimal_mark(self, positions: Sequence[int]) -> str:
        cells = [cell for position in positions for cell in self.columns[position] if not is_blank(cell)]
        commas = [cell for cell in cells if "," in cell]
        if not all(_GROUPED["."].fullmatch(cell) for cell in commas):
            return ","
        if commas and not any("." in cell or cell.count(",") > 1 for cell in cells):
            raise self.ambiguous(
                f"The comma in {commas[0]!r} may mark decimals or thousands.", "Pass `decimal=','` or `decimal='.'`."
            )
        return "."


def _number(cell: str, decimal: str, column: str) -> float:
    if is_blank(cell):
        return np.nan
    if cell.lower() in _MARKS:
        return _MARKS[cell.lower()]
    text = re.sub(r"[<' ]", "", cell.translate(_SPELLING))
    if _GROUPED[decimal].fullmatch(text):
        text = text.replace("," if decimal == "." else ".", "")
    try:
        return float(text.replace(decimal, ".").removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise ValueError(
            f"Column {column!r} has {cell[:60]!r} among its numbers. Correct or empty that cell."
        ) from None
