"""The options class, which joins the parts."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sclabel._classifiers.default.adapted import label_together
from sclabel._classifiers.default.discriminant import Discriminant
from sclabel._classifiers.default.evidence import find_evidence
from sclabel._classifiers.default.separate import label_separately
from sclabel._classifiers.default.summary import Summary
from sclabel._classifiers.default.trust import to_calls
from sclabel._classifiers.layout import Array, Layout, labelled_cells, positions
from sclabel._classifiers.spec import Classifier, Reference, State
from sclabel._core.calls import Bools, Calls, Ints
from sclabel._core.cells import Cells
from sclabel._core.options import check_choice
from sclabel._core.threads import limit_blas, team


@dataclass(frozen=True, kw_only=True)
class Default(Classifier):
    """sclabel's own method: a discriminant from the reference, weighed against the query's own structure.

    It works on log values, with each cell brought to 10,000 over the genes that both sides have. The scores are
    probabilities, and the confidence is the chance that the best type is right. A cell is ambiguous where that is
    under a half, and novel where its novelty is over 1. :doc:`/methods/default-transfer` describes it in full.

    Parameters
    ----------
    adapt
        Learn from the query how it differs from the reference, and which of its cells belong together.
        If false, a cell's whole result depends on that cell alone, and is less accurate across studies.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type", method=sl.methods.Default(adapt=False))
    """

    name: ClassVar[str] = "default"
    refits: ClassVar[bool] = True
    adapt: bool = True

    def __post_init__(self) -> None:
        check_choice("adapt", self.adapt, (True, False))

    @property
    def adapts(self) -> bool:
        """Whether a cell's best type can depend on the other query cells."""
        return self.adapt

    def fit(self, reference: Reference, rng: np.random.Generator) -> State:
        """Summarise the reference, and train the discriminant on the summary."""
        seed = int(rng.integers(2**32))
        return _trained(Summary.of(reference, rng), np.arange(reference.cells.n_genes), seed, reference.cells.n_threads)

    def restrict(self, state: State, measured: Bools, n_threads: int = 1) -> State:
        """Train again on the summary's measured genes."""
        if measured.all():
            return state
        summary = Summary.from_state(state).on_genes(measured)
        return _trained(summary, state["genes"][measured], int(state["seed"]), n_threads)

    def layout(self, state: State, n_types: int) -> Layout:
        """Yield the arrays of a state."""
        yield from labelled_cells("examples", state, n_types)
        yield Array("seed", int, ())
        yield Array("bulk", bool, ())
        yield Array("sources", int, state["labels"].shape)
        yield Array("means", float, (n_types, len(state["genes"])))
        yield positions("markers", (None,), len(state["genes"]))
        n_markers = len(state["markers"])
        yield Array("centres", float, (n_types, n_markers))
        yield Array("weights", float, (n_markers, n_types))
        yield Array("offsets", float, (n_types,))
        yield Array("sizes", int, (n_types,))
        yield Array("states", float, (None, n_markers))
        yield positions("state_types", (len(state["states"]),), n_types)

    def predict(self, state: State, query: Cells, rng: np.random.Generator) -> Calls:
        """Return each type's probability, with the confidence and the novelty."""
        discriminant, query = Discriminant.from_state(state), query.renormalised()
        with limit_blas(1):
            return to_calls(
                label_together(discriminant, query, rng) if self.adapt else label_separately(discriminant, query)
            )

    def evidence(self, state: State, query: Cells, calls: Calls) -> State:
        """Return the genes behind the `calls` that `predict` made on `query`, from up to 100 cells of each group.

        Every array has one row per type. Genes are positions in ``state["genes"]``, strongest first, up to 20 a row;
        unused places hold the gene -1 and the effect 0.

        ``type_cells``, ``type_genes``, ``type_effects``
            The number of cells that have this best type and are not novel; the genes that speak for the type in those
            cells; and what each adds to the type's log-likelihood, beyond an average type's level of the gene.
        ``novel_cells``, ``novel_genes``, ``novel_effects``
            The number of novel cells that have this best type; the genes that set them apart from it; and their mean
            log value less the type's in the reference, without what the query's known types show too. Negative
            effects are the type's genes that the cells lack.
        """
        return find_evidence(state, query.renormalised(), calls)


def _trained(summary: Summary, genes: Ints, seed: int, n_threads: int) -> State:
    with team(n_threads) as run:  # In fixed parts, as BLAS may round differently on more threads.
        discriminant = Discriminant.train(summary.as_single_cells(np.random.default_rng(seed)), run)
    return {"genes": genes, "seed": np.array(seed), **summary.to_state(), **discriminant.to_state()}
