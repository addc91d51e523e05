"""The transfer methods, by name."""

from sclabel._classifiers.cellid import CelliDTransfer
from sclabel._classifiers.celltypist import CellTypist
from sclabel._classifiers.default import Default
from sclabel._classifiers.itclust import ItClust
from sclabel._classifiers.logistic import Logistic
from sclabel._classifiers.seurat import Seurat
from sclabel._classifiers.signacx import SignacX
from sclabel._classifiers.singlecellnet import SingleCellNet
from sclabel._classifiers.singler import SingleR
from sclabel._classifiers.spec import Classifier

_METHODS: tuple[type[Classifier], ...] = (
    CelliDTransfer,
    Seurat,
    SignacX,
    ItClust,
    SingleCellNet,
    Default,
    SingleR,
    Logistic,
)

CLASSIFIERS = {method.name: method for method in _METHODS}
STORED_CLASSIFIERS = CLASSIFIERS | {CellTypist.name: CellTypist}
"""Those that a model file may name, whether or not sclabel can fit them."""
