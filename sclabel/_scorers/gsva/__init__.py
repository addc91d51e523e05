"""Gene set variation analysis (Hänzelmann, Castelo and Guinney 2013)."""

from sclabel._scorers.gsva.method import GSVA

__all__ = ["GSVA"]
