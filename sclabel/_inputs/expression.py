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

from sclabel._inputs.scale import MIN_ROW_VALUES, detect_scale
from sclabel._labels.columns import check_anndata, in_memory
from sclabel._matrix import tasks
from sclabel._matrix.cells import Cells, name_order
from sclabel._matrix.convert import DROPPED, Converter
from sclabel._matrix.scale import Values
from sclabel._matrix.source import Source
from sclabel._matrix.storage import Matrix, by_rows, evenly_spaced_runs, is_dask, read_rows, row_lengths
from sclabel._util.messages import logger, notify, quoted, suggest, warn
from sclabel._util.threads import count_threads
from sclabel._util.typing import Bools, Ints

_SAMPLE_RUNS, _RUN_ROWS = 6, 16
"""The scale is judged on a few runs of rows, spread over the matrix because it may join several samples."""
_FILTERED = "feature_is_filtered"
"""CELLxGENE's mark for genes that were set to zero in ``X``."""
_FEATURE_COLUMNS = ("feature_types", "feature_type", "modality")
_NOT_RNA = (
    "antibod|antigen|crispr|guide|multiplex|hashtag|hashing|custom|peak|chromatin|protein exp"
    "|^(?:adt|hto|atac|prot|protein)$"
)
"""Feature kinds as 10x Genomics and muon name them. The same columns may hold biotypes, which are all RNA."""
_ANTIBODY = "antibod|protein exp|^(?:adt|prot|protein)$"


