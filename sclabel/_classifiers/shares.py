"""Calls for the methods that return class probabilities or vote shares, but no novelty score of their own."""

import functools
from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.learner import Examples
from sclabel._classifiers.spec import State
from sclabel._kernels.sparse_rows import times, unit_rows
from sclabel._matrix.cells import Cells
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._util.typing import Floats

_MIN_ODDS = 1.5
"""The best type must have this many times the runner-up's share: 60 to 40. Odds do not shrink with more types."""
_LEAST_SIMILARITY = 0.1
"""A cell is novel below this similarity to its best type, where the type's median reference cell has 1."""
_ROUNDING = 1e-6
"""A residual of a unit vector below this is rounding error."""


def type_profiles(examples: Examples) -> State:
    """Return the arrays by which `shares_and_similarity` compares a cell with each type.

    Similarity is the cell's correlation with the type's mean, once what all types have in common is taken out of both,
    as a share of the median for the type's own cells.
    """
    values, labels = unit_rows(examples.values), examples.labels
    members = csr_array((1 / examples.sizes[labels], (labels, np.arange(len(labels)))))
    means = (members @ values).toarray()
    means -= means.mean(axis=1, keepdims=True)
    average = means.mean(axis=0) * (len(means) > 1)  # A lone type would have nothing left.
    common = _unit_columns(np.column_stack([np.ones_like(average), average]))
    profiles = np.hstack([common, _unit_columns(means.T - common @ (means @ common).T)])
    own = np.nan_to_num(_similarity(profiles, values)[np.arange(len(labels)), labels])
    profiles[:, 2:] /= np.maximum([np.median(own[labels == label]) for label in range(len(means))], _ROUNDING)
    return {"profiles": np.ascontiguousarray(profiles)}


def shares_and_similarity(share: Callable[[csr_array], Floats], state: State, query: Cells) -> tuple[Floats, Floats]:
    """Return ``share(block)`` and the similarity to each type, which is NaN for an empty cell, in one pass."""
    return query.stack(functools.partial(_score_block, share, state["profiles"]))


def calls_from_shares(shares: Floats, similarity: Floats) -> Calls:
    """Name each cell's type of largest share, which is its confidence."""
    best = shares.argmax(axis=1)
    rows = np.arange(len(best))
    empty = np.isnan(similarity[:, 0])
    top, fit = shares[rows, best], np.nan_to_num(similarity[rows, best])
    return Calls(
        scores=shares,
        best=np.where(empty, NO_TYPE, best),
        confidence=np.where(empty, 0, top).clip(0, 1),
        novelty=1 - fit,
        ambiguous=(_MIN_ODDS * shares >= top[:, None]).sum(axis=1) > 1,
        novel=~empty & (fit < _LEAST_SIMILARITY),
    )


def _score_block(share: Callable[[csr_array], Floats], profiles: Floats, block: csr_array) -> tuple[Floats, Floats]:
    return share(block).astype(np.float32), _similarity(profiles, unit_rows(block)).astype(np.float32)


def _similarity(profiles: Floats, unit: csr_array) -> Floats:
    products = times(unit, profiles)
    left = np.sqrt(np.maximum(1 - products[:, 0] ** 2 - products[:, 1] ** 2, _ROUNDING))
    left[np.diff(unit.indptr) == 0] = np.nan
    return products[:, 2:] / left[:, None]


def _unit_columns(matrix: Floats) -> Floats:
    lengths = np.linalg.norm(matrix, axis=0)
    return matrix / np.where(lengths > _ROUNDING, lengths, np.inf)
