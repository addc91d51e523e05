"""Labelling with a model that CellTypist trained (Domínguez Conde et al. 2022)."""

import functools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from sclabel._classifiers.layout import Array, Layout
from sclabel._classifiers.spec import Classifier, Reference, State
from sclabel._kernels.group_stats import group_stats
from sclabel._kernels.sparse_rows import times
from sclabel._matrix.cells import Cells
from sclabel._results.calls import Calls
from sclabel._util.options import check_choice
from sclabel._util.typing import Bools, Floats, Ints

_CEILING = 10
"""CellTypist clips scaled values at this many deviations."""
_MOST_NOISE = 0.5
"""The largest share of a mean's squared length that is put down to sampling."""
_TINY = 1e-12


@dataclass(frozen=True, kw_only=True)
class CellTypist(Classifier):
    """One logistic regression for each type, on scaled log values. Its states come from CellTypist's files.

    ``state["weights"]`` has a column for each type, and then one for each class with a name such as "Unknown".
    """

    name: ClassVar[str] = "celltypist"
    with_mean: bool = True

    def __post_init__(self) -> None:
        check_choice("with_mean", self.with_mean, (True, False))

    @property
    def adapts(self) -> bool:
        """Whether a cell's best type can depend on the other query cells."""
        return False

    def fit(self, reference: Reference, rng: np.random.Generator) -> State:
        """Refuse, since only CellTypist trains these models."""
        raise TypeError("sclabel does not train CellTypist's models. Its own regression is method='logistic'.")

    def restrict(self, state: State, measured: Bools, n_threads: int = 1) -> State:
        """Leave the other genes out of the sums, as CellTypist does."""
        return state | {name: state[name][measured] for name in ("genes", "means", "deviations", "weights")}

    def layout(self, state: State, n_types: int) -> Layout:
        """Yield the arrays of a state."""
        n_genes = len(state["genes"])
        yield Array("n_types", int, (), (n_types, n_types))
        yield Array("intercepts", float, (None,))
        yield Array("weights", float, (n_genes, max(len(state["intercepts"]), n_types)))
        yield Array("intercepts", float, state["weights"].shape[1:])
        yield Array("means", float, (n_genes,))
        yield Array("deviations", float, (n_genes,), (_TINY, np.inf))

    def predict(self, state: State, query: Cells, rng: np.random.Generator) -> Calls:
        """Return CellTypist's probability of each type. They need not add up to 1."""
        centres, deviations = state["means"] * self.with_mean, state["deviations"]
        # Scaling goes into the weights and clipping into a ceiling for each gene, so that the cells stay sparse.
        weights = state["weights"] / deviations[:, None]
        rule = weights.astype(np.float32), state["intercepts"] - centres @ weights
        ceilings = (centres + _CEILING * deviations).astype(np.float32)
        scores, best, nameless = query.stack(functools.partial(_label, *rule, ceilings, int(state["n_types"])))
        confidence = scores[np.arange(len(best)), best]
        return Calls(scores, best, confidence, 1 - confidence, nameless, np.zeros_like(nameless))


def marker_likeness(state: State, cells: Cells, best: Ints) -> Floats:
    """Return for each cell how far the genes that the cells of its `best` type raise are that type's markers.

    A model has no type's mean, only the mean of all its cells. So this is the cosine between what the query's cells of
    a type express above that mean, and the type's positive weights.
    """
    types, groups = np.unique(best, return_inverse=True)
    stats = group_stats(cells, groups, len(types))
    depths = state["means"].sum() / (stats.means.sum(axis=1, keepdims=True) + _TINY)
    raised = np.maximum(depths * stats.means - state["means"], 0)
    noise = (depths**2 * stats.variances * (raised > 0)).sum(axis=1) / stats.sizes
    lengths = (raised**2).sum(axis=1)
    lengths = np.sqrt(np.maximum(lengths - noise, (1 - _MOST_NOISE) * lengths))
    markers = np.maximum(state["weights"][:, types].T, 0) * state["deviations"]
    return ((raised * markers).sum(axis=1) / (lengths * np.linalg.norm(markers, axis=1) + _TINY))[groups]


def _label(
    weights: Floats, offsets: Floats, ceilings: Floats, n_types: int, block: csr_array
) -> tuple[Floats, Ints, Bools]:
    np.minimum(block.data, ceilings.take(block.indices), out=block.data)
    log_odds = times(block, weights) + offsets
    named = log_odds[:, :n_types]
    return expit(named.astype(np.float32)), named.argmax(axis=1), log_odds.argmax(axis=1) >= n_types
