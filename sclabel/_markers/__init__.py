"""Marker lists and the files that hold them."""
