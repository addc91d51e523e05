"""Plots of stored results. Each takes ``ax=`` and returns its Axes."""

from sclabel.pl._benchmark import benchmark
from sclabel.pl._calibration import calibration
from sclabel.pl._composition import composition
from sclabel.pl._confidence import confidence
from sclabel.pl._confusion import confusion
from sclabel.pl._correctness import correctness
from sclabel.pl._markers import markers
from sclabel.pl._per_type import per_type
from sclabel.pl._pr import pr
from sclabel.pl._project import project
from sclabel.pl._reference_sweep import reference_sweep
from sclabel.pl._review import review
from sclabel.pl._robustness import robustness
from sclabel.pl._roc import roc
from sclabel.pl._scores import scores

__all__ = [
    "benchmark",
    "calibration",
    "composition",
    "confidence",
    "confusion",
    "correctness",
    "markers",
    "per_type",
    "pr",
    "project",
    "reference_sweep",
    "review",
    "robustness",
    "roc",
    "scores",
]
