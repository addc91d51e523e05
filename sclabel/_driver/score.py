"""From AnnData through a marker method to the result."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._core.calls import Calls
from sclabel._core.cells import Cells
from sclabel._core.columns import Groups, obs_groups
from sclabel._core.genes import Orthologs
from sclabel._core.inputs import open_expression
from sclabel._core.keys import check_key
from sclabel._core.limits import require_memory
from sclabel._core.messages import notify, some
from sclabel._core.results import Result, write_result
from sclabel._core.scale import Values
from sclabel._core.threads import limit_blas
from sclabel._driver.classify import Seed, draw_seed
from sclabel._driver.depth import shallow_among, without_empty
from sclabel._driver.sets import MatchedSets, match_sets
from sclabel._kernels.group_stats import group_means
from sclabel._markers.convert import as_markers
from sclabel._scorers.calling import call
from sclabel._scorers.evidence import candidates_by_row, candidates_by_type, marker_evidence
from sclabel._scorers.spec import Scorer


@dataclass(frozen=True)
class Scoring:
    """What a scorer is run on."""

    matched: MatchedSets
    groups: Groups | None
    rows: Cells
    """The cells or, with `groups`, the cluster means."""


def prepare_rows(
    adata: AnnData,
    markers: Any,
    *,
    groupby: str | None,
    layer: str | None,
    orthologs: Orthologs,
    n_jobs: int | None,
    rescale: bool,
    sort: bool = True,
) -> Scoring:
    """Check the input and average the clusters.

    With `rescale` the rows are counts per 10,000, which ``rows.on(scale)`` converts; otherwise the values as given.
    """
    expression = open_expression(adata, layer, n_jobs, as_given=not rescale)
    groups = None if groupby is None else obs_groups(adata, groupby, "groupby")
    matched = match_sets(expression, as_markers(markers), orthologs=orthologs, sort=sort)
    rows = matched.cells.on("linear") if rescale else matched.cells
    if groups is not None:
        means = group_means(rows, groups.codes, len(groups.names))
        if rescale:  # The last bits depend on how the cells were stored and cut, and must not break ties.
            means[:] = means.astype(np.float32)
        # Means of values per 10,000 are not normalised again, which would inflate a matrix that was cut to some genes.
        values = Values("linear", factor=1.0) if rescale else expression.values
        rows = Cells.of(means, values, n_threads=rows.n_threads, genes=rows.genes)
    return Scoring(matched, groups, rows)


def check_rows(scorer: Scorer, n_rows: int) -> None:
    """Refuse a number of rows for which the scorer is not defined."""
    if scorer.relative and n_rows < 2:
        raise ValueError(
            f"{scorer.name} compares cells or clusters with each other, and there is only one. Use more, or a method "
            "that judges each alone, such as the default of sl.tl.annotate or 'ucell'."
        )
    if scorer.max_rows is not None and n_rows > scorer.max_rows:
        raise ValueError(
            f"{scorer.name} is defined for clusters, at most {scorer.max_rows:,}, and there are {n_rows:,} rows. Pass "
            "groupby=, or use a method that scores cells, such as the default of sl.tl.annotate or 'ucell'."
        )


def score(
    adata: AnnData,
    markers: Any,
    scorer: Scorer,
    groupby: str | None,
    layer: str | None,
    orthologs: Orthologs,
    key: str,
    n_jobs: int | None,
    *,
    rng: Seed = 0,
    rescale: bool = False,
) -> None:
    """Score, call and store. With `rescale`, values are first brought to the scale that the scorer declares."""
    check_key(adata, key)
    sort = rescale or not scorer.ties_follow_gene_order
    scoring = prepare_rows(
        adata, markers, groupby=groupby, layer=layer, orthologs=orthologs, n_jobs=n_jobs, rescale=rescale, sort=sort
    )
    matched, seed = scoring.matched, draw_seed(rng)
    rows = scoring.rows.on(scorer.scale) if rescale else scoring.rows
    check_rows(scorer, rows.n_cells)
    weights = matched.sets.weights
    if not scorer.uses_negative and len(unused := np.unique(weights.indices[weights.data < 0])):
        notify(f"{scorer.name} does not use negative markers: {some(matched.listed[unused])}. The default does.")
    what = f"Scoring {rows.n_cells:,} rows for {len(matched.types):,} sets"
    require_memory(16.0 * rows.n_cells * len(matched.types), what, "Pass groupby=, or use fewer sets.")
    with limit_blas(rows.n_threads):
        calls = without_empty(call(scorer, rows, matched.sets, np.random.default_rng(seed)), rows.detected())

    too_few = shallow_among(matched.cells)
    params = scorer.as_dict() | {"layer": layer, "rescaled": rescale, "rng": seed}
    info = matched.info | {"method": scorer.name, "params": params, "adapts": scorer.relative or scorer.adapts}
    info["evidence"] = _evidence(scoring, matched.cells.on("log") if rescale else matched.cells, calls)
    if groupby is not None:
        info["groupby"] = groupby
    write_result(adata, key, Result(calls, matched.types, info, scoring.groups, too_few))


def _evidence(scoring: Scoring, cells: Cells, calls: Calls) -> pd.DataFrame:
    """Return the genes for and against the call on each cluster or, without clusters, on the rows of each type."""
    matched, groups = scoring.matched, scoring.groups
    if groups is None:
        codes, names, candidates = calls.best, matched.types, candidates_by_type(calls)
    else:
        codes, names, candidates = groups.codes, list(groups.names), candidates_by_row(calls)
    return marker_evidence(
        cells, codes, candidates, matched.sets, group_names=names, types=matched.types, listed=matched.listed
    )