@dataclass(frozen=True)
class Expression:
    """One matrix of an AnnData, and what was seen in it."""

    matrix: Matrix
    name: str
    var: pd.DataFrame
    rna: Bools
    used: Bools
    """The features to read: RNA, and measured."""
    rows: Ints
    values: Values
    row_values: float
    n_threads: int

    def cells(self, names: Any = None, *, sort: bool = False, antibodies: Ints | None = None) -> Cells:
        """Open the used features as given, under their `names` (by default ``var_names``). Repeats are summed.

        The distinct features `antibodies` become the last columns, and are no part of a cell's total.
        """
        names = np.asarray(self.var.index if names is None else names, dtype=object)
        columns = np.full(len(names), DROPPED, dtype=np.int32)
        codes, genes = pd.factorize(names[self.used])
        if sort:
            order = name_order(genes)
            codes, genes = np.argsort(order)[codes], genes[order]
        columns[self.used] = codes
        if antibodies is not None and len(antibodies):
            columns[antibodies] = len(genes) + np.arange(len(antibodies))
            genes = np.append(genes, [f"{name} (antibody)" for name in self.var.index[antibodies]])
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
    def is_antibody(self) -> Bools:
        """Which features are antibodies."""
        return ~self.rna & _of_kind(self.var, _ANTIBODY)

    @property
    def n_non_rna(self) -> int:
        """The number of antibodies, guides, peaks and the like."""
        return int((~self.rna).sum())

    @property
    def n_filtered(self) -> int:
        """The number of genes that count as not measured."""
        return int((self.rna & ~self.used).sum())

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
    rows: Ints | None = None,
) -> Expression:
    """Choose the matrix by the one rule: `layer` if given; else ``X``; else a layer or ``.raw``.

    ``X`` gives way if it is scaled, or to a matrix with all its genes whose scale is certain where its own is not, or
    that still has the genes which CELLxGENE set to zero in it.

    With `as_given`, scaled values will do as a last resort. With `want_counts`, counts go before other usable values.
    With `rows`, only those are read; the matrix is still chosen and judged as a whole.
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
        chosen = max([first, *opened], key=functools.partial(_preference, want_counts=want_counts))
    elif first.n_filtered or not (first.values.certain or as_given):
        rivals = (other for other in opened if _is_better(other, first))
        chosen = max(rivals, key=functools.partial(_preference, want_counts=want_counts), default=first)
    if not chosen.values.usable:
        chosen = first
        _check_scaled(first, as_given=as_given, explicit=layer is not None)
    if chosen is not first or (layer is None and "X" not in slots):
        reason = _shortcoming(first) if "X" in slots else f"{owner}.X is None"
        notify(f"{reason}, so sclabel uses the {chosen.values} in {chosen.name}. layer= chooses another matrix.")
    logger.info("%s holds %s.", chosen.name, chosen.values)
    if chosen.n_non_rna:
        notify(f"Left out {chosen.n_non_rna:,} features that are not RNA: {quoted(chosen.var.index[~chosen.rna])}.")
    if chosen.n_filtered:
        notify(f"{_shortcoming(chosen)}. They count as not measured.")
    return chosen if rows is None else replace(chosen, rows=rows)


def _is_better(other: Expression, first: Expression) -> bool:
    is_fit = other.values.certain and all(_preference(other, want_counts=False)[:2])
    return is_fit and other.used.sum() >= first.used.sum() + first.values.certain


def _shortcoming(expression: Expression) -> str:
    if expression.n_filtered and expression.values.usable:
        return f"{expression.name} has zeros in place of the {expression.n_filtered:,} genes in var[{_FILTERED!r}]"
    return f"{expression.name} {'holds' if expression.values.certain else 'only seems to hold'} {expression.values}"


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


def _of_kind(var: pd.DataFrame, pattern: str) -> Bools:
    found = np.zeros(len(var), dtype=bool)
    for column in var.columns.intersection(_FEATURE_COLUMNS):
        kinds = var[column].astype("category")
        matching = kinds.cat.categories[kinds.cat.categories.astype(str).str.contains(pattern, case=False)]
        found |= kinds.isin(matching).to_numpy()
    return found


def _inspect(matrix: Matrix, var: Any, name: str, uns: Any, n_threads: int) -> Expression:
    var = in_memory(var)
    if np.dtype(matrix.dtype).kind not in "biuf":
        raise TypeError(f"{name} has the type {matrix.dtype}. Convert it to numbers, as with .astype('float32').")
    rna = ~_of_kind(var, _NOT_RNA)
    if not rna.any():
        raise ValueError(f"{name} has no genes among its {len(var):,} features. sclabel needs RNA expression.")
    noted = uns.get("log1p")
    base = float(noted.get("base") or np.e) if isinstance(noted, dict) else None
    filtered = var[_FILTERED].isin([True]).to_numpy() if _FILTERED in var else ~rna
    describe = functools.partial(
        _describe_sample, rna=rna, filtered=filtered, declared_base=base, was_scaled="std" in var.columns
    )
    matrix = by_rows(matrix, n_threads)
    rows = _sample_rows(matrix)
    if is_dask(matrix):
        [(values, row_values, has_filtered)] = tasks.compute(
            tasks.run_tasks(describe, matrix, rows, (), min_rows=len(rows))
        )
    else:
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        values, row_values, has_filtered = describe([(matrix, run, ()) for run in runs])
    # The column describes X, but a layer may be a copy of X and .raw may have inherited the column.
    used = rna if has_filtered or not (rna & ~filtered).any() else rna & ~filtered
    return Expression(matrix, name, var, rna, used, np.arange(matrix.shape[0]), values, row_values, n_threads)


def _sample_rows(matrix: Matrix) -> Ints:
    """Choose rows to judge the scale by. The nearly empty ones, which an unfiltered matrix is full of, say nothing."""
    lengths = row_lengths(matrix)
    if lengths is None or np.median(lengths) >= MIN_ROW_VALUES or lengths.max() < MIN_ROW_VALUES:
        return evenly_spaced_runs(matrix.shape[0], _SAMPLE_RUNS, _RUN_ROWS)
    rows = np.flatnonzero(lengths >= MIN_ROW_VALUES)
    return rows[evenly_spaced_runs(len(rows), _SAMPLE_RUNS, _RUN_ROWS)]


def _describe_sample(
    pieces: list[tasks.Piece], *, rna: Bools, filtered: Bools, declared_base: float | None, was_scaled: bool
) -> tuple[Values, float, bool]:
    """Return what the sample rows hold, their mean number of values, and whether they detect a `filtered` gene."""
    runs = [
        sparse.csr_array(tuple(read_rows(matrix, rows, np.float64)), shape=(len(rows), len(rna)))
        for matrix, rows, _ in pieces
    ]
    sample = sparse.csr_array(sparse.vstack(runs, format="csr"), copy=len(runs) == 1)
    row_values = max(1.0, sample.nnz / sample.shape[0])
    if not rna.all():
        sample.data[~rna[sample.indices]] = 0
    sample.data[~np.isfinite(sample.data)] = 0  # The first full pass refuses NaN, with a count.
    if not sample.data.all():
        sample.eliminate_zeros()
    values = detect_scale(sample, declared_base=declared_base, was_scaled=was_scaled)
    # Features that are left out may have been part of each cell's total.
    values = values if rna.all() else replace(values, factor=None)
    return values, row_values, bool(filtered.any() and filtered[sample.indices].any())


def _preference(expression: Expression, *, want_counts: bool) -> tuple[int, ...]:
    """Order matrices: usable, not a part such as unspliced counts, certain, more genes, counts, log values."""
    kind = expression.values.kind
    usable = expression.values.usable and kind != "log_l2"
    whole = not any(part in expression.name.lower() for part in ("spliced", "ambiguous", "ambient", "velocity"))
    if want_counts:
        return usable, whole, kind == "counts"
    return usable, whole, expression.values.certain, int(expression.used.sum()), kind == "counts", kind == "log"


def _check_scaled(expression: Expression, *, as_given: bool, explicit: bool) -> None:
    seen = f"{expression.name} holds {expression.values}"
    if expression.values.kind == "scaled":
        seen += " (negative values or unit variance, as after sc.pp.scale or batch correction)"
    elif expression.values.kind == "unclear":
        seen += " (not whole counts, not normalised and not their logarithms; perhaps square roots or corrected counts)"
    if not explicit:
        seen += ", and no layer or .raw holds counts or log values"
    if not as_given:
        remedy = "Keep the counts before scaling, with adata.layers['counts'] = adata.X.copy(), or pass layer=."
        if expression.values.kind == "unclear":
            remedy = "Pass the counts with layer=. If these are counts, run sc.pp.normalize_total first."
        raise ValueError(f"{seen}. {remedy}")
    if not explicit:
        warn(f"{seen}. They are used as given, so absent genes cannot be told from low ones. layer='X' confirms this.")
