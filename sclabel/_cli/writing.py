"""Writing a result as a table or a new h5ad file, never over an input and never in part."""

import shutil
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import pandas as pd

from sclabel._core.files import check_destination, replacing
from sclabel._core.keys import SUFFIXES as RESULT_SUFFIXES

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = (*_SEPARATORS, ".h5ad")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def is_h5ad(path: Path) -> bool:
    """Whether the path is named as an h5ad file."""
    return path.suffix.lower() == ".h5ad"


def check_output(output: Path, inputs: list[Path]) -> None:
    """Refuse, before any work, an output that cannot be written or that is, or lies in, an input."""
    check_destination(output)
    for path in filter(Path.exists, inputs):
        if (output.exists() and output.samefile(path)) or output.resolve().is_relative_to(path.resolve()):
            raise ValueError(f"The output {output} would change the input {path}. Name a new file.")


def write_labels(adata: ad.AnnData, key: str, source: Path, output: Path) -> None:
    """Write the result under `key`: a row for each cell, or all of `source` with the result added."""
    with replacing(output) as draft:
        if not is_h5ad(output):
            _table(adata, key).to_csv(draft, sep=_SEPARATORS[output.suffix.lower()], index=False)
        elif is_h5ad(source) and not adata.isbacked:
            shutil.copyfile(source, draft)  # The matrices are copied as bytes, so they need no memory.
            with h5py.File(draft, "r+") as file:
                for name in ("obs", "obsm", "uns"):
                    file.pop(name, None)
                    ad.io.write_elem(file, name, adata.obs if name == "obs" else dict(getattr(adata, name)))
        else:
            (adata.to_memory() if adata.isbacked else adata).write_h5ad(draft)


def _table(adata: ad.AnnData, key: str) -> pd.DataFrame:
    groupby = adata.uns[key].get("groupby")
    table = adata.obs[[*[groupby] * bool(groupby), *(key + suffix for suffix in RESULT_SUFFIXES)]].reset_index(
        drop=True
    )
    table.insert(0, "name", adata.obs_names, allow_duplicates=True)
    texts = [column.round(6) if column.dtype.kind in "fiu" else column.map(_as_text) for _, column in table.items()]
    return pd.concat(texts, axis=1).rename(columns=_as_text)


def _as_text(value: Any) -> Any:
    """Put the apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value
