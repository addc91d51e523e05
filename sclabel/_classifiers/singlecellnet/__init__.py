"""SingleCellNet: a random forest on which of two genes is the higher."""

from sclabel._classifiers.singlecellnet.method import SingleCellNet

__all__ = ["SingleCellNet"]
