"""Blood cells that come with scanpy."""

import warnings
from typing import NamedTuple

from anndata import AnnData

from sclabel._markers.markers import Markers

_T_CELLS = (
    "CD4+/CD25 T Reg",
    "CD4+/CD45RA+/CD25- Naive T",
    "CD4+/CD45RO+ Memory",
    "CD8+ Cytotoxic T",
    "CD8+/CD45RA+ Naive Cytotoxic",
)
_BROAD_TYPES = dict.fromkeys(_T_CELLS, "T cell") | {
    "CD14+ Monocyte": "Monocyte",
    "CD19+ B": "B cell",
    "CD34+": "Progenitor",
    "CD56+ NK": "NK cell",
    "Dendritic": "Dendritic cell",
}
_MARKERS = {
    "B cell": ["MS4A1", "CD79A", "CD79B", "BANK1", "FCRLA", "MZB1"],
    "Dendritic cell": ["FCER1A", "CLEC10A", "CST3", "LYZ", "HLA-DQA1", "PLD4"],
    "Monocyte": ["FCGR3A", "LST1", "AIF1", "FCN1", "CFD", "S100A8", "S100A9"],
    "NK cell": ["GNLY", "NKG7", "GZMB", "PRF1", "FGFBP2", "SPON2"],
    "Progenitor": ["PRSS57", "SPINK2", "CYTL1", "EGFL7", "GATA2"],
    "T cell": ["CD3D", "CD3E", "CD3G", "CD2", "IL7R", "CD27"],
}
_NEGATIVE = {"NK cell": ["CD3D", "CD3E", "CD3G"]}


class Example(NamedTuple):
    """What :func:`pbmc` returns."""

    query: AnnData
    """Cells to label, with their true types to compare against."""
    reference: AnnData
    """Other cells of the same experiment."""
    markers: Markers
    """A few genes for each type."""


def pbmc() -> Example:
    """Return 700 blood cells, split into a query and a reference, and markers for their six broad types.

    The cells are scanpy's ``pbmc68k_reduced``, from Zheng et al. 2017 (10x Genomics): 765 genes, as log1p of counts per
    10,000. Even rows form the reference and odd rows the query. ``obs["bulk_labels"]`` holds the study's own labels,
    which it made by correlation with sorted populations, so some are wrong. ``obs["cell_type"]`` merges its five kinds
    of T cell, and ``obs["louvain"]`` and ``obsm["X_umap"]`` are scanpy's. The markers are model-labelled.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, markers = sl.datasets.pbmc()
    >>> query.shape, len(markers)
    ((350, 765), 6)
    """
    import scanpy as sc

    with warnings.catch_warnings(action="ignore"):  # Some releases warn about the old layout of their own file.
        source = sc.datasets.pbmc68k_reduced()
    obs = source.obs[["bulk_labels", "louvain"]].copy()
    obs["cell_type"] = obs["bulk_labels"].astype(str).map(_BROAD_TYPES).astype("category")
    cells = AnnData(source.raw.X, obs=obs, var=source.raw.var[[]], obsm={"X_umap": source.obsm["X_umap"]})
    return Example(cells[1::2].copy(), cells[::2].copy(), Markers(_MARKERS, negative=_NEGATIVE))
