"""From AnnData through a marker method to the result."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._inputs.expression import Expression, open_expression
from sclabel._inputs.sets import MatchedSets, match_sets
from sclabel._inputs.shallow_cells import Screened, in_rows, unnamed_rows, without_empty
from sclabel._inputs.survey import Block, match_each, record_of, survey
from sclabel._kernels.group_stats import group_means
from sclabel._labels.columns import MISSING, Groups
from sclabel._markers.convert import as_markers
from sclabel._markers.markers import Markers
from sclabel._matrix.cells import Cells
from sclabel._matrix.scale import Values
from sclabel._results import implied
from sclabel._results.calls import Calls
from sclabel._results.record import InputRecord, RunRecord
from sclabel._results.write import Result
from sclabel._scorers.best_set import call_best_set
from sclabel._scorers.evidence import candidates_by_row, candidates_by_type, marker_evidence
from sclabel._scorers.spec import RowScorer, Scorer
from sclabel._util.limits import require_memory
from sclabel._util.messages import collect_messages, notify, quoted
from sclabel._util.threads import limit_blas
from sclabel._util.typing import Ints, Orthologs
from sclabel._workflows.classify import Seed, draw_seed
from sclabel._workflows.selection import MaskObs, Selection
from sclabel._workflows.tied_sets import with_parents


@dataclass(frozen=True)
class Scoring:
    """What a scorer is run on: the cells of one block, which were measured on the same genes."""

    matched: MatchedSets
    """Its cells are the screened ones, in float32 if that holds them exactly."""
    screened: Screened
    clusters: Ints | None
    """Each screened cell's cluster, or ``MISSING`` if it counts towards none."""
    rows: Cells
    """The screened cells or, with `clusters`, the means of all clusters, which are zero for one without cells."""


@dataclass(frozen=True)
class Prepared:
    """A checked matrix, matched with markers."""

    blocks: list[Scoring]
    """Largest first. There is one, except in an outer join."""
    groups: Groups | None
    record: InputRecord


def prepare(
    adata: AnnData,
    markers: Any,
    *,
    groupby: str | None,
    layer: str | None,
    orthologs: Orthologs,
    n_jobs: int | None,
    rescale: bool,
    sort: bool = True,
    split: bool = True,
    antibodies: bool = False,
    selection: Selection | None = None,
) -> Prepared:
    """Check the input and average the clusters. Without `split`, an outer join stays one block.

    With `rescale` the rows are counts per 10,000, which ``rows.on(scale)`` converts; otherwise the values as given.
    """
    selection = selection or Selection(adata)
    expression = open_expression(adata, layer, n_jobs, as_given=not rescale, rows=selection.rows)
    groups = selection.groups(groupby)
    matcher = functools.partial(
        match_sets, markers=as_markers(markers), orthologs=orthologs, sort=sort, antibodies=antibodies
    )
    return prepare_blocks(expression, groups, matcher, rescale=rescale, split=split)


def prepare_blocks(
    expression: Expression,
    groups: Groups | None,
    matcher: Callable[[Expression], MatchedSets],
    *,
    rescale: bool = True,
    split: bool = True,
) -> Prepared:
    """Match, screen and average each block of an opened matrix."""

    def match(block: Block) -> Scoring:
        matched = matcher(block.expression)
        if matched.cells.n_genes == block.expression.used.sum():  # No genes are summed.
            matched = replace(matched, cells=matched.cells.on("given", block.expression.precision))
        screen = Screened.of if rescale else Screened.without_droplets
        return _scoring(matched, screen(block, matched.cells), groups, rescale=rescale)

    with collect_messages():
        blocks = survey(expression, split=split)
        scorings = match_each(blocks, match)
    return Prepared(scorings, groups, record_of(expression, blocks, scorings[0].matched.genes))


def _scoring(matched: MatchedSets, screened: Screened, groups: Groups | None, *, rescale: bool) -> Scoring:
    matched = replace(matched, cells=screened.cells)
    rows = screened.cells.on("linear" if rescale else "given", np.float64)
    if groups is None:
        return Scoring(matched, screened, None, rows)
    clusters = np.where(screened.shallow, MISSING, groups.codes[screened.rows])
    means = group_means(rows if rescale else screened.cells, clusters, len(groups.names))
    if rescale:  # The last bits depend on how the cells were stored and cut, and must not break ties.
        for mean in means:
            mean[:] = mean.astype(np.float32)
    # Means of values per 10,000 are not normalised again, which would inflate a matrix that was cut to some genes.
    values = Values("linear", factor=1.0) if rescale else rows.values
    return Scoring(matched, screened, clusters, Cells.of(means, values, n_threads=rows.n_threads, genes=rows.genes))


