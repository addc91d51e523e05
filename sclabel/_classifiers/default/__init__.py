"""The default transfer method: a discriminant from the reference, weighed against the query's own structure."""

from sclabel._classifiers.default.method import Default

__all__ = ["Default"]
