"""Flagging empty droplets and poor cells. None is dropped."""

import functools

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array

from sclabel._inputs.expression import Expression
from sclabel._inputs.genes import identifiers
from sclabel._inputs.shallow_cells import Screened, unnamed_rows
from sclabel._inputs.survey import survey
from sclabel._util.typing import Bools, Floats, Ints

QUALITY = "sclabel_qc"
"""The column of ``obs`` with each row's flag."""
FLAGS = ("pass", "high_mito", "low_genes", "too_few_genes", "empty")
MADS = 3
"""An outlier is this many scaled median absolute deviations from its sample's median."""
LEAST_MITO = 10
"""No lower percentage of mitochondrial counts is flagged, however clean the other cells are."""
_MAD_TO_DEVIATION = 1.4826
_MITOCHONDRIAL = r"(?i)(?:^|_)mt[-:]"


def flag_cells(adata: AnnData, expression: Expression, samples: Ints) -> Bools:
    """Store the flags and scanpy's three measures in ``obs``, and return the rows that have enough genes to cluster."""
    blocks = survey(expression)
    empty, block_of = np.zeros(adata.n_obs, dtype=bool), np.zeros(adata.n_obs, dtype=np.int64)
    for at, block in enumerate(blocks):
        empty[block.expression.rows], block_of[block.expression.rows] = block.droplets, at
    too_few = unnamed_rows([Screened.of(block, block.expression.cells()) for block in blocks], adata.n_obs)

    cells, names = (
        expression.cells(np.arange(len(expression.var))),
        identifiers(expression.var[expression.used]).values(),
    )
    is_mito = np.any([pd.Series(kind).str.contains(_MITOCHONDRIAL) for kind in names], axis=0)
    n_genes, totals, mito = cells.on("unlogged").stack(functools.partial(_measure, is_mito.astype(np.float64)))
    percent = 100 * mito / np.maximum(totals, 1e-12)

    peers = np.where(too_few, -1, (samples + 1) * len(blocks) + block_of)
    low_genes, high_mito = _is_high(-np.log1p(n_genes), peers), _is_high(percent, peers) & (percent > LEAST_MITO)
    codes = np.select([empty | (n_genes == 0), too_few, high_mito, low_genes], [4, 3, 1, 2], 0)
    adata.obs[QUALITY] = pd.Categorical.from_codes(codes, FLAGS)
    measures: dict[str, Ints | Floats] = {"n_genes_by_counts": n_genes}
    measures |= {"total_counts": totals} if expression.values.kind == "counts" else {}
    measures |= {"pct_counts_mt": percent} if is_mito.any() else {}
    for name, values in measures.items():
        if name not in adata.obs:
            adata.obs[name] = values
    return ~too_few


def _measure(is_mito: Floats, block: csr_array) -> tuple[Ints, Floats, Floats]:
    return np.diff(block.indptr), block.sum(axis=1, dtype=np.float64), block @ is_mito


def _is_high(values: Floats, groups: Ints) -> Bools:
    excess = values - pd.Series(values).groupby(groups).transform("median")
    return (excess > MADS * _MAD_TO_DEVIATION * excess.abs().groupby(groups).transform("median")).to_numpy()
