"""Read a marker file of any supported kind."""

import re
from collections import Counter
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import pandas as pd

from sclabel._markers.by_heading import LAYOUTS, read_columns, read_gmx, read_grid
from sclabel._markers.garnett import is_garnett, read_garnett
from sclabel._markers.headings import TEST_RESULTS, as_table, find, is_header
from sclabel._markers.listings import N_TOP, Found, Hints, assemble, select
from sclabel._markers.mappings import as_yaml, read_json, read_yaml
from sclabel._markers.markers import Markers
from sclabel._markers.wide import from_matrix, read_lists
from sclabel._util.messages import collect_messages, logger, quoted, suggest, warn
from sclabel._util.options import check_choice, check_count
from sclabel._util.tables import Rows, as_text, read_file, split_rows, tidy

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

    Reads GMT, GMX, JSON, YAML and Garnett files, and CSV, TSV or Excel tables that are long, wide, 0/1, continuous,
    hold joined genes or give the results of a differential-expression test; also when compressed.
    :doc:`/marker-files` shows each kind. The arguments after `n_top` are needed only when an error asks for them.

    Parameters
    ----------
    path
        The file, or a table that is already in memory.
    species, tissue
        Keep only these, in any letter case. ``"human"`` also finds ``Hs`` and ``Homo sapiens``.
        The types that a database files under the immune system, vasculature or stroma are kept with every tissue.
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
    except (ValueError, TypeError, RecursionError) as error:
        problem = "It is nested too deeply." if isinstance(error, RecursionError) else error
        raise ValueError(f"Cannot read markers from {file.name!r}. {problem}") from None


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
    names = [" ".join(map(as_text, name)).strip() if isinstance(name, tuple) else as_text(name) for name in frame]
    # Numbers indexed by genes are the documented genes x types table, whatever the names look like.
    if (
        frame.index.inferred_type == "string"
        and all(map(pd.api.types.is_numeric_dtype, frame.dtypes))
        and not (hints.type_column or hints.layout or find([str(frame.index.name)], "type") or find(names, "effect"))
        and len(find(names, "type", "weight", *TEST_RESULTS)) in {0, len(names)} - {1}
    ):
        return from_matrix(frame)
    counts_rows = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
    levels = [] if counts_rows else list(map(frame.index.get_level_values, range(frame.index.nlevels)))
    names = [*(as_text(level.name) for level in levels), *names]
    columns = [list(map(as_text, values.tolist())) for values in (*levels, *(values for _, values in frame.items()))]
    return read_columns(as_table(zip(names, columns, strict=True)), hints)


def _read_file(file: Path, hints: Hints, sheet: str | None) -> Found:
    suffixes = {suffix.lower() for suffix in file.suffixes[-2:]}
    if suffixes & {".rds", ".rdata", ".rda"}:
        raise ValueError(
            "Only R reads this format. There, get the object with readRDS() or load(), then save a data frame with "
            "write.csv(x, 'markers.csv') or a named list of genes with jsonlite::write_json(x, 'markers.json')."
        )
    text = read_file(file)
    if not isinstance(text, str):
        with collect_messages():  # Sheets of one kind say the same.
            return _read_workbook(text, hints, sheet)
    if sheet is not None:
        raise ValueError("It is text and has no sheets. Leave out `sheet=`.")
    if re.match(r"(?i)\s*<(!doctype|html|\?xml)", text):
        raise ValueError("It is a web page or XML. Download the table or GMT file itself, not the page that shows it.")
    if re.match(r"\s*[\w.]+\s*(=|<-)\s*(\{|list\(|dict\()", text):
        raise ValueError("It is program code. Pass the dict itself as `markers`, or save it as JSON.")
    is_set_file = bool(suffixes & {".gmt", ".gmx"}) and "\t" in text
    if is_set_file and not (hints.layout or hints.type_column or hints.gene_columns):
        rows = split_rows(text, "\t")
        if ".gmt" in suffixes:
            return read_lists([row for row in tidy(rows) if row[1:]], None, expected=True)
        return read_gmx(rows, None)
    if hints.layout is None:
        if ".json" in suffixes or _JSON_START.match(text):
            return read_json(text, hints)
        if is_garnett(text):
            return read_garnett(text)
        if (typed := as_yaml(text)) or suffixes & {".yaml", ".yml"}:
            return read_yaml(typed or text, hints)
    return read_grid(split_rows(text, "\t" if is_set_file else None), hints)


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
        report = warn if any(map(is_header, sheets[name][:10])) else logger.info
        report(f"Left out sheet {name!r}. {problem}")
    if len(found) == 1:
        return next(iter(found.values()))
    lists = [listings for listings in found.values() if isinstance(listings, list)]
    counts = Counter(key for listings in lists for key in {(x.type, x.species, x.tissues) for x in listings})
    if len(lists) < len(found) or max(counts.values(), default=0) > 1:
        raise ValueError(f"The sheets {quoted(found)} each hold markers of their own. Choose one with `sheet=`.")
    return [listing for listings in lists for listing in listings]
