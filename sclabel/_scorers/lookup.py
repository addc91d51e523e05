"""Reading a different few genes from each sparse row."""

import numpy as np
from scipy.sparse import csr_array

from sclabel._util.jit import jit
from sclabel._util.typing import Floats, Ints


def values_at(block: csr_array, wanted: csr_array) -> Floats:
    """Return the block's value at each stored entry of `wanted`, which has the same shape, in their order.

    Neither needs sorted columns, and `wanted` may repeat one.
    """
    places = wanted.indices.astype(np.int32, copy=False), wanted.indptr.astype(np.int32, copy=False)
    return _values_at(block.data.astype(np.float64, copy=False), block.indices, block.indptr, *places, block.shape[1])


@jit
def _values_at(data: Floats, indices: Ints, indptr: Ints, wanted: Ints, starts: Ints, n_columns: int) -> Floats:
    found, row_values = np.empty(len(wanted)), np.zeros(n_columns)
    for row in range(len(indptr) - 1):
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):  # Earlier rows may stay in the others.
            row_values[np.uint32(wanted[at])] = 0.0
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            row_values[np.uint32(indices[at])] = data[at]
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            found[at] = row_values[np.uint32(wanted[at])]
    return found
