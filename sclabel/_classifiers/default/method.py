"""The options class, which joins the parts."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sclabel._classifiers.default.batches import label_batches, label_each
from sclabel._classifiers.default.confidence import to_calls
from sclabel._classifiers.default.discriminant import Discriminant
from sclabel._classifiers.default.evidence import find_evidence
from sclabel._classifiers.default.parameters import PARAMETERS, Parameters
from sclabel._classifiers.default.rows import roots
from sclabel._classifiers.default.samples import group_samples
from sclabel._classifiers.default.summary import MAX_SUMS, Summary
from sclabel._classifiers.layout import Array, Layout, check_arrays, labelled_cells, positions
from sclabel._classifiers.spec import Classifier, GeneEvidence, Reference, SampleColumn, State, unpack
from sclabel._matrix.cells import Cells
from sclabel._results.calls import Calls
from sclabel._util.options import check_choice, check_range
from sclabel._util.threads import limit_blas
from sclabel._util.typing import Bools, Ints

_BYTES_PER_SUM, _BYTES_PER_ENTRY = 16, 12
"""For each type and gene: two sums in double precision, and the single-precision tables made from them."""


@dataclass(frozen=True, kw_only=True)
class Default(Classifier):
    """sclabel's own method: a discriminant from the reference, weighed against the query's own structure.

    The confidence is the chance that the best type is right, counting the chances that the cell is of a type that the
    reference lacks and that it is a doublet. :doc:`/methods/default-transfer` describes the method in full.

    Parameters
    ----------
    adapt
        Learn from the query how it differs from the reference, and which of its cells belong together. If false, a
        cell's whole result depends on that cell alone: it is less accurate across studies, misses more of the cells
        that the reference lacks, and finds no doublets.
    min_confidence
        A cell with less is ``"Unknown"``. By default a wrong name counts as three times as bad as no name.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type", method=sl.methods.Default(min_confidence=0.9))
    """

    name: ClassVar[str] = "default"
    refits: ClassVar[bool] = True
    state_version: ClassVar[int] = 2
    parameters: ClassVar[Parameters] = PARAMETERS
    adapt: bool = True
    min_confidence: float = 0.75

    def __post_init__(self) -> None:
        check_choice("adapt", self.adapt, (True, False))
        check_range("min_confidence", self.min_confidence, 0, 1)

    @property
    def adapts(self) -> bool:
        """Whether a cell's best type can depend on the other query cells."""
        return self.adapt

    def fit(self, reference: Reference, rng: np.random.Generator) -> State:
        """Summarise the reference."""
        with limit_blas(1):  # BLAS may round differently on more threads.
            return {"genes": np.arange(reference.cells.n_genes), **vars(Summary.of(reference, self.parameters, rng))}

    def fit_memory(self, reference: Reference) -> float:
        """Estimate the bytes that `fit` needs at its peak."""
        n_entries = len(reference.types) * reference.cells.n_genes
        return _BYTES_PER_SUM * min(n_entries, MAX_SUMS) + _BYTES_PER_ENTRY * n_entries

    def restrict(self, state: State, measured: Bools, n_threads: int = 1) -> State:
        """Choose the markers again, among the measured genes."""
        if measured.all():
            return state
        with limit_blas(1):
            summary = Summary.from_state(state).on_genes(measured, self.parameters)
        return {"genes": state["genes"][measured], **vars(summary)}

    def layout(self, state: State, n_types: int) -> Layout:
        """Yield the arrays of a state."""
        n_genes = len(state["genes"])
        yield Array("sizes", int, (n_types,), (1, np.iinfo(np.int64).max))
        yield Array("means", float, (n_types, n_genes), (0, 1))
        yield Array("variances", float, (n_types, n_genes), (0, 1))
        yield Array("factors", float, (None, n_genes))
        yield Array("spreads", float, (n_types, len(state["factors"])))
        yield positions("markers", (None,), n_genes)

    def migrate(self, state: State, version: int, types: tuple[str, ...]) -> State:
        """Fit again to the cells that a state of version 1 holds."""
        check_arrays(state, labelled_cells("examples", state, len(types)), others=True)
        check_arrays(state, [Array("bulk", bool, ()), Array("sources", int, state["labels"].shape)], others=True)
        cells = Cells.of(unpack("examples", state)).on("log")
        reference = Reference(cells, state["labels"], types, state["sources"], bool(state["bulk"]))
        return self.fit(reference, np.random.default_rng(0)) | {"genes": state["genes"]}

    def predict(self, state: State, query: Cells, rng: np.random.Generator) -> Calls:
        """Return each type's probability, with the confidence and the novelty."""
        return self.predict_batches(state, query, np.zeros(query.n_cells, np.int32), rng)

    def predict_batches(self, state: State, query: Cells, batches: Ints, rng: np.random.Generator) -> Calls:
        """Adapt to each batch that is large enough, and to the whole query for the others."""
        with limit_blas(1):
            discriminant, markers = self._open(state, query)
            if self.adapt:
                found, empty = label_batches(discriminant, markers, batches, int(rng.integers(2**32)))
            else:
                found, empty = label_each(discriminant, markers)
        return to_calls(found, empty, self.min_confidence)

    def find_samples(self, state: State, cells: Cells, columns: list[SampleColumn]) -> tuple[SampleColumn, Ints] | None:
        """Return the column along which cells of one type differ most, with its values grouped by likeness."""
        with limit_blas(1):
            discriminant, markers = self._open(state, cells)
            return group_samples(discriminant, markers.sparse(roots), columns)

    def evidence(self, state: State, query: Cells, calls: Calls, clusters: Ints | None = None) -> GeneEvidence:
        """Return the genes behind the `calls` that `predict` made on `query`, from up to 100 cells of each group."""
        with limit_blas(1):
            return find_evidence(Summary.from_state(state), self._open(state, query)[0], query, calls, clusters)

    def _open(self, state: State, query: Cells) -> tuple[Discriminant, Cells]:
        summary = Summary.from_state(state)
        return Discriminant.of(summary, self.parameters), query.on("unlogged").select(summary.markers)
