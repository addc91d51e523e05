"""Stored results as tables, under the true type names."""

from sclabel.get._composition import composition
from sclabel.get._results import evidence, labels, scores
from sclabel.get._tables import metrics, review

__all__ = [
    "composition",
    "evidence",
    "labels",
    "metrics",
    "review",
    "scores",
]
