"""Writing a result as a table or a new h5ad file, never over an input and never in part."""

import functools
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import pandas as pd

from sclabel._cli.hdf5 import write_hdf5
from sclabel._cli.reading import holds_anndata, is_h5ad
from sclabel._cli.samples import SAMPLE
from sclabel._results.keys import BUILTIN_SUFFIXES
from sclabel._results.keys import SUFFIXES as RESULT_SUFFIXES
from sclabel._util.files import check_destination, replacing
from sclabel._version import __version__
from sclabel._workflows.cluster import RUN
from sclabel._workflows.quality import QUALITY

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = (*_SEPARATORS, ".h5ad")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_WRITTEN_BY = "sclabel_command_line"
"""An attribute of the h5ad files that commands write. anndata drops it, so a file that was saved again lacks it."""


def check_output(output: Path, inputs: list[Path], is_own: Callable[[Path], bool], *, force: bool) -> None:
    """Refuse, before any work, an output that cannot be written, or that would change an input or another file.

    `is_own` tells an earlier output of the same kind, which may be replaced without `force`.
    """
    check_destination(output)
    for path in filter(Path.exists, inputs):
        if (output.exists() and output.samefile(path)) or output.resolve().is_relative_to(path.resolve()):
            raise ValueError(f"The output {output} would change the input {path}. Name a new file.")
    if not force and output.exists() and output.stat().st_size and not is_own(output):
        raise FileExistsError(
            f"{output} exists, and is not an earlier output of this command. Name a new file, or pass --force."
        )


def holds_labels(path: Path) -> bool:
    """Whether `write_labels` wrote the file, and nobody has added to it."""
    try:
        if is_h5ad(path):
            with h5py.File(path, "r") as file:
                return _WRITTEN_BY in file.attrs
        headings = list(pd.read_csv(path, sep=_SEPARATORS[path.suffix.lower()], nrows=0))
    except (OSError, ValueError):
        return False
    if all(map(str.endswith, headings[-len(BUILTIN_SUFFIXES) :], BUILTIN_SUFFIXES)):
        del headings[-len(BUILTIN_SUFFIXES) :]
    before, result = headings[: -len(RESULT_SUFFIXES)], headings[-len(RESULT_SUFFIXES) :]
    return before[:1] == ["name"] and len(before) <= 3 and result == [result[0] + end for end in RESULT_SUFFIXES]


def write_labels(adata: ad.AnnData, key: str, source: Path, output: Path) -> None:
    """Write the result under `key`: a row for each cell, or all of `source` with the result added."""
    with replacing(output) as draft:
        if not is_h5ad(output):
            by_sample = not holds_anndata(source) and SAMPLE in adata.obs and adata.obs[SAMPLE].nunique() > 1
            write_table(cell_table(adata, key, [SAMPLE] * by_sample), draft)
        elif is_h5ad(source) and not adata.isbacked:
            shutil.copyfile(source, draft)  # The matrices are copied as bytes, so they need no memory.
            write_hdf5(draft, "r+", functools.partial(_add_result, adata, key))
        else:
            whole = adata.to_memory() if adata.isbacked else adata
            write_hdf5(draft, "w", functools.partial(_write_whole, whole, nullable=holds_anndata(source)))


def _add_result(adata: ad.AnnData, key: str, file: h5py.File) -> None:
    """Write only the result, so that whatever could read the input can read the output."""
    for slot in ("obs", "obsm", "obsp", "uns"):
        if slot not in file:
            ad.io.write_elem(file, slot, {})
        group, values = file[slot], getattr(adata, slot)
        for name in sorted({*group, *values} - {group.attrs.get("_index")}):
            if slot != "obsp" and (name in (key, QUALITY, RUN) or name.startswith(f"{key}_")):
                group.pop(name, None)
            if name in values and name not in group:
                with ad.settings.override(allow_write_nullable_strings=False):
                    ad.io.write_elem(group, name, values[name].values if slot == "obs" else values[name])
    file["obs"].attrs["column-order"] = list(adata.obs.columns)
    file.attrs[_WRITTEN_BY] = __version__


def _write_whole(adata: ad.AnnData, file: h5py.File, *, nullable: bool) -> None:
    with ad.settings.override(allow_write_nullable_strings=nullable):
        ad.io.write_elem(file, "/", adata)
    file.attrs[_WRITTEN_BY] = __version__


def cell_table(adata: ad.AnnData, key: str, leading: list[str]) -> pd.DataFrame:
    """Return a row for each cell: its name, the `leading` columns of ``obs``, and the result."""
    groupby = adata.uns[key].get("groupby")
    suffixes = [*RESULT_SUFFIXES, *adata.uns[key].get("notes", ())]
    columns = dict.fromkeys([*leading, *[groupby] * bool(groupby), *(key + suffix for suffix in suffixes)])
    table = adata.obs[list(columns)].reset_index(drop=True)
    table.insert(0, "name", adata.obs_names, allow_duplicates=True)
    return table


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV or TSV file in which text stays text."""
    texts = [column.round(6) if column.dtype.kind in "fiu" else column.map(_as_text) for _, column in table.items()]
    pd.concat(texts, axis=1).rename(columns=_as_text).to_csv(path, sep=_SEPARATORS[path.suffix.lower()], index=False)


def _as_text(value: Any) -> Any:
    """Put the apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value
