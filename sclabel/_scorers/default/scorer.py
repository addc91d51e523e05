"""The default marker method: marker weights, profiles and calls put together."""

import functools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sclabel._kernels.group_stats import GroupStats, group_stats
from sclabel._matrix.cells import Cells
from sclabel._matrix.storage import evenly_spaced_runs
from sclabel._results.calls import Calls
from sclabel._scorers.best_set import rows_per_block
from sclabel._scorers.default.enrichment import MarkerWeights, Profiles
from sclabel._scorers.default.parameters import PARAMETERS
from sclabel._scorers.default.pools import MAX_PROFILES, Pools, are_cells
from sclabel._scorers.default.probabilities import SetClassifier
from sclabel._scorers.spec import GeneSets, Scorer, Scores
from sclabel._util.typing import Floats

SAMPLE_RUNS, RUN_ROWS = 1_000, 50
"""The pools of a larger query are learnt from this many evenly spaced runs of cells, so that it is read only once."""
_GLANCE_RUNS = 40
"""So many runs tell a whole transcriptome, whose mean gene is under `_PLAINLY_ORDINARY` of the ordinary level."""
_PLAINLY_ORDINARY = 0.8
_MAX_HELD = 2**23
"""The markers of the sample are read only once if they have no more values than this: 100 MB."""


@dataclass(frozen=True, kw_only=True)
class MarkerDefault(Scorer):
    """The default method of :func:`sclabel.tl.annotate`. It has no options.

    It reads log values per 10,000 and measures how far each set's markers stand above their baseline. The baseline
    comes from the query only as far as the query holds different types, so one lineage, one cluster or one cell keeps
    its label. Negative markers and weights count. The scores are the probabilities that each set is right, and
    what they leave of 1 is the probability that none is. :doc:`/methods/default-markers` says more.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, _, markers = sl.datasets.pbmc()
    >>> b_cells = query[query.obs["louvain"] == "4"].copy()
    >>> sl.tl.annotate(b_cells, markers, groupby="louvain", method=sl.methods.MarkerDefault())
    >>> set(b_cells.obs["annotate"])
    {'B cell'}
    """

    name: ClassVar[str] = "default"
    uses_negative: ClassVar[bool] = True
    uses_antibodies: ClassVar[bool] = True
    adapts: ClassVar[bool] = True
    tie_odds: ClassVar[float | None] = PARAMETERS.tie_odds

    def score(self, rows: Cells, sets: GeneSets, rng: np.random.Generator) -> Scores:
        """Return the probability that each set names each row, with the calls."""
        signed = sets.members(rows.n_genes) - sets.members(rows.n_genes, negative=True)
        if not (signed.data > 0).any():
            return Scores(np.full((rows.n_cells, sets.n_sets), np.nan))
        genes, max_rows = np.unique(signed.indices), rows_per_block(sets)
        is_antibody = np.isin(genes, sets.antibodies)
        weights = MarkerWeights.of(signed[:, genes], (sets.weights > 0).sum(axis=1), is_antibody, PARAMETERS)
        markers, sample = rows.select(genes), _sample(rows, SAMPLE_RUNS)
        query = _overall(sample if rows.n_cells <= MAX_PROFILES else _sample(rows, _GLANCE_RUNS))
        if rows.n_cells > MAX_PROFILES or are_cells(query):
            pooled = sample.select(genes)
            if sample.n_cells * query.detection[0, genes].sum() <= _MAX_HELD:
                pooled = Cells.of(pooled.sparse(), n_threads=rows.n_threads)
            means = _overall(pooled).means[0]
            pools = Pools.of(pooled, means, weights, PARAMETERS.pool_shrinkage, max_rows)
            classifier = SetClassifier.learn(pools.profiles, weights, _mean_gene(sample, query, means), PARAMETERS)
            call_cells = functools.partial(classifier.call_cells, pools)
            calls = Calls(*(pooled if sample is rows else markers).stack(call_cells, max_rows=max_rows))
        else:
            mean_gene = _mean_gene(sample, query, query.means[0, genes])
            classifier = SetClassifier.learn(Profiles.of_rows(markers.dense()), weights, mean_gene, PARAMETERS)
            calls = Calls(*markers.stack(classifier.call_profiles, np.arange(rows.n_cells), max_rows=max_rows))
        return Scores(calls.scores, calls=calls)


def _sample(rows: Cells, n_runs: int) -> Cells:
    return rows.take(evenly_spaced_runs(rows.n_cells, n_runs, RUN_ROWS)) if rows.n_cells > n_runs * RUN_ROWS else rows


def _overall(rows: Cells) -> GroupStats:
    return group_stats(rows, np.zeros(rows.n_cells, dtype=np.intp), 1)


def _mean_gene(sample: Cells, query: GroupStats, marker_means: Floats) -> float:
    """Return the level of the mean gene. Only a panel's matters, and that needs all cells of the `sample`."""
    # Markers that are off may lie far below the other genes, or a panel may hold little else.
    level = min(query.means.mean(), marker_means.mean())
    if level > _PLAINLY_ORDINARY * PARAMETERS.ordinary_level and query.sizes[0] < sample.n_cells:
        return _mean_gene(sample, _overall(sample), marker_means)
    return float(level)
