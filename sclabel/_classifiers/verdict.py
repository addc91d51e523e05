"""Calls for the methods that give each type a share but have no measure of their own for a cell of no known type."""

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.learner import Examples
from sclabel._classifiers.spec import State
from sclabel._core.calls import NO_TYPE, Bools, Calls, Floats
from sclabel._core.cells import Cells
from sclabel._kernels.group_stats import group_means

MAJORITY = 0.5
"""A type with a smaller share is less likely than the others together."""


def unit_rows(block: csr_array) -> csr_array:
    """Return the rows at unit length, in float64, which takes out most of a cell's depth."""
    values = block.data.astype(np.float64)
    rows = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
    values /= np.sqrt(np.bincount(rows, values**2))[rows]
    return csr_array((values, block.indices, block.indptr), shape=block.shape)


def type_profiles(examples: Examples) -> State:
    """Return what `likeness` needs: each type's mean."""
    means = group_means(Cells.of(examples.values), examples.labels, len(examples.sizes))
    means -= means.mean(axis=1, keepdims=True)
    return {"profiles": (means / np.maximum(np.linalg.norm(means, axis=1, keepdims=True), 1e-12)).T.copy()}


def likeness(block: csr_array, profiles: Floats) -> Floats:
    """Return cells x types correlations; NaN for an empty cell."""
    unit = unit_rows(block)
    spread = np.sqrt(np.maximum(1 - unit.sum(axis=1) ** 2 / block.shape[1], 1e-12))
    spread[np.diff(block.indptr) == 0] = np.nan
    return (unit @ profiles / spread[:, None]).astype(np.float32)


def verdict(shares: Floats, likenesses: Floats, *, ambiguous: Bools | None = None) -> Calls:
    """Name each cell's type of largest share."""
    best = shares.argmax(axis=1)
    rows = np.arange(len(best))
    empty = np.isnan(likenesses[:, 0])
    confidence = np.where(empty, 0, shares[rows, best]).clip(0, 1)
    novelty = 1 - np.nan_to_num(likenesses[rows, best])
    return Calls(
        scores=shares,
        best=np.where(empty, NO_TYPE, best),
        confidence=confidence,
        novelty=novelty,
        ambiguous=confidence <= MAJORITY if ambiguous is None else ambiguous,
        novel=~empty & (novelty >= 1),
    )
