"""Multinomial logistic regression."""

import functools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.learner import Examples, Learner, separating_genes
from sclabel._classifiers.spec import Reference, State
from sclabel._classifiers.verdict import likeness, type_profiles, unit_rows, verdict
from sclabel._core.calls import Calls, Floats, Ints
from sclabel._core.cells import Cells
from sclabel._core.options import check_count, check_range


@dataclass(frozen=True, kw_only=True)
class Logistic(Learner):
    """Multinomial logistic regression: a fast baseline in which a cell's result depends on that cell alone."""

    name: ClassVar[str] = "logistic"
    n_genes: int = 1000
    penalty: float = 1e-4

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("n_genes", self.n_genes)
        check_range("penalty", self.penalty, 0, above=True)

    def choose_genes(self, reference: Reference) -> Ints:
        """Return the genes that best separate the types."""
        return separating_genes(reference, self.n_genes)

    def train(self, examples: Examples, rng: np.random.Generator, n_threads: int) -> State:
        """Minimise the penalised cross-entropy, in which every type counts equally."""
        from scipy.optimize import minimize

        values, labels, sizes = unit_rows(examples.values), examples.labels, examples.sizes
        cell_weights = 1 / (len(sizes) * sizes[labels])
        centre = cell_weights @ values
        rows = np.arange(len(labels))

        def loss(flat: Floats) -> tuple[float, Floats]:
            weights = flat.reshape(-1, len(sizes))
            errors = _softmax(values @ weights - centre @ weights)
            value = -cell_weights @ np.log(errors[rows, labels]) + self.penalty / 2 * (flat @ flat)
            errors[rows, labels] -= 1
            errors *= cell_weights[:, None]
            return value, (values.T @ errors - np.outer(centre, errors.sum(axis=0)) + self.penalty * weights).ravel()

        found = minimize(
            loss, np.zeros(len(centre) * len(sizes)), jac=True, method="L-BFGS-B", options={"gtol": 1e-8, "ftol": 0}
        )
        weights = found.x.reshape(-1, len(sizes))
        return {"weights": weights, "offsets": -centre @ weights, **type_profiles(examples)}

    def predict(self, state: State, query: Cells, rng: np.random.Generator) -> Calls:
        """Return each type's probability."""
        return verdict(*query.stack(functools.partial(_score, state["weights"], state["offsets"], state["profiles"])))


def _score(weights: Floats, offsets: Floats, profiles: Floats, block: csr_array) -> tuple[Floats, Floats]:
    return _softmax(unit_rows(block) @ weights + offsets).astype(np.float32), likeness(block, profiles)


def _softmax(logits: Floats) -> Floats:
    shares = np.exp(logits - logits.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)
