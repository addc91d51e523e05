"""What the methods share that train a model on a table of cells x chosen genes."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.spec import Classifier, Reference, State
from sclabel._core.calls import Bools, Ints
from sclabel._core.options import check_count
from sclabel._kernels.group_stats import group_stats

_DEVIATION_FLOOR = 0.3
"""In log units. Keeps a gene that is barely seen, or seen in a type of one cell, from seeming to separate perfectly."""


class Examples(NamedTuple):
    """The cells that a model is trained on."""

    values: csr_array
    """Cells x genes log values, with sorted indices."""
    labels: Ints
    """Every type occurs."""
    bulk: bool

    @property
    def sizes(self) -> Ints:
        """The number of cells of each type."""
        return np.bincount(self.labels)


@dataclass(frozen=True, kw_only=True)
class Learner(Classifier):
    """A method whose state keeps its examples, so that it can be trained again for a query that lacks genes."""

    max_cells: int = 20_000

    def __post_init__(self) -> None:
        check_count("max_cells", self.max_cells)

    @property
    def adapts(self) -> bool:
        """Whether a cell's best type can depend on the other query cells."""
        return False

    @abstractmethod
    def choose_genes(self, reference: Reference) -> Ints:
        """Return the ascending columns to train on."""

    @abstractmethod
    def train(self, examples: Examples, rng: np.random.Generator, n_threads: int) -> State:
        """Return the model's own arrays."""

    def fit(self, reference: Reference, rng: np.random.Generator) -> State:
        """Choose cells and genes, and train on them."""
        if reference.cells.n_cells > self.max_cells:
            reference = reference.take(_thin_large_types(reference.labels, self.max_cells, rng))
        genes = self.choose_genes(reference)
        examples = Examples(reference.cells.select(genes).sparse(), reference.labels, reference.bulk)
        return self._state(genes, examples, int(rng.integers(2**32)), reference.cells.n_threads)

    def restrict(self, state: State, measured: Bools) -> State:
        """Train again on the measured genes."""
        if measured.all():
            return state
        examples = kept_examples(state)
        examples = examples._replace(values=examples.values[:, np.flatnonzero(measured)])
        return self._state(state["genes"][measured], examples, int(state["seed"]), 1)

    def _state(self, genes: Ints, examples: Examples, seed: int, n_threads: int) -> State:
        examples.values.sort_indices()
        return {
            **self.train(examples, np.random.default_rng(seed), n_threads),
            "genes": genes,
            "seed": np.array(seed),
            "bulk": np.array(examples.bulk),
            "example_labels": examples.labels,
            "example_data": examples.values.data,
            "example_indices": examples.values.indices,
            "example_indptr": examples.values.indptr,
        }


def kept_examples(state: State) -> Examples:
    """Return the cells that a state was trained on."""
    arrays = state["example_data"], state["example_indices"], state["example_indptr"]
    labels = state["example_labels"]
    return Examples(csr_array(arrays, shape=(len(labels), len(state["genes"]))), labels, bool(state["bulk"]))


def separating_genes(reference: Reference, n_genes: int) -> Ints:
    """Return up to `n_genes` ascending columns: types take turns to name the gene that best sets them apart.

    A type alternates between genes that are high against the average type and against its most similar one.
    """
    if reference.cells.n_genes <= n_genes:
        return np.arange(reference.cells.n_genes)
    stats = group_stats(reference.cells, reference.labels, len(reference.types))
    effects = stats.means / np.sqrt(stats.variances.mean(axis=0) + _DEVIATION_FLOOR**2)
    if len(effects) > 1:
        effects -= effects.mean(axis=0)
        products = effects @ effects.T
        distances = products.diagonal() - 2 * products
        np.fill_diagonal(distances, np.inf)
        effects = np.vstack([effects, effects - effects[distances.argmin(axis=1)]])
    turns = np.argsort(-effects, axis=1, kind="stable")[:, :n_genes].T.ravel()
    genes, first_turn = np.unique(turns, return_index=True)
    return np.sort(genes[np.argsort(first_turn)[:n_genes]])


def _thin_large_types(labels: Ints, max_cells: int, rng: np.random.Generator) -> Ints:
    """Return `max_cells` ascending rows, or one per type if that is more. The smallest types keep all their cells."""
    by_type = np.lexsort((rng.random(len(labels)), labels))
    sizes = np.bincount(labels)
    turns = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.sort(by_type[np.argsort(turns, kind="stable")[: max(max_cells, len(sizes))]])
