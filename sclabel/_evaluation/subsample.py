"""The signature-subsampling experiment of Diaz-Mejia et al. 2019: how each method fares as markers are removed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sclabel._evaluation.curves import Areas, pooled_areas, top1_accuracy
from sclabel._scorers.spec import GeneSets, Replicates, ReplicateScorer
from sclabel._util.threads import parallel_map
from sclabel._util.typing import Floats, Ints

METRICS = (*Areas._fields, "accuracy")
_BATCH = 100
"""Replicates scored together: enough to share a method's overhead, and few enough for the progress bar to move."""
_BATCH_VALUES = 2**21
"""Scores, or markers, in all replicates of a batch. It bounds memory when there are many sets."""


class Batch(NamedTuple):
    """Some replicates of one level. Its seeds give every method the same ones, on any thread."""

    percent: int
    size: int
    drawing_seed: int
    scoring_seed: int


def plan_batches(
    sets: GeneSets, n_rows: int, percents: Sequence[int], n_repeats: int, rng: np.random.Generator
) -> list[Batch]:
    """Cut `n_repeats` replicates of each level into batches, level after level."""
    size = int(np.clip(_BATCH_VALUES // max(n_rows * sets.n_sets, sets.weights.nnz), 1, _BATCH))
    return [
        Batch(percent, min(size, n_repeats - first), *rng.integers(2**63, size=2))
        for percent in percents
        for first in range(0, n_repeats, size)
    ]


def draw(sets: GeneSets, percent: int, n_replicates: int, rng: np.random.Generator) -> Replicates:
    """Keep `percent` of each set, rounded down but at least one gene, whether or not the genes were measured.

    A set's negative markers are thinned apart from its positive ones, so that it keeps some of both.
    """
    weights = sets.weights
    groups = 2 * np.repeat(np.arange(sets.n_sets), np.diff(weights.indptr)) + (weights.data < 0)
    sizes = np.bincount(groups)
    place_in_group = np.arange(weights.nnz) - np.repeat(sizes.cumsum() - sizes, sizes)
    stays = place_in_group < np.repeat(np.maximum(1, sizes * percent // 100), sizes)
    shuffled = np.argsort(2 * groups + rng.random((n_replicates, weights.nnz)), axis=1)
    kept = np.zeros(shuffled.shape, dtype=bool)
    np.put_along_axis(kept, shuffled[:, stays], True, axis=1)
    return Replicates(sets, kept)


def measure(
    score: ReplicateScorer, sets: GeneSets, batches: list[Batch], judged: Ints, truth: Ints, n_threads: int, what: str
) -> Floats:
    """Return replicates x ``METRICS``. All rows are scored; the `judged` ones have the true sets `truth`."""

    def run(batch: Batch) -> Floats:
        replicates = draw(sets, batch.percent, batch.size, np.random.default_rng(batch.drawing_seed))
        scores = score(replicates, np.random.default_rng(batch.scoring_seed))[:, judged]
        return np.column_stack([*pooled_areas(scores, truth), top1_accuracy(scores, truth)])

    return np.concatenate(list(parallel_map(run, batches, n_threads, what)))
