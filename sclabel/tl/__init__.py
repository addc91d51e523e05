"""Tools: label cells and clusters, and judge the labels."""

from sclabel.tl._annotate import annotate
from sclabel.tl._fit import fit
from sclabel.tl._transfer import transfer
from sclabel.tl._weighted_bootstrap import weighted_bootstrap

__all__: list[str] = [
    "annotate",
    "fit",
    "transfer",
    "weighted_bootstrap",
    # one name a line
]
