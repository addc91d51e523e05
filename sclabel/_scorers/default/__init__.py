"""The default marker method. ``docs/methods/default-markers.md`` gives its formulas."""

from sclabel._scorers.default.scorer import MarkerDefault

__all__ = ["MarkerDefault"]
