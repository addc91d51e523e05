"""What the rank-based scorers share: they look at a ranking only where it holds a marker."""

import numpy as np
from scipy.sparse import csr_array

from sclabel._scorers.spec import GeneSets
from sclabel._util.typing import Ints

MAX_EXPONENT = 32
"""Of a rank's weight. The published ones are 0.25 and 1, and far larger ones overflow."""


def listed_members(sets: GeneSets, n_genes: int) -> tuple[Ints, csr_array]:
    """Return the ascending columns that are in a set, and sets x those columns with 1 for each member."""
    members = sets.members(n_genes)
    is_listed = np.bincount(members.indices, minlength=n_genes) > 0
    places = (is_listed.cumsum() - 1)[members.indices]
    columns = np.flatnonzero(is_listed)
    return columns, csr_array((np.ones(members.nnz), places, members.indptr), shape=(sets.n_sets, len(columns)))
