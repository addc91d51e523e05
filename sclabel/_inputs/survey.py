"""Which rows of a matrix are cells, and on which genes each was measured.

A sample of rows and the row lengths of a sparse matrix settle both for ordinary data. All rows are read only where
these show empty droplets or unmeasured genes.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from sclabel._inputs import unmeasured
from sclabel._inputs.detections import Detections
from sclabel._inputs.droplets import ENOUGH_GENES, find_droplets
from sclabel._inputs.expression import Expression
from sclabel._inputs.genes import TooFewGenesError
from sclabel._kernels.group_stats import count_detections
from sclabel._matrix.cells import Cells
from sclabel._matrix.storage import evenly_spaced_runs, is_dask, is_in_memory, row_lengths
from sclabel._results.record import GeneRecord, InputRecord
from sclabel._util.messages import notify, warn
from sclabel._util.threads import limit_blas
from sclabel._util.typing import Bools, Floats, Ints

T = TypeVar("T")

_SAMPLE_ROWS = (1024, 4096)
"""A tenth of the rows is sampled, within these bounds."""
_RUN_ROWS = 16
_SHALLOW_RUNS = 8
_FEW_SHALLOW = 0.01
"""So few shallow rows are not worth a pass to find. They go along with the others, and are flagged afterwards."""
_DASK_RUNS = 8
"""Each run of a dask array costs a whole chunk."""


@dataclass(frozen=True)
class Block:
    """Rows that were measured on the same genes: all rows, except in an outer join."""

    expression: Expression
    """Cut to these rows and genes."""
    depths: Ints
    """The genes that each row detects. Where a sample showed hardly any shallow row, its median may stand in."""
    droplets: Bools
    seen: Ints
    """For each stored feature, the number of sampled rows that detect it."""
    n_sampled: int

    @property
    def usual_depth(self) -> float:
        """The number of genes that a typical cell detects."""
        depths = self.depths[~self.droplets & (self.depths > 0)]
        return float(np.median(depths)) if len(depths) else 0.0

    def lacks(self, features: Ints, expected: Floats) -> bool:
        """Whether many of the stored `features`, which other cells detect at these rates, were not measured."""
        return self.n_sampled >= unmeasured.FEWEST_CELLS and unmeasured.lacks_expected(self.seen[features], expected)

    def without_padding(self) -> "Block":
        """Leave out the genes that are zero in every row, and say so."""
        narrowed = replace(self, expression=_on_detected_genes(self.expression))
        n_before, n_after = self.expression.used.sum(), narrowed.expression.used.sum()
        notify(
            f"{n_before - n_after:,} of the {n_before:,} genes of {self.expression.name} are zero in every cell, as in "
            "a panel that was padded with zeros. They count as not measured."
        )
        return narrowed


def survey(expression: Expression, *, split: bool = True) -> list[Block]:
    """Return the blocks of a matrix, largest first. Without `split`, an outer join stays one block."""
    with limit_blas(1):
        sample = _sample(expression)
        searched = _with_shallow_stretches(expression, sample) if split else sample
        absent = unmeasured.find_blocks(searched) if split else []
        parts = _split(expression, searched, absent) if absent else [expression]
        blocks = [_block(expression, sample)] if len(parts) == 1 else [_block(part, _sample(part)) for part in parts]
    if len(blocks) > 1:
        sizes = "; ".join(f"{len(part.rows):,} cells on {part.used.sum():,} genes" for part in parts)
        notify(
            f"{expression.name} joins cells that were measured on different genes ({sizes}). The zeros that fill the "
            "gaps count as not measured."
        )
    elif len(sample.rows) >= unmeasured.FEWEST_CELLS and unmeasured.is_padded(blocks[0].seen[expression.used]):
        blocks = [blocks[0].without_padding()]
    if n_droplets := sum(block.droplets.sum() for block in blocks):
        deepest = max(block.depths[block.droplets].max(initial=0) for block in blocks)
        warn(
            f"{expression.name} looks unfiltered: {n_droplets:,} of its {len(expression.rows):,} rows hold "
            f"no more than ambient RNA, with up to {deepest:,} genes. These empty droplets are left out and not named."
        )
    return blocks


def match_each(blocks: Sequence[Block], match: Callable[[Block], T]) -> list[T]:
    """Match each block's genes. One with too few stays unlabelled, unless that leaves none."""
    matched, refusals = [], []
    for block in blocks:
        try:
            matched.append(match(block))
        except TooFewGenesError as error:
            refusals.append(error)
    if not matched:
        raise refusals[0]
    for refusal in refusals:
        warn(f"{refusal} These cells get no name.")
    return matched


