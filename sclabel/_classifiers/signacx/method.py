"""SignacX: a tree of two-way decisions, each made by an ensemble of small networks."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.layout import Array, Layout, positions
from sclabel._classifiers.learner import Examples, Learner, round_logs, separating_genes
from sclabel._classifiers.shares import calls_from_shares, shares_and_similarity, type_profiles
from sclabel._classifiers.signacx.ensemble import OWN_ROWS, first_side, train_ensemble
from sclabel._classifiers.signacx.type_tree import FIRST, SECOND, as_tree, split_types
from sclabel._classifiers.spec import Reference, State
from sclabel._kernels.decomposition import principal_axes, project, z_scaling
from sclabel._kernels.group_stats import group_means
from sclabel._kernels.neighbors import nearest
from sclabel._kernels.ranksum import SortedRows, rank_sum_z, sort_genes
from sclabel._kernels.sparse_rows import unit_rows
from sclabel._kernels.variable_genes import variable_genes
from sclabel._matrix.cells import Cells
from sclabel._results.calls import Calls
from sclabel._util import threads
from sclabel._util.options import check_choice, check_count
from sclabel._util.typing import Floats, Ints

# The original's settings.
_SIGNIFICANCE = 0.05
_LEAST_LOG_FOLD = 0.25
_CELLS_PER_SIDE = 1000

_FEWEST_MARKERS = 20
"""Taken by rank where too few pass the test, as with a type of one cell."""
_NEIGHBOURS, _COMPONENTS, _EMBEDDING_GENES, _LARGEST_Z = 20, 30, 1000, 10.0
"""The graph for smoothing, made as Seurat and scanpy usually make theirs."""
_CANDIDATE_NEIGHBOURS = 50_000
"""A larger query is smoothed over evenly spaced cells, which keeps the search linear."""


class _Decision(NamedTuple):
    markers: Ints
    ensemble: Floats
    """Takes the markers' values in rows of unit length."""


@dataclass(frozen=True, kw_only=True)
class SignacX(Learner):
    """A classifier in the style of SignacX (Chamberlain et al. 2023): a tree of decisions by small networks.

    A type's score is the product of the chances along its branch, and the largest is the confidence. Unlike the
    original, it is trained on the given reference, bulk or single-cell, and it neither rescales nor imputes the query.

    Parameters
    ----------
    tree
        Each type's or group's parent, as in ``{"CD4 T": "T cell", "CD8 T": "T cell", "T cell": "Lymphoid"}``. Whatever
        it leaves open is settled by how alike the types are.
    n_genes
        Of more genes than this, those that best separate the types are tested as markers.
    max_markers
        The most markers for one decision.
    n_networks
        Networks for each decision. They differ in their first weights.
    n_steps
        Training steps.
    smooth
        Let a cell take the type that most of its 20 nearest query cells have. This helps common types and can erase
        rare ones. A cell's result then depends on the other cells.
    max_cells
        A larger reference is cut to this many cells, at the cost of its largest types.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> tree = {"Monocyte": "Myeloid", "Dendritic cell": "Myeloid"}
    >>> sl.tl.transfer(query, reference, "cell_type", method=sl.methods.SignacX(tree=tree, n_networks=20))
    """

    name: ClassVar[str] = "signacx"
    tree: Mapping[str, str | None] | None = None
    n_genes: int = 2000
    max_markers: int = 200
    n_networks: int = 100
    n_steps: int = 100
    smooth: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for option in ("n_genes", "max_markers", "n_networks", "n_steps"):
            check_count(option, getattr(self, option))
        check_choice("smooth", self.smooth, (False, True))
        if self.tree is not None:
            object.__setattr__(self, "tree", as_tree(self.tree))

    @property
    def adapts(self) -> bool:
        """Whether a cell's best type can depend on the other query cells."""
        return self.smooth

    def choose_features(self, reference: Reference) -> State:
        """Choose the candidate markers, and settle the tree."""
        genes = separating_genes(reference, self.n_genes)
        means = group_means(reference.cells.select(genes), reference.labels, len(reference.types))
        return {"genes": genes, "splits": split_types(reference.types, means, self.tree or {})}

    def training_memory(self, n_cells: int, n_genes: int, n_types: int) -> float:
        """Count two copies of every decision's weights."""
        return 8 * n_types * min(n_genes, self.max_markers) * self.n_networks

    def train(self, examples: Examples, plan: State, rng: np.random.Generator, n_threads: int) -> State:
        """Train an ensemble for each split of the tree."""
        # Resilient backpropagation follows the signs of gradients, and so magnifies any difference in its input.
        values = examples.values.astype(np.float64)
        values.data = round_logs(values.data)
        values.eliminate_zeros()
        learn = functools.partial(self._learn, values, unit_rows(values), sort_genes(values), examples.labels)
        tasks = list(zip(plan["splits"], rng.integers(2**32, size=len(plan["splits"])), strict=True))
        decisions = list(threads.parallel_map(learn, tasks, n_threads, "Training networks"))
        return {
            "n_markers": np.array([len(markers) for markers, _ in decisions], dtype=np.int64),
            "markers": np.concatenate([np.zeros(0, np.int64), *(markers for markers, _ in decisions)]),
            "ensembles": np.vstack([np.zeros((0, self.n_networks), np.float32), *(nets for _, nets in decisions)]),
            **type_profiles(examples),
        }

    def layout(self, state: State, n_types: int) -> Layout:
        """Yield the arrays of a state."""
        yield from super().layout(state, n_types)
        n_splits = n_types - 1
        yield Array("splits", int, (n_splits, n_types), (SECOND, FIRST))
        yield Array("n_markers", int, (n_splits,), (1, len(state["genes"])))
        n_markers = int(state["n_markers"].sum())
        yield positions("markers", (n_markers,), len(state["genes"]))
        yield Array("ensembles", float, (n_markers + n_splits * OWN_ROWS, self.n_networks))

    def predict(self, state: State, query: Cells, rng: np.random.Generator) -> Calls:
        """Return the product of the probabilities along each type's branch."""
        markers = np.split(state["markers"], np.cumsum(state["n_markers"]))[:-1]
        ensembles = np.split(state["ensembles"], np.cumsum(state["n_markers"] + OWN_ROWS))[:-1]
        share = functools.partial(_chances, state["splits"], list(map(_Decision, markers, ensembles)))
        shares, similarity = shares_and_similarity(share, state, query)
        filled = np.flatnonzero(~np.isnan(similarity[:, 0]))
        if self.smooth and len(filled) > _NEIGHBOURS:
            cells = query.whole().take(filled)
            shares[filled] = _smoothed(shares[filled], cells.memo("signacx", lambda: _neighbours(cells)))
        return calls_from_shares(shares, similarity)

    def _learn(
        self, values: csr_array, unit: csr_array, genes: SortedRows, labels: Ints, task: tuple[Ints, int]
    ) -> _Decision:
        split, rng = task[0], np.random.default_rng(task[1])
        sides = split[labels]
        markers = _markers(values, genes, sides, self.max_markers)
        counts = _resample(labels, sides, rng)
        rows = np.flatnonzero(counts)
        table = unit[rows][:, markers].toarray()
        lowest, ranges = table.min(axis=0), np.ptp(table, axis=0)
        factors = 1 / np.where(ranges > 0, ranges, np.inf)
        scaled = ((table - lowest) * factors).astype(np.float32)
        ensemble = train_ensemble(scaled, sides[rows] == FIRST, counts[rows], self.n_networks, self.n_steps, rng)
        # With the scaling folded into the weights, the query needs none.
        ensemble[:-OWN_ROWS] *= factors[:, None]
        ensemble[-OWN_ROWS] -= lowest @ ensemble[:-OWN_ROWS]
        return _Decision(markers, ensemble)


