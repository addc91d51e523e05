"""Stored results as tables, under the true type names."""

from sclabel.get._results import evidence, labels, scores
from sclabel.get._tables import metrics, review

__all__: list[str] = [
    "evidence",
    "labels",
    "metrics",
    "review",
    "scores",
    # one name a line
]
