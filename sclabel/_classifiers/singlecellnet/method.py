"""SingleCellNet: a random forest on which of two genes is the higher."""

import functools
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.layout import Array, Layout, positions
from sclabel._classifiers.learner import Examples, Learner
from sclabel._classifiers.shares import calls_from_shares, shares_and_similarity, type_profiles
from sclabel._classifiers.singlecellnet.forest import count_votes, grow_forest
from sclabel._classifiers.spec import Reference, State
from sclabel._matrix.cells import Cells
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._util.jit import jit
from sclabel._util.options import check_count
from sclabel._util.typing import Bools, Floats, Ints

# The original's gene filter: common genes, and rare ones that are high where they are seen.
_MIN_VALUE = np.log1p(0.25)
_COMMON, _RARE, _HIGH = 0.05, 0.001, 2.0
_PAIRS_PER_GENE = 3
_GENES_KEPT = 4
"""A model keeps this many times the genes that it pairs, to stand in for those that a query lacks."""
_GENE_DECIMALS = 6
"""Genes whose correlations differ by less are tied, as float32 cannot tell them apart."""
_PAIR_DECIMALS = 12


@dataclass(frozen=True, kw_only=True)
class SingleCellNet(Learner):
    """SingleCellNet (Tan and Cahan 2019): a random forest on which of two genes is the higher in a cell.

    The scores are shares of the trees' votes, and the largest is the confidence. A class of shuffled cells takes part
    in the vote: its share is the novelty, and a cell that it wins is novel. Unlike the original, a reference with few
    genes that pass the expression filter is trained on all of its genes.

    Parameters
    ----------
    n_top_genes
        For each type, the genes to pair: this many that are high in it, and this many that are low.
    n_pairs
        The most pairs for each type.
    n_random
        Shuffled cells in the random class, but no more than the largest type has. 0 leaves the class out.
    n_trees
        Trees in the forest. Training time is in proportion.
    max_cells
        A larger reference is cut to this many cells, at the cost of its largest types.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type", method=sl.methods.SingleCellNet(n_trees=100))
    """

    name: ClassVar[str] = "singlecellnet"
    n_top_genes: int = 10
    n_pairs: int = 25
    n_random: int = 70
    n_trees: int = 1000

    def __post_init__(self) -> None:
        super().__post_init__()
        for option in ("n_top_genes", "n_pairs", "n_trees"):
            check_count(option, getattr(self, option))
        check_count("n_random", self.n_random, minimum=0)

    def choose_features(self, reference: Reference) -> State:
        """Choose the genes that correlate most, either way, with each type."""
        genes, correlations = _gene_correlations(reference, 2 * self.n_top_genes)
        kept = np.unique(_extremes(correlations, _GENES_KEPT * self.n_top_genes))
        return {"genes": genes[kept], "correlations": correlations[:, kept]}

    def restore_examples(self, state: State, measured: Bools) -> tuple[State, Examples]:
        """Keep the measured genes' correlations too."""
        kept, examples = super().restore_examples(state, measured)
        return kept | {"correlations": state["correlations"][:, measured]}, examples

    def migrate(self, state: State, version: int, types: tuple[str, ...]) -> State:
        """Also drop a second list of the genes."""
        return super().migrate({name: state[name] for name in state.keys() - {"ranked_genes"}}, version, types)

    def training_memory(self, n_cells: int, n_genes: int, n_types: int) -> float:
        """Count both genes' values and their order for each cell and pair, and the trees' nodes."""
        return n_cells * (9 * min(self.n_pairs * n_types, n_genes**2) + 8 * self.n_trees)

    def train(self, examples: Examples, plan: State, rng: np.random.Generator, n_threads: int) -> State:
        """Choose the pairs, and grow the forest on them and on the random class."""
        by_gene = examples.values.T.toarray(order="C")
        correlations = plan["correlations"]
        found = [
            pair
            for label, genes in enumerate(_extremes(correlations, self.n_top_genes))
            for pair in _top_pairs(by_gene, genes, examples.labels == label, self.n_pairs)
        ]
        # Where no pair varies, one that is never true leaves the trees to vote by the types' sizes.
        pairs = np.array(list(dict.fromkeys(found)) or [(0, 0)])
        features = _compare(by_gene, pairs).T
        # A random class larger than every type would win most real cells too.
        n_random = min(self.n_random, examples.sizes.max())
        shuffled = rng.permuted(rng.permuted(features, axis=0)[:n_random], axis=1)
        classes = np.append(examples.labels, np.full(len(shuffled), len(correlations)))
        forest = grow_forest(np.vstack([features, shuffled]), classes, self.n_trees, rng, n_threads)
        return {"pairs": pairs, "forest": forest, **type_profiles(examples)}

    def layout(self, state: State, n_types: int) -> Layout:
        """Yield the arrays of a state."""
        yield from super().layout(state, n_types)
        genes = state["genes"]
        yield Array("correlations", float, (n_types, len(genes)))
        yield positions("pairs", (None, 2), len(genes))
        yield Array("forest", int, (None,), (~n_types, len(state["pairs"]) - 1))
        # A tree has one more leaf than splits.
        if 2 * np.sum(state["forest"] < 0) - len(state["forest"]) != self.n_trees:
            raise ValueError(f"'forest' does not hold {self.n_trees:,} whole trees")

    def predict(self, state: State, query: Cells, rng: np.random.Generator) -> Calls:
        """Return each type's share of the votes."""
        share = functools.partial(_vote_shares, state["forest"], state["pairs"], len(state["correlations"]) + 1)
        shares, similarity = shares_and_similarity(share, state, query)
        calls, random = calls_from_shares(shares[:, :-1], similarity), shares[:, -1]
        return replace(calls, novelty=random, novel=(calls.best != NO_TYPE) & (random > calls.confidence))


