"""Single cells simulated from bulk profiles, so that a model is trained on data with dropouts."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from sclabel._matrix.scale import TOTAL
from sclabel._util.typing import Floats, Ints


def draw_cells(logs: csr_array, labels: Ints, depths: Floats, draw: Callable[[Floats], Any]) -> tuple[csr_array, Ints]:
    """Return the counts of one cell for each type and depth, and the profile that each came from.

    `draw` turns one type's expected counts into whole ones.
    """
    rows = [np.resize(np.flatnonzero(labels == label), len(depths)) for label in range(labels.max() + 1)]
    blocks = [csr_array(draw(np.expm1(logs[own].toarray()) * (depths[:, None] / TOTAL))) for own in rows]
    return csr_array(vstack(blocks, format="csr"), dtype=np.float32), np.concatenate(rows)
