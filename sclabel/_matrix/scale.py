"""The scales of expression: what a stored matrix holds, and what a method may ask for."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from scipy.sparse import csr_array

Scale = Literal["given", "unlogged", "counts", "linear", "log"]
"""What a method may ask for.

``"given"`` is the stored values, and ``"unlogged"`` those with any logarithm undone. ``"linear"`` is counts per 10,000
and ``"log"`` its natural log1p. ``"counts"`` is whole multiples of each cell's smallest value, which recovers UMI
counts from any normalisation.
"""


TOTAL = 10_000.0
LARGEST_LOG = 32.0
"""No log value is larger: in base 2 it stands for four billion."""
PSEUDOCOUNT = 0.001
"""That of :func:`sclabel.pp.log_l2`."""


@dataclass(frozen=True)
class Values:
    """What a matrix holds."""

    kind: Literal["counts", "linear", "log", "log_l2", "scaled", "mixed", "unclear"]
    base: float | None = None
    """The base of log values."""
    factor: float | None = None
    """What brings un-logged values to counts per 10,000. ``None``: each cell needs its own, from its total."""
    certain: bool = True
    """The values determine the kind. Otherwise it is only the most likely one."""

    @property
    def usable(self) -> bool:
        """Whether expression can be recovered from these values."""
        return self.kind not in ("scaled", "mixed", "unclear")

    def __str__(self) -> str:
        if self.kind == "log":
            return f"log values (base {'e' if self.base == math.e else f'{self.base:.3g}'})"
        return {
            "counts": "counts",
            "linear": "linear values",
            "log_l2": "log_l2 values",
            "scaled": "scaled values",
            "mixed": "counts in some cells and log values in others",
            "unclear": "values of an unclear scale",
        }[self.kind]


def lift_log_l2(block: csr_array) -> Any:
    """Return dense log1p(1000 x) from log_l2 values: the same but for each row's length, with zeros at zero again."""
    dense = block.toarray()
    floor = dense.min(axis=1, keepdims=True)
    return (dense - floor) * (math.log(PSEUDOCOUNT) / floor)
