"""Opening the files that commands are given, read-only and, where they are large, without loading them."""

import re
import warnings
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import pandas as pd

from sclabel._markers.listings import Hints
from sclabel._markers.source import rows_of
from sclabel._markers.table import Table, from_header, is_numeric, tidy
from sclabel._markers.wide import read_matrix
from sclabel._model.io import holds_model

HEADINGS = "column"
"""The column of ``obs`` that holds a table's column headings."""

_MATRICES = re.compile(r"/(X|layers/[^/]+|raw/X)")
_NOT_NEEDED = re.compile(r"/(obsp|varp|varm|raw/varm)")


def is_table(path: Path) -> bool:
    """Whether the path is none of the formats that are made for expression."""
    return not path.is_dir() and not {".h5ad", ".h5", ".mtx"} & set(map(str.lower, path.suffixes))


def is_model(path: Path) -> bool:
    """Whether the path is a model by its content or, so that a damaged one is reported as such, by its name."""
    return path.suffix in (".sclabel", ".npz") or holds_model(path)


def read_data(path: Path, decimal: str | None = None, *, whole: bool = False) -> ad.AnnData:
    """Open expression data. The matrices of h5ad and zarr stay on disk, unless `whole`."""
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(Observation|Variable) names are not unique")
            return _read(path, decimal, whole=whole)
    except (OSError, KeyError, ValueError, TypeError) as error:
        raise ValueError(f"Cannot read {path}: {error}") from error


def read_genes(path: Path) -> list[str]:
    """Read the first cell of each row."""
    return [row[0] for row in rows_of(path) if row[0]]


def _read(path: Path, decimal: str | None, *, whole: bool) -> ad.AnnData:
    if is_table(path):
        return _read_table(path, decimal)
    if path.suffix.lower() == ".h5ad":
        file = h5py.File(path, "r")
        return _read_lazily(file) if "encoding-type" in file.attrs else ad.read_h5ad(path, backed="r")
    if path.is_dir() and not any(path.glob("*matrix.mtx*")):
        import zarr

        return ad.read_zarr(path) if whole else _read_lazily(zarr.open_group(path, mode="r"))

    if path.suffix.lower() == ".h5":
        import scanpy as sc

        return getattr(sc, "io", sc).read_10x_h5(path, gex_only=False)  # scanpy 1.13 moved its readers.
    matrix = next(path.glob("*matrix.mtx*")) if path.is_dir() else path
    return _read_mtx(matrix)


def _read_lazily(store: Any) -> ad.AnnData:
    def read(default: Any, name: str, element: Any, *, iospec: Any) -> Any:
        name = "/" + name.strip("/")
        if _MATRICES.fullmatch(name) and iospec.encoding_type in ("array", "csr_matrix", "csc_matrix"):
            return element if iospec.encoding_type == "array" else ad.io.sparse_dataset(element)
        return {} if _NOT_NEEDED.fullmatch(name) else default(element)

    return ad.experimental.read_dispatched(store, read)


def _read_mtx(matrix: Path) -> ad.AnnData:
    """Read Cell Ranger's three files, of any version, with or without gzip, which scanpy's reader does not."""
    from scipy.io import mmread

    prefix = matrix.name.partition("matrix.mtx")[0]
    tables = []
    for names in (["barcodes"], ["features", "genes"]):
        found = [path for name in names for path in matrix.parent.glob(f"*{name}.tsv*") if path.name.startswith(prefix)]
        if not found:
            raise FileNotFoundError(f"there is no {prefix}{names[0]}.tsv beside {matrix.name}.")
        tables.append(pd.read_csv(min(found), sep="\t", header=None, dtype=str, keep_default_na=False))
    barcodes, features = tables
    var = features.set_index(min(1, features.shape[1] - 1)).rename_axis(None)
    var = var.rename(columns={0: "gene_ids", 2: "feature_types"}).rename(columns=str)
    return ad.AnnData(mmread(matrix, spmatrix=False).T.tocsr(), obs=pd.DataFrame(index=barcodes[0].to_numpy()), var=var)


def _read_table(path: Path, decimal: str | None) -> ad.AnnData:
    header, *body = from_header(tidy(rows_of(path)))
    text = Table.from_rows(header, body).without_row_numbers()
    genes = next((at for at, column in enumerate(text.columns) if not is_numeric(column)), 0)
    table = read_matrix(text, genes, Hints(decimal=decimal)) if body else None
    if table is None:
        raise ValueError("a table needs a column of genes, then numbers for each cluster, under one row of headings.")
    obs = pd.DataFrame({HEADINGS: table.columns}, index=table.columns)
    return ad.AnnData(table.to_numpy().T.copy(), obs=obs, var=pd.DataFrame(index=table.index))
