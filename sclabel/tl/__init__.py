"""Tools: label cells and clusters, and judge the labels."""

from sclabel.tl._annotate import annotate
from sclabel.tl._aucell import aucell
from sclabel.tl._derive_markers import derive_markers
from sclabel.tl._fit import fit
from sclabel.tl._gsva import gsva
from sclabel.tl._robustness import robustness
from sclabel.tl._ssgsea import ssgsea
from sclabel.tl._transfer import transfer
from sclabel.tl._ucell import ucell
from sclabel.tl._weighted_bootstrap import weighted_bootstrap

__all__: list[str] = [
    "annotate",
    "derive_markers",
    "fit",
    "transfer",
    "weighted_bootstrap",
    "gsva",
    "ssgsea",
    "aucell",
    "ucell",
    "robustness",
    # one name a line
]
