"""The options of each method. Pass one as ``method=`` wherever the method's name would do."""

from sclabel._classifiers.default import Default
from sclabel._classifiers.estimator import Estimator
from sclabel._classifiers.itclust import ItClust
from sclabel._classifiers.logistic import Logistic
from sclabel._classifiers.signacx import SignacX
from sclabel._classifiers.singlecellnet import SingleCellNet
from sclabel._classifiers.singler import SingleR
from sclabel._scorers.aucell import AUCell
from sclabel._scorers.default import MarkerDefault
from sclabel._scorers.gsva import GSVA
from sclabel._scorers.ssgsea import SsGSEA
from sclabel._scorers.ucell import UCell

__all__: list[str] = [
    # one name a line
    "Estimator",
    "SignacX",
    "ItClust",
    "SingleCellNet",
    "MarkerDefault",
    "Default",
    "SingleR",
    "GSVA",
    "SsGSEA",
    "AUCell",
    "UCell",
    "Logistic",
]
