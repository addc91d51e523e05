"""SingleR: rank correlation with reference cells on markers, repeated among the closest types."""

import functools
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.layout import Array, Layout, labelled_cells, positions
from sclabel._classifiers.singler.correlation import RankedProfiles
from sclabel._classifiers.singler.levels import Levels
from sclabel._classifiers.singler.markers import marker_memory, pairwise_markers
from sclabel._classifiers.spec import Classifier, Reference, State, pack, unpack
from sclabel._matrix.cells import Cells
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._util.jit import jit
from sclabel._util.lanes import LANES
from sclabel._util.messages import notify
from sclabel._util.options import check_choice, check_count, check_range
from sclabel._util.typing import Bools, Floats, Ints

_PRUNING_DEVIATIONS = 3
_MAD_TO_DEVIATION = 1.4826
_WORD = 64
_FEW_GROUPS = 12
"""Cells that want no more than this share their choices often enough for sorting to bring them together."""


@dataclass(frozen=True, kw_only=True)
class SingleR(Classifier):
    """Label each cell by its rank correlation with the reference's cells or bulk profiles.

    After Aran et al. (2019), doi:10.1038/s41590-018-0276-y. It works on log-normalised values. The confidence is the
    assigned type's score, and cells that the original prunes are ``"Unknown"``. Several references are used apart,
    and their labels compared. Unlike the original, it gives no label to a cell that has none of the markers, and
    orders Wilcoxon markers by z, since p-values underflow in large references.

    Parameters
    ----------
    de_method
        How markers are chosen for each pair of types: ``"wilcox"`` by rank-sum tests, ``"classic"`` by differences
        of medians. By default Wilcoxon's for single cells, whose medians are mostly zero, and classic for bulk
        profiles or where types are too small for the test to find markers for most pairs.
    de_n
        The most markers for an ordered pair. By default 10 for Wilcoxon's, and 500 (2/3)^log2(types) for classic.
    quantile
        A type's score is this quantile of the cell's correlations with that type's reference cells.
    fine_tune
        Whether to score the closest types again, on the markers between them alone.
    tune_thresh
        Types within this much of the best score stay for the next round.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type", method=sl.methods.SingleR(de_method="classic"))
    """

    name: ClassVar[str] = "singler"
    keeps_cells: ClassVar[bool] = True
    ties_follow_gene_order: ClassVar[bool] = True

    de_method: Literal["classic", "wilcox"] | None = None
    de_n: int | None = None
    quantile: float = 0.8
    fine_tune: bool = True
    tune_thresh: float = 0.05

    def __post_init__(self) -> None:
        check_choice("de_method", self.de_method, (None, "classic", "wilcox"))
        if self.de_n is not None:
            check_count("de_n", self.de_n)
        check_range("quantile", self.quantile, 0, 1)
        check_range("tune_thresh", self.tune_thresh, 0)

    @property
    def adapts(self) -> bool:
        """Only pruning depends on the other cells."""
        return False

    def fit(self, reference: Reference, rng: np.random.Generator) -> State:
        """Choose each source's markers, and keep the reference's values on them."""
        cells = reference.cells.on("log", np.float64)
        sources = _sources(reference)
        tables = []
        for source in range(sources.max() + 1):
            rows = np.flatnonzero(sources == source)
            labels = np.unique(reference.labels[rows], return_inverse=True)[1]
            table = pairwise_markers(cells.take(rows), labels, self._rule(reference), self.de_n)
            tables.append(np.column_stack([np.full(len(table), source), table]))
        markers = np.concatenate(tables).astype(np.int32)
        if len(markers) == 0 and len(reference.types) > 1:
            raise ValueError(
                f"SingleR found no marker between any two of the {len(reference.types)} types with de_method="
                f"{self.de_method!r}. Try the other marker rule or another method, and check the reference's labels."
            )
        genes, markers[:, 3] = np.unique(markers[:, 3], return_inverse=True)
        profiles = pack("profiles", cells.select(genes).sparse())
        return {"genes": genes, "markers": markers, "labels": reference.labels, "sources": sources, **profiles}

    def fit_memory(self, reference: Reference) -> float:
        """Add the markers, which grow with the square of a source's types."""
        sizes = np.unique(np.unique([reference.sources, reference.labels], axis=1)[0], return_counts=True)[1]
        markers = (marker_memory(int(n), reference.cells.n_genes, self._rule(reference), self.de_n) for n in sizes)
        return super().fit_memory(reference) + sum(markers)

    def _rule(self, reference: Reference) -> str | None:
        return self.de_method or ("classic" if reference.bulk else None)

    def restrict(self, state: State, measured: Bools, n_threads: int = 1) -> State:
        """Drop the markers that the query lacks."""
        markers = state["markers"][measured[state["markers"][:, 3]]]
        markers[:, 3] = (np.cumsum(measured) - 1)[markers[:, 3]]
        profiles = pack("profiles", unpack("profiles", state)[:, measured])
        return {**state, "genes": state["genes"][measured], "markers": markers, **profiles}

    def layout(self, state: State, n_types: int) -> Layout:
        """Yield the arrays of a state. A row of markers is a source, two of its types, and a gene."""
        yield from labelled_cells("profiles", state, n_types)
        yield positions("sources", state["labels"].shape, len(state["labels"]))
        groups = np.bincount(np.unique([state["sources"], state["labels"]], axis=1)[0])
        yield Array(
            "markers", int, (None, 4), (0, [len(groups) - 1, n_types - 1, n_types - 1, len(state["genes"]) - 1])
        )
        if groups.min() == 0 or (state["markers"][:, 1:3] >= groups[state["markers"][:, :1]]).any():
            raise ValueError("'markers' names types that their source lacks")

    def predict(self, state: State, query: Cells, rng: np.random.Generator) -> Calls:
        """Label each block against each source, and prune once all cells are known."""
        profiles = unpack("profiles", state)
        sources = [_Source.of(state, profiles, source, query.n_threads) for source in range(state["sources"].max() + 1)]
        label = functools.partial(_label_block, self, sources, state["labels"].max() + 1)
        scores, best, measures = query.on("log", np.float64).stack(label)
        pruned = np.column_stack([_pruned(best[:, at], measures[:, at, 1]) for at in range(len(sources))])
        chosen = np.where(best == NO_TYPE, -np.inf, measures[:, :, 3]).argmax(axis=1)
        rows = np.arange(len(chosen))
        score, delta, delta_next, _ = measures[rows, chosen].T
        details = {"delta": delta, "delta_next": delta_next}
        if len(sources) > 1:
            details |= {"source": chosen, "source_scores": measures[:, :, 3]}
        best = best[rows, chosen]
        confidence = np.where(best == NO_TYPE, 0, score).clip(0, 1)
        novel = np.zeros(len(best), dtype=bool)
        return Calls(scores, best, confidence, 1 - confidence, pruned[rows, chosen], novel, details)


