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


def run_log_l2(adata: AnnData, *, layer: str | None, key_added: str, n_jobs: int | None) -> None:
    """Compute the dense layer, and store it."""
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
