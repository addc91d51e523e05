"""The marker genes for and against the call on each group of cells."""

import functools
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array

from sclabel._matrix.cells import Cells
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._scorers.best_set import is_detected
from sclabel._scorers.spec import UNMEASURED, GeneSets
from sclabel._util.jit import jit_unordered
from sclabel._util.typing import Floats, Ints, Names

ROLES = ("best", "runner_up")
VERDICTS = ("supporting", "contradicting", "missing", "absent", "unmeasured")
"""Detected positive and negative markers, undetected positive and negative ones, and genes that the matrix lacks."""


def marker_evidence(
    cells: Cells,
    groups: Ints,
    candidates: Ints,
    sets: GeneSets,
    *,
    group_names: Sequence[str],
    types: Sequence[str],
    listed: Names,
) -> pd.DataFrame:
    """Return a row for each group and marker of its candidates, most informative first, in one pass over the cells.

    `cells` has all genes, and `groups` is negative for cells to leave out. `candidates` is groups x 2: the best set
    and the runner-up, either of which may be ``NO_TYPE``. `listed` names the listed genes of `sets`.
    """
    sizes = np.bincount(groups[groups >= 0], minlength=len(candidates))
    of_group, of_role = np.nonzero((candidates != NO_TYPE) & (sizes > 0)[:, None])
    markers = sets.weights[candidates[of_group, of_role]].tocoo()
    group, role, columns = of_group[markers.row], of_role[markers.row], sets.columns[markers.col]
    measured = columns != UNMEASURED
    numbers: Floats = np.full((4, len(group)), np.nan)
    numbers[:, measured] = _measure(cells, groups, sizes, group[measured], columns[measured])
    mean, detection, elsewhere, level = numbers
    level = np.where(np.isin(columns, sets.antibodies), elsewhere, level)  # Antibodies stick to every cell.
    verdict = np.where(measured, 2 * ~is_detected(mean, level) + (markers.data < 0), VERDICTS.index("unmeasured"))
    table = pd.DataFrame(
        {
            "group": _named(group, group_names),
            "role": pd.Categorical.from_codes(role, ROLES),
            "type": _named(candidates[group, role], types),
            "gene": _named(markers.col, listed),
            "verdict": pd.Categorical.from_codes(verdict, VERDICTS),
            "weight": markers.data,
            "mean": mean,
            "detection": detection,
            "mean_elsewhere": elsewhere,
        }
    )
    return table.iloc[np.lexsort((np.nan_to_num(elsewhere) - mean, verdict, role, group))].reset_index(drop=True)


def candidates_by_row(calls: Calls) -> Ints:
    """Return rows x 2: each row's best set and its runner-up."""
    return _with_runner_up(calls.best, calls.scores)


def candidates_by_type(calls: Calls) -> Ints:
    """Return sets x 2: each set that is some rows' best, and the other set with the highest mean score in them."""
    rows = np.flatnonzero(calls.best != NO_TYPE)
    called = np.flatnonzero(np.bincount(calls.best[rows]))
    entries = np.ones(len(rows), calls.scores.dtype), np.searchsorted(called, calls.best[rows])
    members = csc_array((*entries, np.append(0, np.cumsum(calls.best != NO_TYPE))), (len(called), len(calls.best)))
    candidates = np.full((calls.scores.shape[1], 2), NO_TYPE)
    candidates[called] = _with_runner_up(called, members @ calls.scores)
    return candidates


def _with_runner_up(best: Ints, scores: Floats) -> Ints:
    others = np.where(np.isnan(scores), -np.inf, scores)
    others[np.arange(len(best)), best] = -np.inf
    exists = (best != NO_TYPE) & (others.max(axis=1) > -np.inf)
    return np.column_stack([best, np.where(exists, others.argmax(axis=1), NO_TYPE)])


def _measure(cells: Cells, groups: Ints, sizes: Ints, of_group: Ints, genes: Ints) -> tuple[Floats, ...]:
    """Return mean, detection, mean in all other cells and mean over all genes, for pairs that ascend by group."""
    # A table of all groups x genes could be huge, so only these pairs are summed. The last row is for no group.
    starts = np.searchsorted(of_group, np.arange(len(sizes) + 2))
    rows = np.where(groups < 0, len(sizes), groups)
    sums, n_detected, levels, totals = cells.sum(functools.partial(_sums, genes.astype(np.uint32), starts), rows)
    n = sizes[of_group]
    elsewhere = (totals[genes] - sums) / np.where(n < cells.n_cells, cells.n_cells - n, np.nan)
    return sums / n, n_detected / n, elsewhere, levels[of_group] / n


def _sums(genes: Ints, starts: Ints, block: csr_array, groups: Ints) -> tuple[Floats, ...]:
    sums, n_detected, levels, totals = map(np.zeros, (len(genes), len(genes), len(starts) - 1, block.shape[1]))
    rows = block.data, block.indices.view(np.uint32), block.indptr.astype(np.uint64)
    _add_rows(*rows, groups.astype(np.intp), genes, starts.astype(np.uint64), sums, n_detected, levels, totals)
    return sums, n_detected, levels / block.shape[1], totals


@jit_unordered
def _add_rows(
    data: Floats,
    indices: Ints,
    indptr: Ints,
    groups: Ints,
    genes: Ints,
    starts: Ints,
    sums: Floats,
    n_detected: Floats,
    levels: Floats,
    totals: Floats,
) -> None:
    """Add each row to the sums of its group's genes, to its group's level and to the totals of all genes."""
    row_values = np.zeros(len(totals))
    for row in range(len(groups)):
        first, last, level = starts[groups[row]], starts[groups[row] + 1], 0.0
        for pair in range(first, last):
            row_values[genes[pair]] = 0.0
        for at in range(indptr[row], indptr[row + 1]):
            gene, value = indices[at], data[at]
            row_values[gene] = value
            totals[gene] += value
            level += value
        levels[groups[row]] += level
        for pair in range(first, last):
            value = row_values[genes[pair]]
            sums[pair] += value
            n_detected[pair] += value > 0


def _named(codes: Ints, names: Sequence[str] | Names) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, pd.Index(names, dtype=object)).remove_unused_categories()
