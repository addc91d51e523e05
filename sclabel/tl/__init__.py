"""Tools: label cells and clusters, and judge the labels."""

from sclabel.tl._annotate import annotate
from sclabel.tl._aucell import aucell
from sclabel.tl._audit import audit
from sclabel.tl._benchmark import benchmark
from sclabel.tl._cibersort import cibersort
from sclabel.tl._coarsen import coarsen
from sclabel.tl._consensus import consensus
from sclabel.tl._derive_markers import derive_markers
from sclabel.tl._evaluate import evaluate
from sclabel.tl._fit import fit
from sclabel.tl._gsea import gsea
from sclabel.tl._gsva import gsva
from sclabel.tl._harmonize import harmonize
from sclabel.tl._metaneighbor import metaneighbor
from sclabel.tl._ora import ora
from sclabel.tl._project import project
from sclabel.tl._reference_sweep import reference_sweep
from sclabel.tl._review import review
from sclabel.tl._robustness import robustness
from sclabel.tl._ssgsea import ssgsea
from sclabel.tl._to_ontology import to_ontology
from sclabel.tl._transfer import transfer
from sclabel.tl._ucell import ucell
from sclabel.tl._weighted_bootstrap import weighted_bootstrap

__all__ = [
    "annotate",
    "aucell",
    "audit",
    "benchmark",
    "cibersort",
    "coarsen",
    "consensus",
    "derive_markers",
    "evaluate",
    "fit",
    "gsea",
    "gsva",
    "harmonize",
    "metaneighbor",
    "ora",
    "project",
    "reference_sweep",
    "review",
    "robustness",
    "ssgsea",
    "to_ontology",
    "transfer",
    "ucell",
    "weighted_bootstrap",
]