def _sources(reference: Reference) -> Ints:
    """Return sources numbered from 0, or as one if any has a single type, and so no markers of its own."""
    sources = np.unique(reference.sources, return_inverse=True)[1]
    n_types = np.bincount(np.unique(sources * len(reference.types) + reference.labels) // len(reference.types))
    if len(n_types) > 1 and n_types.min() == 1:
        notify("SingleR pools the references, as one of them has a single type.")
        return np.zeros_like(sources)
    return sources


class _Source(NamedTuple):
    """One reference. Its groups are the types that it has."""

    types: Ints
    columns: Ints
    """Its own markers, among those of all sources."""
    markers: Ints
    """Rows of (group, other group, place in `columns`)."""
    profiles: RankedProfiles
    """On `columns`."""
    wide_profiles: RankedProfiles
    """On the markers of all sources."""

    @staticmethod
    def of(state: State, values: csr_array, source: int, n_threads: int = 1) -> "_Source":
        rows = np.flatnonzero(state["sources"] == source)
        types, sizes = np.unique(state["labels"][rows], return_counts=True)
        values = values[rows[np.argsort(state["labels"][rows], kind="stable")]]
        markers = np.ascontiguousarray(state["markers"][state["markers"][:, 0] == source, 1:])
        columns, markers[:, 2] = np.unique(markers[:, 2], return_inverse=True)
        wide = RankedProfiles.of(values, sizes, n_threads)
        own = wide if len(columns) == values.shape[1] else RankedProfiles.of(values[:, columns], sizes, n_threads)
        return _Source(types, columns, markers, own, wide)

    def genes_between(self, first: Bools, second: Bools) -> Bools:
        """Return `columns` x cells: the markers of each cell's `first` groups against its `second` ones."""
        words = np.zeros((-(-len(first) // _WORD), len(self.columns)), dtype=np.uint64)
        _mark_genes(self.markers, _to_words(first), _to_words(second), words)
        return np.unpackbits(np.ascontiguousarray(words.T).view(np.uint8), axis=1, count=len(first)).view(bool)


def _label_block(
    options: SingleR, sources: list[_Source], n_types: int, block: csr_array
) -> tuple[Floats, Ints, Floats]:
    """Return the types' scores and, for each source, its label and (score, delta, delta_next, score among sources)."""
    rows = np.arange(block.shape[0])
    scores = np.full((len(rows), n_types), -np.inf)
    best, measures = np.empty((len(rows), len(sources)), np.int32), np.zeros((len(rows), len(sources), 4))
    groups = []
    for at, source in enumerate(sources):
        cells = block if len(source.columns) == block.shape[1] else block[:, source.columns]
        levels = Levels.of(cells)
        first = source.profiles.quantiles(levels, options.quantile)
        has_markers = np.diff((cells if len(source.columns) else block).indptr) > 0
        last = _fine_tune(options, source, levels, first, has_markers) if options.fine_tune else first
        groups.append(last.argmax(axis=1))
        best[:, at] = np.where(has_markers | (block.shape[1] == 0), source.types[groups[-1]], NO_TYPE)
        measures[:, at, 0] = first[rows, groups[-1]]
        measures[:, at, 1] = measures[:, at, 0] - np.median(first, axis=1)
        measures[:, at, 2] = np.diff(np.sort(last, axis=1)[:, -2:])[:, 0] if len(source.types) > 1 else np.nan
        scores[:, source.types] = np.maximum(scores[:, source.types], first)
    if len(sources) > 1:
        measures[:, :, 3] = _compare_sources(sources, block, groups, options.quantile)
    return scores, best, measures


def _fine_tune(options: SingleR, source: _Source, cells: Levels, scores: Floats, has_markers: Bools) -> Floats:
    """Return each cell's scores in its last round, and minus infinity for groups that were out before it."""
    scores = scores.copy()
    rows = np.flatnonzero(has_markers)
    while True:
        current = scores[rows]
        close = current >= current.max(axis=1, keepdims=True) - options.tune_thresh
        n_close = close.sum(axis=1)
        goes_on = (n_close > 1) & (n_close < np.isfinite(current).sum(axis=1))
        if not goes_on.any():
            return scores
        order = _alike_together(close[goes_on], np.diff(source.profiles.starts))
        rows, close = rows[goes_on][order], close[goes_on][order]
        again = source.profiles.quantiles_on(cells, rows, source.genes_between(close, close), close, options.quantile)
        scores[rows] = np.where(close, again, -np.inf)


def _alike_together(wanted: Bools, sizes: Ints) -> Ints:
    """Order cells by the groups that they want, since a batch of lanes is correlated with all that any of them does."""
    if wanted.sum() > _FEW_GROUPS * len(wanted):
        return _halve((wanted * np.sqrt(sizes)).astype(np.float32), np.arange(len(wanted)))
    shares = wanted.mean(axis=0)  # First come the large groups that split the cells evenly.
    return np.lexsort(np.packbits(wanted[:, np.argsort(-shares * (1 - shares) * sizes)], axis=1).T[::-1])


def _halve(points: Floats, rows: Ints) -> Ints:
    """Split the `rows` across the direction in which they spread most, and so on, down to batches of lanes."""
    if len(rows) <= LANES:
        return rows
    centred = points[rows] - points[rows].mean(axis=0)
    along = centred @ centred[np.einsum("ij,ij->i", centred, centred).argmax()]
    for _ in range(2):
        along = centred @ (np.sign(along) @ centred)
    rows, half = rows[np.argsort(along)], -(-len(rows) // (2 * LANES)) * LANES
    return np.concatenate([_halve(points, rows[:half]), _halve(points, rows[half:])])


def _compare_sources(sources: list[_Source], block: csr_array, groups: list[Ints], quantile: float) -> Floats:
    """Score each source's choice again, on the pooled markers of all the choices."""
    order = np.lexsort(groups)
    choices = [own[order, None] == np.arange(len(source.types)) for source, own in zip(sources, groups, strict=True)]
    cells, genes = Levels.of(block), np.zeros(block.shape[::-1], dtype=bool)
    for source, choice in zip(sources, choices, strict=True):
        genes[source.columns] |= source.genes_between(choice, ~choice)
    scores = np.empty((len(order), len(sources)))
    for at, (source, choice) in enumerate(zip(sources, choices, strict=True)):
        scores[order, at] = source.wide_profiles.quantiles_on(cells, order, genes, choice, quantile)[choice]
    return scores


def _pruned(labels: Ints, deltas: Floats) -> Bools:
    """Flag cells whose lead over their median score is a low outlier among the cells given the same label."""
    pruned = np.zeros(len(labels), dtype=bool)
    for label in np.unique(labels[labels != NO_TYPE]):
        own = deltas[labels == label]
        deviation = _MAD_TO_DEVIATION * np.median(abs(own - np.median(own)))
        pruned[labels == label] = own < np.median(own) - _PRUNING_DEVIATIONS * deviation
    return pruned


def _to_words(flags: Bools) -> Ints:
    """Pack cells x groups so that one word holds a group's flags for 64 cells."""
    packed = np.packbits(np.pad(flags, ((0, -len(flags) % _WORD), (0, 0))).T, axis=1)
    return np.ascontiguousarray(np.ascontiguousarray(packed).view(np.uint64).T)


@jit
def _mark_genes(markers: Ints, first: Ints, second: Ints, genes: Ints) -> None:
    for word in range(len(genes)):
        for at in range(len(markers)):
            cells = first[word, np.uint32(markers[at, 0])] & second[word, np.uint32(markers[at, 1])]
            genes[word, np.uint32(markers[at, 2])] |= cells
