"""The marker methods, by name."""

from sclabel._scorers.aucell import AUCell
from sclabel._scorers.cellid import CelliDMarkers
from sclabel._scorers.cibersort import Cibersort
from sclabel._scorers.default import MarkerDefault
from sclabel._scorers.gsea import GSEA
from sclabel._scorers.gsva import GSVA
from sclabel._scorers.metaneighbor import MetaNeighbor
from sclabel._scorers.ora import ORA
from sclabel._scorers.spec import Scorer
from sclabel._scorers.ssgsea import SsGSEA
from sclabel._scorers.ucell import UCell

_METHODS: tuple[type[Scorer], ...] = (
    GSEA,
    ORA,
    Cibersort,
    MetaNeighbor,
    CelliDMarkers,
    MarkerDefault,
    GSVA,
    SsGSEA,
    AUCell,
    UCell,
)

SCORERS = {method.name: method for method in _METHODS}