def _gene_correlations(reference: Reference, fewest: int) -> tuple[Ints, Floats]:
    """Return the genes that pass the filter, and their types x genes correlations with being of each type."""
    n_cells, sizes = reference.cells.n_cells, reference.sizes
    shape = (len(sizes) + 2, reference.cells.n_genes)
    totals = reference.cells.renormalised().accumulate(_add_sums, shape, reference.labels)
    sums, squares, detected = totals[:-2], totals[-2], totals[-1]
    overall = sums.sum(axis=0)
    scatter = squares - overall**2 / n_cells
    passes = (detected > _COMMON * n_cells) | ((detected > _RARE * n_cells) & (overall > _HIGH * detected))
    varies = scatter > 1e-10 * squares  # Above the rounding error of a constant gene.
    genes = np.flatnonzero(passes & varies)
    if len(genes) < fewest:
        genes = np.arange(len(overall))
    correlations = _correlate(sums[:, genes], overall[genes], (scatter * varies)[genes], sizes[:, None], n_cells)
    if len(sizes) == 1:  # Nothing correlates with a lone type. High and low genes tell it from shuffled cells.
        return genes, sums[:, genes] / n_cells
    return genes, np.nan_to_num(correlations).round(_GENE_DECIMALS)


def _add_sums(totals: Floats, block: csr_array, labels: Ints) -> None:
    _add_above_minimum(totals, block.data, block.indices, block.indptr, labels.astype(np.int64))


@jit
def _add_above_minimum(totals: Floats, data: Floats, indices: Ints, indptr: Ints, labels: Ints) -> None:
    """Add the values from the minimum up to their type's row, and their squares and count to the last two."""
    squares, detected = totals[-2], totals[-1]
    for row in range(len(labels)):
        sums = totals[labels[row]]
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            gene, value = np.uint32(indices[at]), np.float64(data[at])
            if value >= _MIN_VALUE:
                sums[gene] += value
                squares[gene] += value * value
                detected[gene] += 1.0


def _correlate(inside: Floats, overall: Floats, scatter: Floats, size: Ints, n_cells: int) -> Floats:
    """Return Pearson's correlation with a type's indicator, from sums inside it and overall; NaN where undefined."""
    spread = np.sqrt(scatter * size * (1 - size / n_cells))
    return (inside - overall * size / n_cells) / np.where(spread > 0, spread, np.nan)


def _extremes(correlations: Floats, n: int) -> Ints:
    """Return each type's first `n` and last `n` columns by descending correlation, none twice."""
    order = np.argsort(-correlations, axis=1, kind="stable")
    return order if order.shape[1] <= 2 * n else np.hstack([order[:, :n], order[:, -n:]])


def _top_pairs(by_gene: Floats, genes: Ints, members: Bools, n_pairs: int) -> list[tuple[int, int]]:
    """Return the pairs of `genes` that correlate best with being among the `members`."""
    candidates = genes[np.transpose(np.triu_indices(len(genes), 1))]
    features = _compare(by_gene, candidates)
    overall, inside = features.sum(axis=1), features[:, members].sum(axis=1)
    correlations = _correlate(inside, overall, overall - overall**2 / len(members), members.sum(), len(members))
    uses = dict.fromkeys(genes.tolist(), 0)
    pairs: list[tuple[int, int]] = []
    for first, second in candidates[np.argsort(-correlations.round(_PAIR_DECIMALS), kind="stable")].tolist():
        if len(pairs) < n_pairs and max(uses[first], uses[second]) < _PAIRS_PER_GENE:
            pairs.append((first, second))
            uses[first] += 1
            uses[second] += 1
    return pairs


def _compare(by_gene: Floats, pairs: Ints) -> Bools:
    return by_gene[pairs[:, 0]] > by_gene[pairs[:, 1]]


def _vote_shares(forest: Ints, pairs: Ints, n_classes: int, block: csr_array) -> Floats:
    votes = count_votes(forest, _compare(block.T.toarray(order="C"), pairs), n_classes)
    return votes / votes.sum(axis=1, keepdims=True)
