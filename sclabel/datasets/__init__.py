"""A small example that needs no network."""

from sclabel.datasets._pbmc import Example, pbmc

__all__ = ["Example", "pbmc"]
