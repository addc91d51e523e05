"""The built-in cell types and a small example, neither of which needs a network."""

from sclabel.datasets._markers import markers
from sclabel.datasets._pbmc import Example, pbmc

__all__ = ["Example", "markers", "pbmc"]
