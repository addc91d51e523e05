"""Preprocessing: genes, cluster means, reference design and the input check."""

from sclabel._workflows.check_report import Report
from sclabel.pp._cap_reference import cap_reference
from sclabel.pp._check import check
from sclabel.pp._cluster_means import cluster_means
from sclabel.pp._hvg_pearson import hvg_pearson
from sclabel.pp._log_l2 import log_l2
from sclabel.pp._mosaic import mosaic

__all__ = [
    "Report",
    "cap_reference",
    "check",
    "cluster_means",
    "hvg_pearson",
    "log_l2",
    "mosaic",
]
