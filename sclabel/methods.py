"""The options of each method. Pass one as ``method=`` wherever the method's name would do."""

from dataclasses import dataclass

from sclabel._classifiers.cellid import CelliDTransfer
from sclabel._classifiers.default import Default
from sclabel._classifiers.estimator import Estimator
from sclabel._classifiers.itclust import ItClust
from sclabel._classifiers.logistic import Logistic
from sclabel._classifiers.seurat import Seurat
from sclabel._classifiers.signacx import SignacX
from sclabel._classifiers.singlecellnet import SingleCellNet
from sclabel._classifiers.singler import SingleR
from sclabel._scorers.aucell import AUCell
from sclabel._scorers.cellid import CelliDMarkers
from sclabel._scorers.cibersort import Cibersort
from sclabel._scorers.default import MarkerDefault
from sclabel._scorers.gsea import GSEA
from sclabel._scorers.gsva import GSVA
from sclabel._scorers.metaneighbor import MetaNeighbor
from sclabel._scorers.ora import ORA
from sclabel._scorers.ssgsea import SsGSEA
from sclabel._scorers.ucell import UCell

__all__ = [
    "GSEA",
    "GSVA",
    "ORA",
    "AUCell",
    "CelliD",
    "Cibersort",
    "Default",
    "Estimator",
    "ItClust",
    "Logistic",
    "MarkerDefault",
    "MetaNeighbor",
    "Seurat",
    "SignacX",
    "SingleCellNet",
    "SingleR",
    "SsGSEA",
    "UCell",
]


@dataclass(frozen=True, kw_only=True)
class CelliD(CelliDTransfer, CelliDMarkers):
    """Label each cell by the genes that lie nearest to it in a multiple correspondence analysis.

    After Cortal et al. (2021), doi:10.1038/s41587-021-00896-6. It works on log-normalised values, from a reference in
    :func:`~sclabel.tl.transfer` and from markers in :func:`~sclabel.tl.annotate`. A type's score is -log10 of the
    adjusted p-value of its overlap with the cell's signature, and cells with no score above 2 are ``"Unknown"``.
    Signatures are relative to the other query cells, so the query should hold several types. Unlike the original, it
    keeps gene sets of fewer than 10 genes.

    Parameters
    ----------
    n_genes
        Where there are more genes, this many of the most variable are used, and any markers.
    n_dims
        Dimensions of the analysis.
    n_features
        Genes in a signature, but at most a third of all.
    level
        With a reference: ``"group"`` compares a cell with each type's signature, ``"cell"`` with each reference cell's.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, markers = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type", method=sl.methods.CelliD(level="cell"))
    >>> sl.tl.annotate(query, markers, method=sl.methods.CelliD(n_features=50))
    """
