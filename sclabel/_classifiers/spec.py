"""What a transfer method is given, and what it must provide."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sclabel._classifiers.layout import Layout
from sclabel._kernels.group_stats import BYTES_PER_ENTRY
from sclabel._matrix.cells import Cells
from sclabel._results.calls import Calls
from sclabel._util.options import Options
from sclabel._util.typing import Bools, Floats, Ints

State = dict[str, NDArray[Any]]
"""All that a method learnt, as numeric arrays, so that it saves without pickle.

``state["genes"]`` lists the reference's columns that `predict` needs, in the order in which it wants them.
"""


SHALLOW_BATCH = -2
"""The batch of the cells with too few genes for a name. Nothing is learnt from them for other batches."""
NO_GENE = -1


class SampleColumn(NamedTuple):
    """A column that may hold the samples or conditions of some query cells."""

    name: str
    codes: Ints
    """For each cell, from 0 up."""
    named_as_samples: bool


class LeadingGenes(NamedTuple):
    """One row for each group of cells, with its genes and their effects, strongest first."""

    groups: Ints
    """Which type, cluster or population each row is."""
    types: Ints
    """The best type of most of its cells."""
    n_cells: Ints
    genes: Ints
    """Positions in ``state["genes"]``; ``NO_GENE`` in unused places."""
    effects: Floats


class GeneEvidence(NamedTuple):
    """The genes behind a method's calls."""

    known: LeadingGenes
    """Those that support each type, in the cells that have it as their best and are not novel."""
    novel: LeadingGenes
    """Those that the novel cells of each cluster or population gain (above 0) or lack, beside their best type."""


def rows_by_batch(batches: Ints) -> dict[int, Ints]:
    """Return the ascending rows of each batch."""
    order = np.argsort(batches, kind="stable")
    return {int(batches[rows[0]]): rows for rows in np.split(order, np.flatnonzero(np.diff(batches[order])) + 1)}


def pack(name: str, matrix: csr_array) -> State:
    """Return a sparse matrix as entries of a state."""
    arrays = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr, "shape": np.array(matrix.shape)}
    return {f"{name}_{part}": array for part, array in arrays.items()}


def unpack(name: str, state: State) -> csr_array:
    """Return the sparse matrix that `pack` put into a state."""
    data, indices, indptr, shape = (state[f"{name}_{part}"] for part in ("data", "indices", "indptr", "shape"))
    return csr_array((data, indices, indptr), shape=tuple(shape))


@dataclass(frozen=True)
class Reference:
    """Checked, labelled cells. Every type has at least one, and none is empty."""

    cells: Cells
    """Log values, on the genes that the method may use."""
    labels: Ints
    """Each cell's position in `types`."""
    types: tuple[str, ...]
    """Type names, sorted."""
    sources: Ints
    """Which of several references each cell came from; all 0 for a single one."""
    bulk: bool
    """The rows are a few deep profiles per type rather than single cells."""

    @property
    def sizes(self) -> Ints:
        """The number of cells of each type."""
        return np.bincount(self.labels, minlength=len(self.types))

    def take(self, rows: Ints) -> "Reference":
        """Return the cells at the ascending `rows`, which must include every type."""
        return replace(self, cells=self.cells.take(rows), labels=self.labels[rows], sources=self.sources[rows])


@dataclass(frozen=True, kw_only=True)
class Classifier(Options, ABC):
    """A transfer method. Its fields are its options, each a value that JSON can hold."""

    name: ClassVar[str]
    ties_follow_gene_order: ClassVar[bool] = False
    """Genes arrive in the reference's order, as the original breaks ties by it. Otherwise they are sorted by name."""
    refits: ClassVar[bool] = False
    """`restrict` is about as good as a new fit on the genes that are left, however few."""
    keeps_cells: ClassVar[bool] = False
    """The state holds per-cell data of the reference, so saving a model needs ``include_cells=True``."""
    state_version: ClassVar[int] = 1
    """Raise it when `layout` or the meaning of an array changes, and let `migrate` take the older states."""

    @property
    @abstractmethod
    def adapts(self) -> bool:
        """Whether a cell's best type can depend on the other query cells."""

    @abstractmethod
    def fit(self, reference: Reference, rng: np.random.Generator) -> State:
        """Learn from the reference alone."""

    def fit_memory(self, reference: Reference) -> float:
        """Estimate the bytes that `fit` needs at its peak, without reading a cell. A fit that needs more is refused.

        This much is for statistics of every type and gene. Loading cells has a guard of its own.
        """
        return BYTES_PER_ENTRY * len(reference.types) * reference.cells.n_genes

    @abstractmethod
    def restrict(self, state: State, measured: Bools, n_threads: int = 1) -> State:
        """Return the state for a query that has only the `measured` ones among ``state["genes"]``.

        The new ``state["genes"]`` holds none of the others. An unmeasured gene is not a zero.
        """

    @abstractmethod
    def predict(self, state: State, query: Cells, rng: np.random.Generator) -> Calls:
        """Label one batch of cells, given as log values on ``state["genes"]``. Some may be empty.

        ``query.whole()`` has all genes that the query measured, for methods that embed it on its own terms.
        """

    def predict_batches(self, state: State, query: Cells, batches: Ints, rng: np.random.Generator) -> Calls:
        """Label each batch on its own, from the same random numbers."""
        parts = list(rows_by_batch(batches).values())
        calls = [self.predict(state, query.take(rows), copy.deepcopy(rng)) for rows in parts]
        return Calls.concatenate(calls).take(np.argsort(np.concatenate(parts)))

    def find_samples(self, state: State, cells: Cells, columns: list[SampleColumn]) -> tuple[SampleColumn, Ints] | None:
        """Return the column whose samples should be batches, and a batch for each of its codes; or None."""
        return None

    @abstractmethod
    def layout(self, state: State, n_types: int) -> Layout:
        """Yield every array of a state but ``"genes"``, for the check of a loaded model.

        ``state["genes"]`` and each array yielded so far have passed, so the next may take its shape from them.
        """

    def migrate(self, state: State, version: int, types: tuple[str, ...]) -> State:
        """Return today's state for one of an older `version`. All states in files of format 1 have version 1.

        Only ``state["genes"]`` has been checked, and the new ones must be among them. Use ``check_arrays`` on the rest.
        """
        raise ValueError(f"{self.name!r} never had a state of version {version}")

    def evidence(self, state: State, query: Cells, calls: Calls, clusters: Ints | None = None) -> GeneEvidence | None:
        """Return the genes behind the calls, if the method can name them. `clusters` are the user's, for each cell."""
        return None
