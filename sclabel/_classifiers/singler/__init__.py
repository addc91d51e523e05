"""SingleR: rank correlation with reference cells on markers, repeated among the closest types."""

from sclabel._classifiers.singler.method import SingleR

__all__ = ["SingleR"]
