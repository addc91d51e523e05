"""The base class of methods that train a model on a matrix of cells x selected genes."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.aggregates import Aggregates
from sclabel._classifiers.layout import Array, Layout, check_arrays, labelled_cells
from sclabel._classifiers.simulation import draw_cells
from sclabel._classifiers.spec import Classifier, Reference, State, unpack
from sclabel._kernels.group_stats import group_stats, nearest_groups
from sclabel._kernels.sampling import thin_large_types
from sclabel._matrix.cells import Cells
from sclabel._matrix.scale import TOTAL
from sclabel._util.options import check_count
from sclabel._util.threads import limit_blas
from sclabel._util.typing import Bools, Floats, Ints

_DEVIATION_FLOOR = 0.3
"""In log units. Regularises the effect size of a rarely detected gene, or of a type with one cell."""
_STEPS_PER_LOG = 8
"""Rounding to eighths adds far less noise than counting does."""
_SIMULATED_CELLS = 200
"""For each type of a bulk reference, and at least as many for each type of a model that is trained again."""
_SIMULATED_DEPTHS = (30, 10_000)
"""The range of library sizes: from the few counts on a signature's genes to a droplet protocol's total."""


class Examples(NamedTuple):
    """The cells that a model is trained on."""

    values: csr_array
    """Cells x genes log values, with sorted indices."""
    labels: Ints
    """Every type occurs."""

    @property
    def sizes(self) -> Ints:
        """The number of cells of each type."""
        return np.bincount(self.labels)


@dataclass(frozen=True, kw_only=True)
class Learner(Classifier):
    """A method whose state keeps aggregates of its examples, to be trained again for a query that lacks genes."""

    state_version: ClassVar[int] = 2
    max_cells: int = 20_000

    def __post_init__(self) -> None:
        check_count("max_cells", self.max_cells)

    @property
    def adapts(self) -> bool:
        """Whether a cell's best type can depend on the other query cells."""
        return False

    @abstractmethod
    def choose_features(self, reference: Reference) -> State:
        """Return the ascending ``"genes"`` to train on, and anything that needs type names. Refits reuse this."""

    @abstractmethod
    def train(self, examples: Examples, plan: State, rng: np.random.Generator, n_threads: int) -> State:
        """Return the model's own arrays."""

    @abstractmethod
    def training_memory(self, n_cells: int, n_genes: int, n_types: int) -> float:
        """Estimate the bytes that `train` needs, where `choose_features` has `n_genes` to choose from."""

    def fit_memory(self, reference: Reference) -> float:
        """Return the larger need: that of choosing genes, or that of training."""
        n_types = len(reference.types)
        n_cells = min(self.max_cells, _SIMULATED_CELLS * n_types if reference.bulk else reference.cells.n_cells)
        return max(super().fit_memory(reference), self.training_memory(n_cells, reference.cells.n_genes, n_types))

    def fit(self, reference: Reference, rng: np.random.Generator) -> State:
        """Choose cells and genes, and train on them."""
        if reference.bulk:
            reference = _as_single_cells(reference, rng)
        if reference.cells.n_cells > self.max_cells:
            reference = reference.take(thin_large_types(reference.labels, self.max_cells, rng))
        plan = {**self.choose_features(reference), "seed": np.array(rng.integers(2**32))}
        values = reference.cells.select(plan["genes"]).sparse()
        values.sort_indices()
        examples = Examples(values, reference.labels)
        return self._trained(plan | self.store_examples(examples), examples, reference.cells.n_threads)

    def restrict(self, state: State, measured: Bools, n_threads: int = 1) -> State:
        """Train again on the measured genes."""
        if measured.all():
            return state
        kept, examples = self.restore_examples(state, measured)
        return self._trained(state | kept | {"genes": state["genes"][measured]}, examples, n_threads)

    def store_examples(self, examples: Examples) -> State:
        """Return what the state keeps of the examples."""
        return Aggregates.of(*examples)._asdict()

    def restore_examples(self, state: State, measured: Bools) -> tuple[State, Examples]:
        """Return the stored arrays cut to the `measured` genes, and training examples on those."""
        aggregates = Aggregates(*(state[name] for name in Aggregates._fields)).on_genes(measured)
        fewest = min(_SIMULATED_CELLS, self.max_cells // len(aggregates.sizes))
        rng = np.random.default_rng([int(state["seed"]), 1])
        return aggregates._asdict(), Examples(*aggregates.simulate(fewest, rng))

    def layout(self, state: State, n_types: int) -> Layout:
        """Yield the arrays that all learners have."""
        yield Array("seed", int, (), (0, np.inf))
        yield Array("profiles", float, (len(state["genes"]), n_types + 2))
        yield from Aggregates.layout(n_types, len(state["genes"]), self.max_cells)

    def migrate(self, state: State, version: int, types: tuple[str, ...]) -> State:
        """Replace the cells of version 1 with their aggregates. What was trained on those cells stays as it is."""
        check_arrays(state, labelled_cells("examples", state, len(types)), others=True)
        trained = {name: array for name, array in state.items() if not name.startswith(("examples_", "labels"))}
        return trained | self.store_examples(Examples(unpack("examples", state), state["labels"]))

    def _trained(self, plan: State, examples: Examples, n_threads: int) -> State:
        # BLAS may round differently on more threads, and training magnifies that.
        with limit_blas(1):
            return plan | self.train(examples, plan, np.random.default_rng(int(plan["seed"])), n_threads)


def separating_genes(reference: Reference, n_genes: int) -> Ints:
    """Return up to `n_genes` ascending columns, taking each type's genes of largest effect size in turn.

    A type alternates between genes that are high against the average type and against its most similar one.
    """
    if reference.cells.n_genes <= n_genes:
        return np.arange(reference.cells.n_genes)
    stats = group_stats(reference.cells, reference.labels, len(reference.types))
    effects = stats.means / np.sqrt(stats.variances.mean(axis=0) + _DEVIATION_FLOOR**2)
    if len(effects) > 1:
        effects -= effects.mean(axis=0)
        effects = np.vstack([effects, effects - effects[nearest_groups(effects, 1)[:, 0]]])
    turns = np.argsort(-effects, axis=1, kind="stable")[:, :n_genes].T.ravel()
    genes, first_turn = np.unique(turns, return_index=True)
    return np.sort(genes[np.argsort(first_turn)[:n_genes]])


def round_logs(values: Floats, steps: int = _STEPS_PER_LOG) -> Floats:
    """Round log values, so that floating-point differences between storage formats cannot change the training."""
    return np.rint(values * steps) / steps


def _as_single_cells(reference: Reference, rng: np.random.Generator) -> Reference:
    """Return simulated cells in place of bulk profiles."""
    logs, depths = reference.cells.sparse(), np.geomspace(*_SIMULATED_DEPTHS, _SIMULATED_CELLS, dtype=np.float32)
    logs.data = round_logs(logs.data, 4 * _STEPS_PER_LOG)
    counts, drawn = draw_cells(logs, reference.labels, depths, lambda means: rng.spawn(1)[0].poisson(means))
    counts.data *= np.repeat(np.resize(TOTAL / depths, len(drawn)), np.diff(counts.indptr))
    cells, labels = Cells.of(counts.log1p(), n_threads=reference.cells.n_threads).on("log"), reference.labels[drawn]
    return Reference(cells, labels, reference.types, np.zeros_like(labels), bulk=False)
