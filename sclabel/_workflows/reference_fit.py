"""Whether the reference fits the query as a whole, by the share of cells that the default method calls novel."""

import numpy as np

from sclabel._classifiers.celltypist import CellTypist, marker_likeness
from sclabel._classifiers.default import Default
from sclabel._classifiers.spec import Reference, State
from sclabel._kernels.group_stats import group_means
from sclabel._kernels.sampling import thin_large_types
from sclabel._matrix.cells import Cells
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._results.record import ReferenceFit
from sclabel._util.messages import warn
from sclabel._util.typing import Floats
from sclabel._workflows.classify import fit

_CELLS_PER_TYPE, _QUERY_CELLS = 40, 600
"""Enough to tell whether most of a query is novel."""
_MOST, _NEARLY_ALL, _HARDLY_ANY_NAMED = 0.5, 0.9, 0.98
_FEWEST_UNNAMED = 10
"""Fewer cells may all be unsure by chance, with a reference that fits."""
_UNRELATED = 0.15
"""Correlation of the genes' means in query and reference. Housekeeping genes put even two tissues above it."""
_FEW_GENES = 200
LEAST_MARKER_LIKENESS = 0.27
"""Of cells with the type that a CellTypist model gives them. ``benchmarks/celltypist_models.py`` measures it."""


def fit_of_calls(calls: Calls, state: State, cells: Cells) -> ReferenceFit:
    """Count the novel cells in the default method's `calls`, and warn if the reference does not fit."""
    called = calls.best != NO_TYPE
    flags = calls.novelty > 1, calls.confidence < Default.min_confidence
    novel, unnamed = (float(np.sum(flag & called) / max(called.sum(), 1)) for flag in flags)
    # A foreign population can be spread so evenly over the types that its cells are unsure rather than novel.
    is_foreign = unnamed > _HARDLY_ANY_NAMED and called.sum() >= _FEWEST_UNNAMED
    return _fit_of_share(unnamed if is_foreign else novel, state, cells)


def fit_of_celltypist(method: CellTypist, state: State, cells: Cells) -> ReferenceFit:
    """Judge by whether some of the `cells` show the markers of the types that the model gives them."""
    return _fit_of_share(float(np.mean(sampled_likeness(method, state, cells) < LEAST_MARKER_LIKENESS)), state, cells)


def sampled_likeness(method: CellTypist, state: State, cells: Cells) -> Floats:
    """Return the `marker_likeness` of some of the `cells`."""
    sample = Cells.of(_sample(cells).sparse())
    return marker_likeness(state, sample, method.predict(state, sample, np.random.default_rng(0)).best)


def _fit_of_share(share: float, state: State, cells: Cells) -> ReferenceFit:
    if share <= _MOST:
        return ReferenceFit(share, None)
    problem = (
        f"The reference does not fit these cells: {share:.0%} of them are clearly of none of its types, and a name "
        f"that one of those gets is probably wrong. {_cause(share, state, cells)}"
    )
    warn(problem)
    return ReferenceFit(share, problem)


def fit_of_sample(state: State, cells: Cells) -> ReferenceFit:
    """Run the default method on some of the `cells`, which have the genes of its `state`, and check the fit."""
    sample = _sample(cells)
    return fit_of_calls(Default().predict(state, sample, np.random.default_rng(0)), state, sample)


def quick_default(reference: Reference) -> State:
    """Fit the default method to a few cells of each type."""
    wanted = int(np.minimum(reference.sizes, _CELLS_PER_TYPE).sum())
    return fit(Default(), reference.take(thin_large_types(reference.labels, wanted, np.random.default_rng(0))), 0)


def _sample(cells: Cells) -> Cells:
    size = min(cells.n_cells, _QUERY_CELLS)
    return cells.take(np.sort(np.random.default_rng(0).choice(cells.n_cells, size, replace=False)))


def _cause(share: float, state: State, cells: Cells) -> str:
    if share < _NEARLY_ALL:
        return "It probably lacks the commonest types of the data, such as a tumour's. Add a reference that has them."
    sample = _sample(cells)
    usual = np.atleast_2d(state["means"]).mean(axis=0)
    levels = group_means(sample.on("log"), np.zeros(sample.n_cells, np.int64), 1)[0], usual
    if not all(np.ptp(level) for level in levels) or np.corrcoef(levels)[0, 1] < _UNRELATED:
        return (
            "Even the genes' average levels are unrelated to the reference's. Check that var_names are in the order of "
            "the matrix's columns, and that the matrix holds RNA expression."
        )
    few = f", or the {cells.n_genes} shared genes are too few to show the types" * (cells.n_genes < _FEW_GENES)
    return (
        f"Most likely it is of another tissue{few}. Use a reference of the same tissue; for a sorted population of "
        "nuclei, or in a strongly changed state, use one that was prepared alike."
    )
