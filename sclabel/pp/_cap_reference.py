"""A reference with at most so many cells of each type."""

import numpy as np
from anndata import AnnData

from sclabel._kernels.sampling import random_ranks
from sclabel._labels.columns import MISSING, check_anndata, obs_groups
from sclabel._util.messages import warn
from sclabel._util.options import check_count
from sclabel._workflows.classify import Seed


def cap_reference(reference: AnnData, labels: str, max_cells: int, *, rng: Seed = 0) -> AnnData:
    """Return a copy with at most `max_cells` cells of each type, drawn without replacement and in their order.

    With the same seed, a smaller cap gives a subset of a larger one. Cells without a label are left out.

    Examples
    --------
    >>> import sclabel as sl
    >>> capped = sl.pp.cap_reference(sl.datasets.pbmc().reference, "cell_type", 20)
    >>> int(capped.obs["cell_type"].value_counts().max())
    20
    """
    check_anndata(reference, "reference")
    check_count("max_cells", max_cells)
    codes = obs_groups(reference, labels, "labels", "reference").codes
    if (codes == MISSING).any():
        warn(f"Left out {(codes == MISSING).sum():,} of {len(codes):,} cells of reference: their label is missing.")
    keep = (random_ranks(codes, np.random.default_rng(rng)) < max_cells) & (codes != MISSING)
    return reference[keep].to_memory(copy=True)
