"""The default marker method: profiles, contrast and verdict put together."""

import functools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from sclabel._kernels.group_stats import group_stats
from sclabel._matrix.cells import Cells
from sclabel._results.calls import Calls
from sclabel._scorers.best_set import rows_per_block
from sclabel._scorers.default.contrast import Contrast, Profiles, loadings_of
from sclabel._scorers.default.pools import Pools, are_cells
from sclabel._scorers.default.verdict import Judge, Verdict
from sclabel._scorers.spec import GeneSets, Scorer, Scores
from sclabel._util.typing import Floats

POOLED_SHARE = 0.5
"""The share of a cell's strength that comes from the pools that it resembles. More would erase rare types."""


@dataclass(frozen=True, kw_only=True)
class MarkerDefault(Scorer):
    """The default method of :func:`sclabel.tl.annotate`. It has no options.

    It reads log values per 10,000 and measures how far each set's markers stand above their baseline. The baseline
    comes from the query only as far as the query holds different types, so one lineage, one cluster or one cell keeps
    its label. Negative markers and weights count. The scores are the chances that each set is right, and what they
    leave of 1 is the chance that none is. :doc:`/methods/default-markers` has the formulas and the measured accuracy.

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
    adapts: ClassVar[bool] = True

    def score(self, rows: Cells, sets: GeneSets, rng: np.random.Generator) -> Scores:
        """Return the chance that each set names each row, with the calls."""
        positive, negative = sets.members(rows.n_genes), sets.members(rows.n_genes, negative=True)
        if not positive.nnz:
            return Scores(np.full((rows.n_cells, sets.n_sets), np.nan))
        genes = np.union1d(positive.indices, negative.indices)
        members, markers = positive[:, genes], rows.select(genes)
        loadings = loadings_of(members, negative[:, genes])
        query, max_rows = group_stats(rows, np.zeros(rows.n_cells, dtype=np.intp), 1), rows_per_block(sets)
        means, pools = query.means[0, genes], None
        if are_cells(query):
            markers = markers.copy_if_small()
            pools = Pools.of(markers, means, query.variances[0, genes], loadings, max_rows)
            profiles = pools.profiles
        else:
            values = markers.dense()
            profiles = Profiles(values, values.min(axis=0), np.ones(len(values), dtype=int))

        # Markers that are off may lie far below the other genes, or a panel may hold little else.
        contrast = Contrast.learn(profiles, loadings, min(query.means.mean(), means.mean()))
        strength = contrast.strength(profiles.means)
        judge = Judge(members, strength.max(axis=0).clip(min=0), contrast.diversity)
        if pools is None:
            calls = Calls(*markers.stack(judge.decide, strength, max_rows=max_rows))
        else:
            decide = functools.partial(_decide_cells, pools, contrast, strength, judge)
            calls = Calls(*markers.stack(decide, max_rows=max_rows))
        return Scores(calls.scores, calls=calls)


def _decide_cells(pools: Pools, contrast: Contrast, of_pools: Floats, judge: Judge, block: csr_array) -> Verdict:
    pooled = pools.membership(block) @ of_pools
    return judge.decide(block, (1 - POOLED_SHARE) * contrast.strength(block) + POOLED_SHARE * pooled)
