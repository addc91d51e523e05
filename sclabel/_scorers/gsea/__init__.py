"""Preranked GSEA (Subramanian et al. 2005): whether a set is enriched at the top of a row's ranking."""

from sclabel._scorers.gsea.method import GSEA

__all__ = ["GSEA"]