def _markers(values: csr_array, genes: SortedRows, sides: Ints, most: int) -> Ints:
    """Return the ascending genes that differ between the sides, by a two-sided rank-sum test and by fold change."""
    from scipy.special import ndtri

    z = rank_sum_z(genes, np.select([sides == FIRST, sides == SECOND], [0, 1], -1), 2)
    strength = np.maximum(z[0, 1], z[1, 0])
    linear = values.expm1()
    first, second = (np.log1p((sides == side) @ linear / np.sum(sides == side)) for side in (FIRST, SECOND))
    folds = np.abs(first - second)
    passes = (strength > -ndtri(_SIGNIFICANCE / 2 / len(folds))) & (folds >= _LEAST_LOG_FOLD)
    ranked = np.lexsort((-strength, -folds, ~passes))
    return np.sort(ranked[: min(max(passes.sum(), _FEWEST_MARKERS), most)])


def _resample(labels: Ints, sides: Ints, rng: np.random.Generator) -> Ints:
    """Return how often each cell is drawn. The types of a side are equally likely, which protects the rare ones."""
    counts = np.zeros(len(labels), dtype=np.int64)
    for side in (FIRST, SECOND):
        rows = np.flatnonzero(sides == side)
        chances = 1 / np.bincount(labels)[labels[rows]]
        counts[rows] = rng.multinomial(_CELLS_PER_SIDE, chances / chances.sum())
    return counts


def _chances(splits: Ints, decisions: list[_Decision], block: csr_array) -> Floats:
    by_gene = unit_rows(block, np.float32).T.toarray(order="C")
    chances = np.ones((splits.shape[1], block.shape[0]))
    for split, (markers, ensemble) in zip(splits, decisions, strict=True):
        first = first_side(ensemble, by_gene[markers].T)
        chances[split == FIRST] *= first
        chances[split == SECOND] *= 1 - first
    return chances.T


def _neighbours(cells: Cells) -> Ints:
    """Return each cell's nearest cells, itself among them, in the query's own principal components."""
    cells = cells.select(variable_genes(cells, _EMBEDDING_GENES))
    scaling = z_scaling(cells, _LARGEST_Z)
    points = project(cells, scaling, principal_axes(cells, scaling, _COMPONENTS)[1])
    stride = -(-len(points) // _CANDIDATE_NEIGHBOURS)
    return stride * nearest(points, points[::stride], _NEIGHBOURS, cells.n_threads)[0]


def _smoothed(shares: Floats, neighbours: Ints) -> Floats:
    """Where most of a cell's neighbours have one other type, give it their votes in place of its own shares."""
    best, votes = shares.argmax(axis=1), np.zeros_like(shares)
    for column in neighbours.T:
        votes[np.arange(len(best)), best[column]] += 1
    outvoted = (2 * votes.max(axis=1) > _NEIGHBOURS) & (votes.argmax(axis=1) != best)
    return np.where(outvoted[:, None], votes / _NEIGHBOURS, shares)
