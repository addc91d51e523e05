"""Stored results as tables, under the true type names."""

from sclabel.get._results import evidence, labels, scores
from sclabel.get._tables import metrics, review

__all__ = [
    "evidence",
    "labels",
    "metrics",
    "review",
    "scores",
]
