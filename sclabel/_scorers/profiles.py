"""What the scorers that compare whole profiles share: the sets as one matrix of genes x sets."""

import numpy as np
from scipy.sparse import csr_array

from sclabel._scorers.spec import UNMEASURED, GeneSets
from sclabel._util.typing import Ints


def profiles_of(sets: GeneSets, *, binarise: bool, keep_unmeasured: bool = False) -> tuple[Ints, csr_array]:
    """Return the signature's genes as ascending columns, and genes x sets.

    It is the continuous signature if there is one and not `binarise`; otherwise 0/1 over the positive markers.
    """
    if sets.signature is None or binarise:
        profiles = csr_array((sets.weights > 0).T, dtype=np.float64)
        used = np.diff(profiles.indptr) > 0
    else:
        profiles = csr_array(sets.signature, dtype=np.float64)
        used = np.ones(len(sets.columns), dtype=bool)
    genes = np.flatnonzero(used & (keep_unmeasured | (sets.columns != UNMEASURED)))
    genes = genes[np.argsort(sets.columns[genes], kind="stable")]
    return sets.columns[genes], profiles[genes]


def has_contrast(profiles: csr_array) -> bool:
    """Return whether some set's profile differs between genes."""
    return profiles.shape[0] > 1 and bool((profiles.min(axis=0).toarray() < profiles.max(axis=0).toarray()).any())


def check_contrast(method: str, profiles: csr_array) -> None:
    """Refuse a signature in which every profile is constant."""
    if not has_contrast(profiles):
        raise ValueError(
            f"{method} compares a set's markers with those of the other sets, but no set differs among the "
            f"{profiles.shape[0]:,} marker genes. Pass at least two different sets, or use sl.tl.annotate."
        )
