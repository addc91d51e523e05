"""What every method returns: one call per row, as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

NO_TYPE = -1


@dataclass(frozen=True)
class Calls:
    """A method's verdict on each row, which is a cell or a cluster."""

    scores: Floats
    """Rows x types; higher is better."""
    best: Ints
    """The column of the best type, or ``NO_TYPE`` where there is no evidence at all."""
    confidence: Floats
    """0 to 1."""
    novelty: Floats
    """Higher where the row fits no known type."""
    ambiguous: Bools
    """The method will not choose between known types."""
    novel: Bools
    """The method holds that no known type fits. Takes precedence over `ambiguous`."""
    details: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """The method's own numbers, each with one entry or row per row, such as p-values."""

    def take(self, rows: Ints) -> "Calls":
        """Return the calls on `rows`, in that order."""
        arrays = {name: getattr(self, name)[rows] for name in _PER_ROW}
        return Calls(**arrays, details={name: values[rows] for name, values in self.details.items()})

    @staticmethod
    def concatenate(parts: list["Calls"]) -> "Calls":
        """Return the calls of all `parts`, one after the other."""
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _PER_ROW}
        details = {name: np.concatenate([part.details[name] for part in parts]) for name in parts[0].details}
        return Calls(**arrays, details=details)


_PER_ROW = ("scores", "best", "confidence", "novelty", "ambiguous", "novel")
