"""The normalisation that Mölbert & Haghverdi 2023 describe."""

import functools

import numpy as np
from anndata import AnnData
from scipy.sparse import csr_array

from sclabel._inputs.expression import open_expression
from sclabel._matrix.scale import PSEUDOCOUNT
from sclabel._results.keys import check_name
from sclabel._results.write import make_writable
from sclabel._util.limits import require_memory
from sclabel._util.typing import Floats, Ints


def log_l2(adata: AnnData, *, layer: str | None = None, key_added: str = "log_l2", n_jobs: int | None = None) -> None:
    """Store log(x + 0.001), scaled to unit length in each cell, in ``layers[key_added]``.

    The layer is dense float32, since zeros become negative. This is the wording of Mölbert & Haghverdi 2023; their
    scripts divide by the signed sum instead, which reverses the order of expression. :func:`sclabel.tl.transfer` takes
    it as ``layer="log_l2"`` when both sides have it, with each cell's zeros moved back to zero, but needs no such step.

    Parameters
    ----------
    adata
        Counts. Linear values are taken as they are, and log values are un-logged first.
    layer
        The layer to read, or ``"raw"``. By default the first matrix that holds counts.
    key_added
        The layer to write. One that holds other values is not overwritten.
    n_jobs
        The number of threads. By default all usable cores.

    Examples
    --------
    >>> import sclabel as sl
    >>> query = sl.datasets.pbmc().query
    >>> sl.pp.log_l2(query)
    >>> round(float((query.layers["log_l2"][0] ** 2).sum()), 4)
    1.0
    """
    expression = open_expression(adata, layer, n_jobs, want_counts=True)
    check_name(adata, key_added)
    if key_added in adata.layers and open_expression(adata, key_added, n_jobs, as_given=True).values.kind != "log_l2":
        raise ValueError(
            f"adata.layers[{key_added!r}] holds other values. Choose another key_added, or delete it first."
        )
    what = f"A dense layer of {adata.n_obs:,} cells x {adata.n_vars:,} genes"
    require_memory(4.0 * adata.n_obs * adata.n_vars, what, "Keep fewer genes first, as with sl.pp.hvg_pearson.")
    cells, genes = expression.columns_of(adata)
    values = cells.on("unlogged").stack(functools.partial(_log_l2, genes, adata.n_vars), max_rows=256)
    make_writable(adata)
    adata.layers[key_added] = values


def _log_l2(genes: Ints, n_vars: int, block: csr_array) -> Floats:
    logs = np.full((block.shape[0], n_vars), np.log(PSEUDOCOUNT), dtype=np.float32)
    entries = block.tocoo()
    logs[entries.row, genes[entries.col]] = np.log(entries.data + PSEUDOCOUNT)
    logs /= np.sqrt(np.einsum("ij,ij->i", logs, logs, dtype=np.float64))[:, None]
    return logs
