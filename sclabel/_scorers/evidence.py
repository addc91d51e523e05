"""The marker genes for and against the call on each group of cells."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sclabel._matrix.cells import Cells
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._scorers.best_set import is_detected, mean_over_genes
from sclabel._scorers.lookup import values_at
from sclabel._scorers.spec import UNMEASURED, GeneSets
from sclabel._util.typing import Floats, Ints, Names

ROLES = ("best", "runner_up")
VERDICTS = ("supporting", "contradicting", "missing", "absent", "unmeasured")
"""Detected positive and negative markers, undetected positive and negative ones, and genes that the matrix lacks."""
_VALUES_PER_BLOCK = 2**22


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
    called, places = np.unique(calls.best[rows], return_inverse=True)
    members = csr_array((np.ones(len(rows), calls.scores.dtype), (places, rows)), shape=(len(called), len(calls.best)))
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
    pairs = csr_array((np.arange(len(genes)), genes, starts), shape=(len(sizes) + 1, cells.n_genes))
    max_rows = max(1, _VALUES_PER_BLOCK // max(1, np.diff(starts).max()))
    rows = np.where(groups < 0, len(sizes), groups)
    sums, n_detected, levels, totals = cells.sum(functools.partial(_sums, pairs), rows, max_rows=max_rows)
    n = sizes[of_group]
    elsewhere = (totals[genes] - sums) / np.where(n < cells.n_cells, cells.n_cells - n, np.nan)
    return sums / n, n_detected / n, elsewhere, levels[of_group] / n


def _sums(pairs: csr_array, block: csr_array, groups: Ints) -> tuple[NDArray[Any], ...]:
    wanted = pairs[groups]
    values = values_at(block, wanted)
    return (
        np.bincount(wanted.data, values, pairs.nnz),
        np.bincount(wanted.data, values > 0, pairs.nnz),
        np.bincount(groups, mean_over_genes(block), pairs.shape[0]),
        block.sum(axis=0),
    )


def _named(codes: Ints, names: Sequence[str] | Names) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, pd.Index(names, dtype=object)).remove_unused_categories()
