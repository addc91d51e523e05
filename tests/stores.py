"""The same matrix in every storage that users have."""

import warnings

import anndata as ad
import dask.array as da
import numpy as np
from scipy import sparse
from synthetic import with_matrix
from zarr.storage import MemoryStore


def _write_zarr(adata, store):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*zarr", UserWarning)  # anndata announces changes of its own defaults.
        warnings.filterwarnings("ignore", ".*[Cc]onsolidated metadata")
        adata.write_zarr(store)


def save(adata, path):
    _write_zarr(adata, path) if path.suffix == ".zarr" else adata.write_h5ad(path)
    return path


def load(path):
    return ad.read_zarr(path) if path.suffix == ".zarr" else ad.read_h5ad(path)


def round_trip(adata, path):
    """Write and read in the format of `path`. Zarr's hundreds of small files stay in memory, which halves the time."""
    if path.suffix != ".zarr":
        return load(save(adata, path))
    _write_zarr(adata, store := MemoryStore())
    return ad.read_zarr(store)


def _unsorted_64_bit(adata, _):
    """Reversed within rows, with an explicit zero and an entry that is split in two."""
    rows = [(row.indices[::-1], row.data[::-1]) for row in adata.X]
    rows = [([*i, i[0], np.setdiff1d(range(adata.n_vars), i)[0]], [d[0] - 1, *d[1:], 1, 0]) for i, d in rows]
    indices, data = map(np.concatenate, zip(*rows, strict=True))
    matrix = sparse.csr_array((data, indices, np.cumsum([0, *(len(i) for i, _ in rows)])), shape=adata.shape)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return with_matrix(adata, matrix)


def _saved_once(adata, path):
    """A folder belongs to one data set, so a file that is there already holds `adata`."""
    return path if path.exists() else save(adata, path)


def _backed(adata, folder, matrix):
    return ad.read_h5ad(_saved_once(with_matrix(adata, matrix), folder / "backed.h5ad"), backed="r")


STORES = {
    "dense-int": lambda adata, _: with_matrix(adata, np.asfortranarray(adata.X.toarray().astype(np.uint16))),
    "csc-float64": lambda adata, _: with_matrix(adata, sparse.csc_array(adata.X, dtype=np.float64)),
    "unsorted-64-bit": _unsorted_64_bit,
    "backed": lambda adata, folder: _backed(adata, folder, adata.X),
    "backed-dense": lambda adata, folder: _backed(adata, folder, adata.X.toarray()),
    "backed-csc": lambda adata, folder: _backed(adata, folder, adata.X.tocsc()),
    "lazy-zarr": lambda adata, folder: ad.experimental.read_lazy(_saved_once(adata, folder / "lazy.zarr")),
    "dask-dense": lambda adata, _: with_matrix(adata, da.from_array(adata.X.toarray(), chunks=(25, 150))),
}
