"""Seurat's label transfer: a shared embedding, anchors between mutual neighbours, and their weighted vote."""

from sclabel._classifiers.seurat.method import Seurat

__all__ = ["Seurat"]
