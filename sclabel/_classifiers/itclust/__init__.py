"""ItClust: an autoencoder whose codes are drawn to one centre for each type."""

from sclabel._classifiers.itclust.method import ItClust

__all__ = ["ItClust"]
