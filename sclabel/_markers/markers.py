"""Marker genes of cell types, in the one form that the rest of the package reads."""
