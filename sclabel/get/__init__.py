"""Stored results as tables, under the true type names."""

from sclabel.get._results import evidence, labels, scores

__all__: list[str] = [
    "evidence",
    "labels",
    "scores",
    # one name a line
]
