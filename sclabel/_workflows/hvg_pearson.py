"""Marking variable genes by their Pearson residuals."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._inputs.expression import open_expression
from sclabel._kernels.pearson import pearson_residuals
from sclabel._labels.columns import obs_groups
from sclabel._results.write import make_writable
from sclabel._util.messages import notify
from sclabel._util.options import check_count, check_range
from sclabel._util.typing import Floats

_BATCH_COLUMNS = ["highly_variable_nbatches", "highly_variable_intersection"]


def run_hvg_pearson(
    adata: AnnData,
    n_top_genes: int,
    *,
    theta: float,
    batch_key: str | None,
    clip: float | None,
    layer: str | None,
    n_jobs: int | None,
) -> None:
    """Rank the genes within each batch, and write scanpy's columns of ``var``."""
    check_count("n_top_genes", n_top_genes)
    check_range("theta", theta, 0, above=True)
    if clip is not None:
        check_range("clip", clip, 0, above=True)
    expression = open_expression(adata, layer, n_jobs, want_counts=True)
    batches = np.zeros(adata.n_obs, dtype=np.int64)
    if batch_key is not None:
        groups = obs_groups(adata, batch_key, "batch_key")
        batches = np.append(np.argsort(np.argsort(groups.names)), -1)[groups.codes]
    counts, genes = expression.columns_of(adata)
    if expression.values.base:
        notify(
            f"Pearson residuals need counts, so they are recovered from the {expression.values} in {expression.name}."
        )
    residuals = pearson_residuals(counts.on("counts" if expression.values.base else "unlogged"), batches, theta, clip)

    n_cells = int((batches >= 0).sum())
    means = residuals.sums.sum(axis=0) / n_cells
    table = _rank(residuals.variances, n_top_genes).assign(
        means=means,
        variances=(residuals.squares.sum(axis=0) - n_cells * means**2) / max(1, n_cells - 1),
        residual_variances=residuals.variances.mean(axis=0),
    )
    make_writable(adata)
    for name in adata.var.columns.intersection(_BATCH_COLUMNS):
        del adata.var[name]
    for name, values in table.drop(columns=_BATCH_COLUMNS if batch_key is None else []).items():
        column = np.full(adata.n_vars, np.nan if values.dtype.kind == "f" else 0, dtype=values.dtype)
        column[genes] = values
        adata.var[name] = column
    adata.uns["hvg"] = {"flavor": "pearson_residuals", "computed_on": expression.name}


def _rank(variances: Floats, n_top_genes: int) -> pd.DataFrame:
    ranks = np.argsort(np.argsort(-variances, axis=1, kind="stable"), axis=1).astype(np.float32)
    selected = (ranks < n_top_genes) & (variances > 0)
    n_batches = selected.sum(axis=0)
    candidates = np.flatnonzero(n_batches)
    medians = np.full(len(n_batches), np.nan, dtype=np.float32)
    medians[candidates] = np.nanmedian(np.where(selected, ranks, np.nan)[:, candidates], axis=0)
    top = candidates[np.lexsort((medians[candidates], -n_batches[candidates]))[:n_top_genes]]
    return pd.DataFrame(
        {
            "highly_variable": np.isin(np.arange(len(medians)), top),
            "highly_variable_rank": medians,
            "highly_variable_nbatches": n_batches,
            "highly_variable_intersection": n_batches == len(variances),
        }
    )