def record_of(expression: Expression, blocks: Sequence[Block], genes: GeneRecord) -> InputRecord:
    """Return what a result records of a matrix and its blocks."""
    return InputRecord(
        matrix=expression.name,
        scale=str(expression.values),
        n_non_rna=expression.n_non_rna,
        n_empty_droplets=int(sum(block.droplets.sum() for block in blocks)),
        block_cells=[len(block.expression.rows) for block in blocks],
        block_genes=[int(block.expression.used.sum()) for block in blocks],
        genes=genes,
    )


def _sample(expression: Expression) -> Detections:
    n_rows = len(expression.rows)
    size = int(np.clip(n_rows // 10, *_SAMPLE_ROWS))
    run_rows = size // _DASK_RUNS if is_dask(expression.matrix) else _RUN_ROWS
    rows = evenly_spaced_runs(n_rows, size // run_rows, run_rows)
    return Detections.of(_features(expression), rows, None if is_in_memory(expression.matrix) else run_rows)


def _with_shallow_stretches(expression: Expression, sample: Detections) -> Detections:
    """Add to the sample from stretches of rows with far fewer genes than usual, as a small block of a panel has."""
    lengths, run_rows = row_lengths(expression.matrix), unmeasured.FEWEST_CELLS
    if lengths is None:
        return sample
    short = lengths[expression.rows] < np.median(lengths[expression.rows]) / 2
    short &= np.convolve(short, np.ones(run_rows))[run_rows // 2 :][: len(short)] >= run_rows // 2
    short[sample.rows] = False
    if not short.any():
        return sample
    more = np.flatnonzero(short)[evenly_spaced_runs(short.sum(), _SHALLOW_RUNS, run_rows)]
    return sample.joined(Detections.of(_features(expression), more, run_rows))


def _features(expression: Expression) -> Cells:
    """Open the used features, each on its own, with zeros where the counts had them."""
    cells = expression.cells(np.arange(len(expression.var)))
    return cells.on("unlogged") if expression.values.kind == "log_l2" else cells


def _block(expression: Expression, sample: Detections) -> Block:
    depths = _depths(expression, sample.rows, sample.depths)
    droplets = find_droplets(depths, lambda chosen: _features(expression).on("unlogged").take(chosen).sparse())
    seen = np.zeros(len(expression.var), np.int64)
    seen[expression.used] = sample.totals
    return Block(expression, depths, droplets, seen, len(sample.rows))


def _depths(expression: Expression, rows: Ints, sampled: Ints) -> Ints:
    if len(rows) == len(expression.rows):
        return sampled
    lengths = row_lengths(expression.matrix)
    if lengths is not None and np.array_equal(lengths[expression.rows[rows]], sampled):
        return lengths[expression.rows]
    if np.mean(sampled < ENOUGH_GENES) < _FEW_SHALLOW:
        return np.full(len(expression.rows), int(np.median(sampled)))
    return _features(expression).detected()[:, 1]


def _split(expression: Expression, sample: Detections, absent: list[Bools]) -> list[Expression]:
    """Give each row to its block. Rows that fit none, or only one of too few rows, form a block together."""
    columns = np.column_stack(absent).astype(np.float32)
    hits = sample.hits(columns)
    shares = hits.sum(axis=0) / (sample.depths @ (hits > 0))
    codes = _features(expression).stack(functools.partial(unmeasured.block_of_rows, columns, shares))
    codes[np.bincount(codes)[codes] < unmeasured.FEWEST_CELLS] = len(absent)
    groups = sorted((np.flatnonzero(codes == code) for code in np.unique(codes)), key=len, reverse=True)
    parts = [
        replace(expression, rows=expression.rows[rows], name=f"a block of {len(rows):,} cells of {expression.name}")
        for rows in groups
    ]
    return [_on_detected_genes(part) for part in parts]


def _on_detected_genes(expression: Expression) -> Expression:
    used = expression.used.copy()
    used[used] = _features(expression).sum(count_detections) > 0
    return replace(expression, used=used) if used.any() else expression
