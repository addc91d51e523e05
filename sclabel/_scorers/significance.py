"""What the scorers that test each set share: the genes to compare it with, and how p-values are reported."""

import math
from typing import Literal, get_args

import numpy as np
from scipy.sparse import csr_array

from sclabel._kernels.fdr import log_benjamini_hochberg
from sclabel._scorers.listed_genes import listed_members
from sclabel._scorers.spec import GeneSets
from sclabel._util.options import check_choice
from sclabel._util.typing import Floats, Ints

Universe = Literal["measured", "markers"]
"""All genes of the matrix, or only those that are in some set."""


def check_universe(universe: object) -> None:
    """Refuse an unknown universe."""
    check_choice("universe", universe, get_args(Universe))


def within(universe: Universe, sets: GeneSets, n_genes: int) -> tuple[Ints, csr_array]:
    """Return the universe's ascending columns, and sets x those columns with 1 for each member."""
    if universe == "markers":
        return listed_members(sets, n_genes)
    return np.arange(n_genes), sets.members(n_genes).sign()


def minus_log10(log_pvalues: Floats) -> Floats:
    """Turn natural logs of p-values into scores."""
    return np.abs(log_pvalues) / math.log(10)


def pvalue_and_fdr(log_pvalues: Floats) -> tuple[Floats, Floats]:
    """Return rows x sets of p-values, and of false discovery rates over the sets of each row."""
    return np.exp(log_pvalues), np.exp(log_benjamini_hochberg(log_pvalues))
