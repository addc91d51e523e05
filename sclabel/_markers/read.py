"""Read a marker file of any supported kind."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd

from sclabel._core.messages import logger, some, suggest, warn
from sclabel._core.options import check_choice, check_count
from sclabel._markers import roles
from sclabel._markers.layout import LAYOUTS, read_grid, read_table
from sclabel._markers.listings import N_TOP, Hints, assemble, select
from sclabel._markers.markers import Markers
from sclabel._markers.nested import is_garnett, read_garnett, read_json, read_named_lines
from sclabel._markers.source import load, split_rows
from sclabel._markers.table import Rows, Table, tidy
from sclabel._markers.wide import Found, from_matrix

_DEFAULT_SHEET_NAME = re.compile(r"(sheet|tabelle|feuil|hoja|foglio|blad|table) ?s?\d*", re.IGNORECASE)
_JSON_START = re.compile(r'\s*(\{|\[\s*[][{"])')
_NOTES_SHEET_NAME = re.compile(r"read ?me|notes?|legends?|info|about|contents|cover|references", re.IGNORECASE)


def read_markers(
    path: str | PathLike[str] | pd.DataFrame,
    *,
    species: str | Iterable[str] | None = None,
    tissue: str | Iterable[str] | None = None,
    n_top: int | None = N_TOP,
    type_column: str | None = None,
    gene_column: str | Iterable[str] | None = None,
    layout: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Markers:
    """Read marker genes from a file, telling its kind from its content.

    Reads GMT, GMX, JSON and Garnett files, and CSV, TSV or Excel tables that are long, wide, 0/1, continuous, hold
    joined genes or give the results of a differential-expression test; also when compressed.
    :doc:`/marker-files` shows each kind. The arguments after `n_top` are needed only when an error asks for them.

    Parameters
    ----------
    path
        The file, or a table that is already in memory.
    species, tissue
        Keep only these, in any letter case. ``"human"`` also finds ``Hs`` and ``Homo sapiens``.
        A type that is left under several is kept apart, as ``"T cell (Liver)"`` and ``"T cell (Lung)"``.
    n_top
        For test results, the number of up-regulated genes to keep per cluster. `None` keeps all of them.
    type_column, gene_column
        The column that names the types, and the column or columns that hold their genes.
    layout
        For a table without such columns: ``"columns"`` or ``"rows"`` if each lists one type's genes after its name,
        ``"gmx"`` or ``"gmt"`` if a description stands between the name and the genes.
    sheet
        The one sheet of a workbook to read.
    decimal
        ``"."`` or ``","``, where the numbers leave it open.

    Returns
    -------
    The positive markers by type, with any negative markers, weights or continuous signature.

    Examples
    --------
    >>> import pandas as pd
    >>> import sclabel as sl
    >>> table = pd.DataFrame({"Organ": ["Blood", "Eye"], "Cell type": ["B", "Rod"], "Genes": ["CD19, CD22", "RHO"]})
    >>> dict(sl.read_markers(table, tissue="blood"))
    {'B': ['CD19', 'CD22']}
    """
    if layout is not None:
        check_choice("layout", layout, LAYOUTS)
    if decimal is not None:
        check_choice("decimal", decimal, ".,")
    if n_top is not None:
        check_count("n_top", n_top)
    hints = Hints(
        type_column=None if type_column is None else str(type_column),
        gene_columns=_names(gene_column),
        layout=layout,
        decimal=decimal,
        n_top=n_top,
    )
    if isinstance(path, pd.DataFrame):
        return _finish(_read_frame(path, hints), species, tissue)
    file = _existing_file(path)
    try:
        return _finish(_read_file(file, hints, sheet), species, tissue)
    except ValueError as error:
        raise ValueError(f"Cannot read markers from {file.name!r}. {error}") from None


def _names(names: str | Iterable[str] | None) -> tuple[str, ...]:
    if names is None:
        return ()
    return tuple(map(str, names)) if isinstance(names, Iterable) and not isinstance(names, str) else (str(names),)


def _finish(found: Found, species: str | Iterable[str] | None, tissue: str | Iterable[str] | None) -> Markers:
    listings = select(found if isinstance(found, list) else [], _names(species), _names(tissue))
    return assemble(listings) if isinstance(found, list) else found


def _existing_file(path: object) -> Path:
    if not isinstance(path, str | PathLike):
        raise TypeError(f"`path` must be a file's path or a DataFrame, not of type {type(path).__name__}.")
    if "://" in str(path):
        raise ValueError(f"{str(path)!r} is an address. Download the file and pass its path.")
    file = Path(path).expanduser()
    if file.is_dir():
        raise IsADirectoryError(f"{str(file)!r} is a folder. Pass the marker file itself.")
    if not file.is_file():
        nearby = [other.name for other in file.parent.iterdir()] if file.parent.is_dir() else []
        raise FileNotFoundError(
            f"There is no marker file {str(file)!r}. {suggest(file.name, nearby) if nearby else ''}"
        )
    return file


def _read_frame(frame: pd.DataFrame, hints: Hints) -> Found:
    names = [str(name) for name in frame.columns]
    named = [name for name in names if len(name) > 1 and roles.find([name], "type", "weight", *roles.TEST_RESULTS)]
    # Numbers indexed by genes are the documented genes x types table, whatever the names look like.
    if (
        frame.index.inferred_type == "string"
        and all(map(pd.api.types.is_numeric_dtype, frame.dtypes))
        and not (hints.type_column or hints.layout or roles.find([str(frame.index.name)], "type"))
        and len(named) in {0, len(names)} - {1}
        and not roles.find(names, "effect")
    ):
        return from_matrix(frame)
    return read_table(Table.from_frame(frame), hints)


def _read_file(file: Path, hints: Hints, sheet: str | None) -> Found:
    content = load(file)
    if not isinstance(content, str):
        return _read_workbook(content, hints, sheet)
    if sheet is not None:
        raise ValueError("It is text and has no sheets. Leave out `sheet=`.")
    if re.match(r"(?i)\s*<(!doctype|html|\?xml)", content):
        raise ValueError("It is a web page or XML. Download the table or GMT file itself, not the page that shows it.")
    if re.match(r"\s*[\w.]+\s*(=|<-)\s*(\{|list\(|dict\()", content):
        raise ValueError("It is program code. Pass the dict itself as `markers`, or save it as JSON.")
    by_suffix = next((kind for kind in ("gmt", "gmx") if f".{kind}" in map(str.lower, file.suffixes[-2:])), None)
    if by_suffix and "\t" in content and not (hints.layout or hints.type_column or hints.gene_columns):
        hints = replace(hints, layout=by_suffix)
    if hints.layout is None:
        if file.suffix.lower() == ".json" or _JSON_START.match(content):
            return read_json(content, hints)
        if is_garnett(content):
            return read_garnett(content)
        if listings := read_named_lines(content):
            return listings
    return read_grid(split_rows(content), hints)


def _read_workbook(sheets: dict[str, Rows], hints: Hints, sheet: str | None) -> Found:
    """Read the sheets that hold markers: one, or several that give different types."""
    if sheet is not None:
        if str(sheet) not in sheets:
            raise ValueError(f"It has no sheet {sheet!r}. {suggest(sheet, sheets)}")
        sheets = {str(sheet): sheets[str(sheet)]}
    sheets = {name: rows for name, rows in sheets.items() if tidy(rows)}
    sheets = {name: rows for name, rows in sheets.items() if not _NOTES_SHEET_NAME.fullmatch(name)} or sheets
    found, errors = {}, {}
    for name, rows in sheets.items():
        try:
            may_be_a_type = (len(sheets) > 1 or sheet is not None) and not _DEFAULT_SHEET_NAME.fullmatch(name)
            found[name] = read_grid(rows, hints, name.strip() if may_be_a_type else None)
        except ValueError as error:
            errors[name] = error
    if not found:
        largest = max(errors, key=lambda name: len(sheets[name]), default=None)
        raise ValueError("It is empty." if largest is None else f"In sheet {largest!r}: {errors[largest]}")
    for name, problem in errors.items():
        report = warn if any(map(roles.is_header, sheets[name][:10])) else logger.info
        report(f"Left out sheet {name!r}. {problem}")
    if len(found) == 1:
        return next(iter(found.values()))
    lists = [listings for listings in found.values() if isinstance(listings, list)]
    counts = Counter(key for listings in lists for key in {(x.type, x.species, x.tissues) for x in listings})
    if len(lists) < len(found) or max(counts.values(), default=0) > 1:
        raise ValueError(f"The sheets {some(found)} each hold markers of their own. Choose one with `sheet=`.")
    return [listing for listings in lists for listing in listings]
