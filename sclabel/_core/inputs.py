"""Choosing the matrix of an AnnData, and opening it as `Cells`."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sclabel._core import tasks
from sclabel._core.calls import Bools, Ints
from sclabel._core.cells import Cells
from sclabel._core.columns import check_anndata, in_memory
from sclabel._core.convert import DROPPED, Converter
from sclabel._core.messages import logger, notify, some, suggest, warn
from sclabel._core.scale import Values, recognise
from sclabel._core.source import Source
from sclabel._core.storage import Matrix, by_rows, is_dask, read_rows, spread_rows
from sclabel._core.threads import count_threads

_SAMPLE_RUNS, _RUN_ROWS = 6, 16
"""The scale is judged on a few runs of rows, spread over the matrix because it may join several samples."""
_FEATURE_COLUMNS = ("feature_types", "feature_type", "modality")
_NOT_RNA = (
    "antibod|antigen|crispr|guide|multiplex|hashtag|hashing|custom|peak|chromatin|protein exp"
    "|^(?:adt|hto|atac|prot|protein)$"
)
"""Feature kinds as 10x Genomics and muon name them. The same columns may hold biotypes, which are all RNA."""


@dataclass(frozen=True)
class Expression:
    """One matrix of an AnnData, and what was seen in it."""

    matrix: Matrix
    name: str
    var: pd.DataFrame
    used: Bools
    """The features to read: RNA, and measured."""
    rows: Ints
    n_non_rna: int
    values: Values
    row_values: float
    n_threads: int

    def cells(self, names: Any = None, *, sort: bool = False) -> Cells:
        """Open the used features as given, under their `names` (by default ``var_names``). Repeats are summed."""
        names = np.asarray(self.var.index if names is None else names, dtype=object)
        columns = np.full(len(names), DROPPED, dtype=np.int32)
        columns[self.used], genes = pd.factorize(names[self.used], sort=sort)
        converter = Converter(self.values, columns, len(genes), self.used, self.used)
        detected = np.full((self.matrix.shape[0], 2), -1, dtype=np.int32)
        source = Source(self.matrix, self.name, self.rows, converter, self.row_values, detected)
        return Cells((source,), genes, self.n_threads)

    def columns_of(self, adata: AnnData) -> tuple[Cells, Ints]:
        """Open the genes of ``adata.var`` as given, each on its own. Also return their positions in it."""
        cells = self.cells(np.arange(len(self.var)))
        if self.var.index.equals(adata.var_names):
            return cells, np.flatnonzero(self.used)
        if self.var.index.has_duplicates or not adata.var_names.isin(self.var.index).all():
            raise ValueError(f"{self.name} does not have each gene of adata once. Use adata.raw.to_adata() instead.")
        columns = self.var.index[self.used].get_indexer(adata.var_names)
        genes = np.flatnonzero(columns >= 0)
        return cells.select(columns[genes]), genes

    @property
    def precision(self) -> type[np.floating[Any]]:
        """The smaller float type that holds the stored values exactly."""
        return np.float32 if np.can_cast(self.matrix.dtype, np.float32) else np.float64


def open_expression(
    adata: AnnData,
    layer: str | None,
    n_jobs: int | None,
    owner: str = "adata",
    *,
    as_given: bool = False,
    want_counts: bool = False,
) -> Expression:
    """Choose the matrix by the one rule: `layer` if given; else ``X``; else, if that is scaled, a layer or ``.raw``.

    With `as_given`, scaled values will do as a last resort. With `want_counts`, counts go before other usable values.
    """
    check_anndata(adata, owner)
    slots, n_threads = _slots(adata), count_threads(n_jobs)
    if layer is not None and layer not in slots:
        raise KeyError(f"layer={layer!r} is not a matrix of {owner}. {suggest(layer, slots)}")
    if not slots:
        raise ValueError(f"{owner} holds no expression: X is None, and there is no layer and no .raw.")
    opened = (_open(adata, slot, slots[slot](), owner, n_threads) for slot in (slots if layer is None else [layer]))
    chosen = first = next(opened)
    if not first.values.usable or "X" not in slots or (want_counts and first.values.kind != "counts"):
        chosen = max([first, *opened], key=functools.partial(_merit, want_counts=want_counts))
    if not chosen.values.usable:
        chosen = first
        _check_scaled(first, as_given=as_given, explicit=layer is not None)
    if chosen is not first or (layer is None and "X" not in slots):
        reason = f"{first.name} holds {first.values}" if "X" in slots else f"{owner}.X is None"
        notify(f"{reason}, so sclabel uses the {chosen.values} in {chosen.name}. layer= chooses another matrix.")
    logger.info("%s holds %s.", chosen.name, chosen.values)
    if not chosen.used.all():
        notify(f"Left out {(~chosen.used).sum():,} features that are not RNA: {some(chosen.var.index[~chosen.used])}.")
    return chosen


def _slots(adata: AnnData) -> dict[str, Callable[[], Matrix]]:
    """Return the names that `layer` may take, each with the way to its matrix, which in a view is a copy."""
    slots: dict[str, Callable[[], Matrix]] = {}
    with contextlib.suppress(KeyError):  # A backed file without X.
        if (matrix := adata.X) is not None:
            slots["X"] = lambda: matrix
    if adata.raw is not None:
        slots["raw"] = lambda: adata.raw.X
    return slots | {name: functools.partial(adata.layers.get, name) for name in adata.layers if name is not None}


def _open(adata: AnnData, slot: str, matrix: Matrix, owner: str, n_threads: int) -> Expression:
    if slot in adata.layers:
        return _inspect(matrix, adata.var, f"{owner}.layers[{slot!r}]", adata.uns, n_threads)
    if slot == "raw":
        return _inspect(matrix, adata.raw.var, f"{owner}.raw.X", adata.uns, n_threads)
    return _inspect(matrix, adata.var, f"{owner}.X", adata.uns, n_threads)


def _inspect(matrix: Matrix, var: Any, name: str, uns: Any, n_threads: int) -> Expression:
    var = in_memory(var)
    if np.dtype(matrix.dtype).kind not in "biuf":
        raise TypeError(f"{name} has the type {matrix.dtype}. Convert it to numbers, as with .astype('float32').")
    rna = np.ones(len(var), dtype=bool)
    for column in var.columns.intersection(_FEATURE_COLUMNS):
        kinds = var[column].astype("category")
        others = kinds.cat.categories[kinds.cat.categories.astype(str).str.contains(_NOT_RNA, case=False)]
        rna &= ~kinds.isin(others).to_numpy()
    if not rna.any():
        raise ValueError(f"{name} has no genes among its {len(var):,} features. sclabel needs RNA expression.")
    noted = uns.get("log1p")
    base = noted.get("base") if isinstance(noted, dict) else None
    judge = functools.partial(_judge, rna=rna, declared_base=base and float(base), was_scaled="std" in var.columns)
    matrix = by_rows(matrix, n_threads)
    rows = spread_rows(matrix.shape[0], _SAMPLE_RUNS, _RUN_ROWS)
    if is_dask(matrix):
        [(values, row_values)] = tasks.compute(tasks.run_tasks(judge, matrix, rows, (), min_rows=len(rows)))
    else:
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        values, row_values = judge([(matrix, run, ()) for run in runs])
    return Expression(
        matrix, name, var, rna, np.arange(matrix.shape[0]), int((~rna).sum()), values, row_values, n_threads
    )


def _judge(
    pieces: list[tasks.Piece], *, rna: Bools, declared_base: float | None, was_scaled: bool
) -> tuple[Values, float]:
    """Return what the sample rows hold, and their mean number of values."""
    runs = [
        sparse.csr_array(tuple(read_rows(matrix, rows, np.float64)), shape=(len(rows), len(rna)), copy=True)
        for matrix, rows, _ in pieces
    ]
    sample = sparse.csr_array(sparse.vstack(runs, format="csr"))
    row_values = max(1.0, sample.nnz / sample.shape[0])
    sample.data[~(np.isfinite(sample.data) & rna[sample.indices])] = 0  # The first full pass refuses NaN, with a count.
    sample.eliminate_zeros()
    values = recognise(sample, declared_base=declared_base, was_scaled=was_scaled)
    # Features that are left out may have been part of each cell's total.
    return values if rna.all() else replace(values, factor=None), row_values


def _merit(expression: Expression, *, want_counts: bool) -> tuple[int, ...]:
    """Order fall-back matrices: usable, not a part such as unspliced counts, more genes, counts, log values."""
    kind = expression.values.kind
    usable = expression.values.usable and kind != "log_l2"
    whole = not any(part in expression.name.lower() for part in ("spliced", "ambiguous", "ambient", "velocity"))
    if want_counts:
        return usable, whole, kind == "counts"
    return usable, whole, len(expression.var), kind == "counts", kind == "log"


def _check_scaled(expression: Expression, *, as_given: bool, explicit: bool) -> None:
    seen = f"{expression.name} holds {expression.values}"
    if expression.values.kind == "scaled":
        seen += " (negative values or unit variance, as after sc.pp.scale or batch correction)"
    if not explicit:
        seen += ", and no layer or .raw holds counts or log values"
    if not as_given:
        remedy = "Keep the counts before scaling, with adata.layers['counts'] = adata.X.copy(), or pass layer=."
        raise ValueError(f"{seen}. {remedy}")
    if not explicit:
        warn(f"{seen}. They are used as given, so absent genes cannot be told from low ones. layer='X' confirms this.")
