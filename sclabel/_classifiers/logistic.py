"""Multinomial logistic regression."""

import functools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from sclabel._classifiers.layout import Array, Layout
from sclabel._classifiers.learner import Examples, Learner, separating_genes
from sclabel._classifiers.shares import calls_from_shares, shares_and_similarity, type_profiles
from sclabel._classifiers.spec import Reference, State
from sclabel._kernels.sparse_rows import times, unit_rows
from sclabel._matrix.cells import Cells
from sclabel._results.calls import Calls
from sclabel._util.options import check_count, check_range
from sclabel._util.typing import Floats, Ints

_OFFSET_UNIT = 0.1
"""Preconditions the intercepts: about the deviation of unit-length rows along their principal axes."""
_SOLVER = {"gtol": 1e-8, "ftol": 0.0, "maxiter": 1000}
"""Converge on the gradient alone, tightly enough that the result does not depend on the solver's path."""


@dataclass(frozen=True, kw_only=True)
class Logistic(Learner):
    """Multinomial logistic regression: a fast baseline in which a cell's result depends on that cell alone.

    It is trained on log values, brought to unit length per cell, and every type counts equally whatever its size.
    The scores are probabilities, and the largest is the confidence.

    Parameters
    ----------
    n_genes
        Of more genes than this, those that best separate the types are used.
    penalty
        The ridge penalty, beside the mean cross-entropy. Larger values give flatter probabilities.
    max_cells
        A larger reference is cut to this many cells, at the cost of its largest types.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type", method=sl.methods.Logistic(n_genes=300))
    """

    name: ClassVar[str] = "logistic"
    n_genes: int = 500
    penalty: float = 3e-5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("n_genes", self.n_genes)
        check_range("penalty", self.penalty, 0, above=True)

    def choose_features(self, reference: Reference) -> State:
        """Choose the genes that best separate the types."""
        return {"genes": separating_genes(reference, self.n_genes)}

    def training_memory(self, n_cells: int, n_genes: int, n_types: int) -> float:
        """Count the solver's history of the weights, and a few tables of cells x types."""
        return n_types * (300 * min(n_genes, self.n_genes) + 24 * n_cells)

    def train(self, examples: Examples, plan: State, rng: np.random.Generator, n_threads: int) -> State:
        """Minimise the penalised cross-entropy."""
        from scipy.optimize import minimize

        values, labels, sizes = unit_rows(examples.values), examples.labels, examples.sizes
        cell_weights = 1 / (len(sizes) * sizes[labels])
        # Centring decorrelates the intercepts from the weights, which saves most of the solver's steps.
        centre = cell_weights @ values
        start = np.zeros((len(centre) + 1) * len(sizes))
        arguments = values, centre, labels, cell_weights, self.penalty
        found = minimize(_loss, start, arguments, method="L-BFGS-B", jac=True, options=_SOLVER).x.reshape(
            -1, len(sizes)
        )
        return {
            "weights": found[1:],
            "offsets": _OFFSET_UNIT * found[0] - centre @ found[1:],
            **type_profiles(examples),
        }

    def layout(self, state: State, n_types: int) -> Layout:
        """Yield the arrays of a state."""
        yield from super().layout(state, n_types)
        yield Array("weights", float, (len(state["genes"]), n_types))
        yield Array("offsets", float, (n_types,))

    def predict(self, state: State, query: Cells, rng: np.random.Generator) -> Calls:
        """Return each type's probability."""
        share = functools.partial(_probabilities, state["weights"], state["offsets"])
        return calls_from_shares(*shares_and_similarity(share, state, query))


def _loss(
    flat: Floats, values: csr_array, centre: Floats, labels: Ints, cell_weights: Floats, penalty: float
) -> tuple[float, Floats]:
    """Return the loss and its gradient. The first row of parameters is the intercepts, which are not penalised."""
    parameters = flat.reshape(len(centre) + 1, -1)
    weights, own = parameters[1:], (np.arange(len(labels)), labels)
    errors = softmax(times(values, weights) + (_OFFSET_UNIT * parameters[0] - centre @ weights), axis=1)
    loss = penalty / 2 * np.vdot(weights, weights) - cell_weights @ np.log(errors[own] + np.finfo(float).tiny)
    errors[own] -= 1
    errors *= cell_weights[:, None]
    total = errors.sum(axis=0)
    slopes = values.T @ errors - np.outer(centre, total) + penalty * weights
    return float(loss), np.append(_OFFSET_UNIT * total, slopes)


def _probabilities(weights: Floats, offsets: Floats, block: csr_array) -> Floats:
    return softmax(times(unit_rows(block), weights) + offsets, axis=1)
