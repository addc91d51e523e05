"""What every method returns: one call per row, as plain arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sclabel._util.typing import Bools, Floats, Ints

NO_TYPE = -1
KNOWN = "known"
"""The detail with the probability that a row is a singlet of a known type. Scores are conditional on that."""


@dataclass(frozen=True)
class Calls:
    """A method's prediction for each row, which is a cell or a cluster."""

    scores: Floats
    """Rows x types; higher is better."""
    best: Ints
    """The column of the best type, or ``NO_TYPE`` where there is no evidence at all."""
    confidence: Floats
    """0 to 1."""
    novelty: Floats
    """Higher where the row fits no known type."""
    ambiguous: Bools
    """The method abstains between known types."""
    novel: Bools
    """No known type fits. Takes precedence over `ambiguous`."""
    details: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """The method's own numbers, each with one entry or row per row, such as p-values."""
    doublet: Ints | None = None
    """Rows x 2: the types of a doublet's two cells, and ``NO_TYPE`` for a singlet. None if the method does not look.

    Takes precedence over `novel` and `ambiguous`, except in a row without a best type.
    """

    @property
    def is_doublet(self) -> Bools:
        """Which rows are doublets."""
        return (self._pairs[:, 0] != NO_TYPE) & (self.best != NO_TYPE)

    @property
    def abstains(self) -> Bools:
        """Which rows get no name."""
        return self.ambiguous | self.novel | self.is_doublet | (self.best == NO_TYPE)

    def leading_types(self) -> tuple[Ints, Ints]:
        """Return each row's best type, which for a doublet is one of its two, and a doublet's other type."""
        (first, second), is_doublet = self._pairs.T, self.is_doublet
        best = np.where(is_doublet & (self.best != second), first, self.best)
        return best, np.where(is_doublet, np.where(best == first, second, first), NO_TYPE)

    @property
    def _pairs(self) -> Ints:
        return np.broadcast_to(NO_TYPE, (len(self.best), 2)) if self.doublet is None else self.doublet

    def take(self, rows: Ints) -> "Calls":
        """Return the calls on `rows`, in that order."""
        arrays = {name: getattr(self, name)[rows] for name in _PER_ROW}
        details = {name: values[rows] for name, values in self.details.items()}
        return Calls(**arrays, details=details, doublet=None if self.doublet is None else self.doublet[rows])

    def blank(self) -> "Calls":
        """Return one row without any evidence, which can be joined to these."""
        zero, never = np.zeros(1, self.confidence.dtype), np.zeros(1, dtype=bool)
        details = {
            name: np.full_like(values[:1], np.nan if values.dtype.kind == "f" else 0)
            for name, values in self.details.items()
        }
        return Calls(np.zeros_like(self.scores[:1]), np.array([NO_TYPE]), zero, zero, never, never, details)

    @staticmethod
    def concatenate(parts: list["Calls"]) -> "Calls":
        """Return the calls of all `parts`, one after the other."""
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _PER_ROW}
        details = {name: np.concatenate([part.details[name] for part in parts]) for name in parts[0].details}
        looked = any(part.doublet is not None for part in parts)
        doublet = np.concatenate([part._pairs for part in parts]) if looked else None
        return Calls(**arrays, details=details, doublet=doublet)

    @staticmethod
    def placed(parts: Sequence[tuple[Ints, "Calls"]], n_rows: int) -> "Calls":
        """Return each part's calls in its rows, with no copy in between. Other rows are `blank`; earlier parts win."""
        blank = Calls.concatenate([parts[0][1].blank(), *(calls.take(np.arange(0)) for _, calls in parts)])
        whole = blank.take(np.zeros(n_rows, np.intp))
        for rows, calls in reversed(parts):
            for name in _PER_ROW:
                getattr(whole, name)[rows] = getattr(calls, name)
            for name, values in whole.details.items():
                values[rows] = calls.details[name]
            if whole.doublet is not None:
                whole.doublet[rows] = calls._pairs
        return whole


_PER_ROW = ("scores", "best", "confidence", "novelty", "ambiguous", "novel")