_Caller = Callable[[Scoring, Ints], Calls]
"""Returns the calls on some rows of a block."""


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
    mask_obs: MaskObs = None,
) -> None:
    """Score, call and store. With `rescale`, values are first brought to the scale that the scorer declares."""
    selection = Selection.of(adata, key, mask_obs)
    by_block = isinstance(scorer, RowScorer)
    sort = rescale or not (by_block or scorer.ties_follow_gene_order)
    prepared = prepare(
        adata,
        markers,
        groupby=groupby,
        layer=layer,
        orthologs=orthologs,
        n_jobs=n_jobs,
        rescale=rescale,
        sort=sort,
        antibodies=scorer.uses_antibodies,
        selection=selection,
    )
    largest, groups, seed = prepared.blocks[0], prepared.groups, draw_seed(rng)
    matched, n_rows = largest.matched, adata.n_obs if groups is None else len(groups.names)
    weights = matched.sets.weights
    if not scorer.uses_negative and len(unused := np.unique(weights.indices[weights.data < 0])):
        notify(f"{scorer.name} does not use negative markers: {quoted(matched.listed[unused])}. The default does.")
    what = f"Scoring {n_rows:,} rows for {len(matched.types):,} sets"
    compact = groups is None and n_rows * len(matched.types) > implied.MAX_FULL_SCORES
    require_memory(16.0 * n_rows * len(matched.types), what, "Pass groupby=, or use fewer sets.")

    def call_rows(block: Scoring, chosen: Ints) -> Calls:
        if rescale:
            rows = block.rows.on(scorer.scale).take(chosen)
        else:
            rows = (block.matched.cells if groups is None and by_block else block.rows).take(chosen)
        check_rows(scorer, rows.n_cells)
        with limit_blas(rows.n_threads):
            calls = call_best_set(scorer, rows, block.matched.sets, np.random.default_rng(seed), compact=compact)
            return without_empty(calls if compact else implied.in_full(calls, scorer.name, rows.parallel_map), rows)

    if groups is None:
        calls = _call_cells(call_rows, prepared.blocks, scorer, n_rows)
    else:
        calls = _call_clusters(call_rows, prepared.blocks, n_rows)
    if scorer.tie_odds is not None:
        hierarchy = markers.parents if isinstance(markers, Markers) else {}
        calls, matched = with_parents(calls, matched, hierarchy, scorer.tie_odds)
        largest = replace(largest, matched=matched)

    too_few = unnamed_rows([block.screened for block in prepared.blocks], adata.n_obs)
    params = scorer.as_dict() | {"layer": layer, "rescaled": rescale, "rng": seed}
    evidence = evidence_of(largest, groups, matched.cells.on("log") if rescale else matched.cells, calls)
    inputs = replace(prepared.record, genes=matched.genes)
    record = RunRecord(inputs, scorer.name, params, scorer.relative or scorer.adapts, groupby, evidence)
    left_out = implied.implied_names(scorer.name) if compact else ()
    info = record.as_entry() | ({"implied": left_out} if left_out else {})
    selection.write(Result(calls, matched.types, info, groups, too_few))


def _call_cells(call_rows: _Caller, blocks: list[Scoring], scorer: Scorer, n_cells: int) -> Calls:
    """Call shallow cells apart from the others, or not at all if scores compare cells with each other."""
    parts = []
    for block in blocks:
        apart = block.screened.shallow & (scorer.adapts or scorer.relative)
        for chosen in map(np.flatnonzero, [~apart] if scorer.relative or not apart.any() else [~apart, apart]):
            parts.append((block.screened.rows[chosen], call_rows(block, chosen)))
    return in_rows(parts, n_cells)


def cluster_sizes(blocks: list[Scoring], n_clusters: int) -> Ints:
    """Return blocks x clusters counts of cells."""
    codes = [block.clusters for block in blocks if block.clusters is not None]
    return np.array([np.bincount(own[own != MISSING], minlength=n_clusters) for own in codes])


def _call_clusters(call_rows: _Caller, blocks: list[Scoring], n_clusters: int) -> Calls:
    """Give each cluster the call from the block that holds most of its cells."""
    shares = clusters_by_block(blocks, n_clusters)
    return in_rows([(present[own], call_rows(block, present).take(own)) for block, present, own in shares], n_clusters)


def clusters_by_block(blocks: list[Scoring], n_clusters: int) -> Iterator[tuple[Scoring, Ints, Ints]]:
    """Yield a block, the clusters that have cells in it, and which of these have most of their cells there."""
    sizes = cluster_sizes(blocks, n_clusters)
    if not sizes.any():
        raise ValueError("No cell has both a cluster and enough genes to be labelled.")
    for at, block in enumerate(blocks):
        present = np.flatnonzero(sizes[at])
        if len(own := np.flatnonzero(sizes.argmax(axis=0)[present] == at)):
            yield block, present, own


def evidence_of(block: Scoring, groups: Groups | None, cells: Cells, calls: Calls) -> pd.DataFrame:
    """Return the genes for and against the call on each cluster or, without clusters, on the rows of each type."""
    matched = block.matched
    if groups is None or block.clusters is None:
        codes, names, candidates = calls.best[block.screened.rows], matched.types, candidates_by_type(calls)
    else:
        codes, names, candidates = block.clusters, list(groups.names), candidates_by_row(calls)
    return marker_evidence(
        cells, codes, candidates, matched.sets, group_names=names, types=matched.types, listed=matched.listed
    )
