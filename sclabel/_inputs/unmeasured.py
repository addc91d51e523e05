"""Telling unmeasured genes from unexpressed ones, in a binarised sample of rows.

A gene that is off still leaves a stray count now and then, so beside measured genes that no cell detects there are
about as many that a cell or two do. Zeros that fill a gap have no such neighbours.
"""

import numpy as np
from scipy.sparse import csr_array

from sclabel._inputs.detections import Detections
from sclabel._kernels.sparse_rows import times
from sclabel._util.typing import Bools, Floats, Ints

FEWEST_CELLS = 32
_FEWEST_GENES = 50
_STRAY = 2
"""A gene with up to this many detections is nearly absent."""
_EXPECTED = 8
"""The expected number of detections from which a gene's absence is informative."""
_GAP, _GAP_WITHOUT_REFERENCE = 10, 30
"""Absent genes for each nearly absent one: among the expected genes, and among all where nothing is expected."""
_LEAST_SHARE = 0.05
"""The share of the expected detections that must be absent."""
_SEARCHED_GENES = 1000
_NEIGHBOUR_SEEDS = 24
_ROUNDS = 5
_MEMBER = 0.25
"""A cell joins a block if it has under this share of what outsiders have on the block's absent genes."""


def lacks_expected(seen: Ints, expected: Floats) -> bool:
    """Whether cells with `seen` detections of each gene were not measured on many that other cells detect."""
    if not expected[seen > 0].any():
        return bool(seen.any() and np.count_nonzero(expected) >= _FEWEST_GENES)
    expected = expected * (seen.sum() / expected[seen > 0].sum())
    # Detection of lowly expressed genes varies between studies, so also test the higher ones alone.
    return any(
        _has_gap(seen[telling], _GAP) and np.average(seen[telling] == 0, weights=expected[telling]) > _LEAST_SHARE
        for telling in (expected >= _EXPECTED, expected >= 8 * _EXPECTED)
    )


def is_padded(seen: Ints) -> bool:
    """Whether many genes were not measured, judged without other cells to compare with."""
    return _has_gap(seen, _GAP_WITHOUT_REFERENCE)


def find_blocks(sample: Detections) -> list[Bools]:
    """Return, for each group of rows that was not measured on genes that the others detect, those genes.

    The groups with the most such genes come first. Each grows from a seed: adjacent rows, as ``concat`` leaves them,
    or a row's nearest neighbours, for cells that were shuffled since.
    """
    if len(sample.rows) < 2 * FEWEST_CELLS:
        return []
    totals, n_genes = sample.totals, len(sample.totals)
    groups = _grow(sample.on_genes(np.argsort(np.arange(n_genes) - totals * n_genes)[:_SEARCHED_GENES]))
    blocks: dict[bytes, Bools] = {}
    for members, seen in zip(groups, sample.totals_of(groups) if len(groups) else (), strict=True):
        if lacks_expected(seen, totals - seen):
            # A gene that the other cells hardly detect may only have been missed in the sample.
            absent = (seen == 0) & (totals * min(1, members.sum() / (~members).sum()) >= _EXPECTED)
            blocks[absent.tobytes()] = absent
    return sorted(blocks.values(), key=lambda absent: -totals[absent].sum())


def block_of_rows(absent: Floats, shares: Floats, rows: csr_array) -> Ints:
    """Return the first block that each row fits, or the number of blocks. `absent` is genes x blocks.

    A row fits if it has next to none of the absent genes, although outsiders have `shares` of their genes there.
    """
    depths = np.diff(rows.indptr)[:, None]
    hits = csr_array((np.ones(rows.nnz, np.float32), rows.indices, rows.indptr), rows.shape) @ absent
    fits = (hits <= 0.05 * shares * depths) & ((1 - shares) ** depths < 0.01)
    return np.column_stack([fits, np.ones(len(fits), dtype=bool)]).argmax(axis=1)


def _has_gap(seen: Ints, ratio: float) -> bool:
    n_absent, n_stray = np.count_nonzero(seen == 0), np.count_nonzero((seen > 0) & (seen <= _STRAY))
    return bool(n_absent >= max(_FEWEST_GENES, ratio * (n_stray + 1)))


def _seeds(detected: csr_array, depths: Ints) -> Bools:
    """Return seeds x rows."""
    n_rows = len(depths)
    adjacent = np.arange(n_rows) // FEWEST_CELLS == np.arange(n_rows // FEWEST_CELLS)[:, None]
    centres = detected[np.linspace(0, n_rows - 1, _NEIGHBOUR_SEEDS).astype(int)].toarray()
    cosines = times(detected, centres.T).T / np.sqrt(np.maximum(depths, 1), dtype=np.float32)
    return np.vstack([adjacent, cosines >= np.partition(cosines, -FEWEST_CELLS, axis=1)[:, [-FEWEST_CELLS]]])


def _grow(detected: csr_array) -> Bools:
    """Find in turn the genes that a seed lacks and the rows that lack them. Return the distinct groups that last."""
    flags = csr_array((np.ones(detected.nnz, bool), detected.indices, detected.indptr), detected.shape).toarray()
    depths, bits = np.diff(detected.indptr), np.packbits(flags, axis=1)
    members = _seeds(detected, depths)
    for _ in range(_ROUNDS):
        present = np.array([np.bitwise_or.reduce(bits[rows]) for rows in members])
        absent = np.unpackbits(~present, axis=1, count=detected.shape[1])
        telling = absent.sum(axis=1) >= min(_FEWEST_GENES, _LEAST_SHARE * detected.shape[1])
        if not telling.any():
            return members[telling]
        members, hits = members[telling], times(detected, absent[telling].T.astype(np.float32)).T
        outside = ~members
        shares = (hits * outside).sum(axis=1) / np.maximum((outside * depths).sum(axis=1), 1)
        members = hits < _MEMBER * shares[:, None] * depths
        members = members[(members.sum(axis=1) >= FEWEST_CELLS) & (shares > _LEAST_SHARE / 2) & ~members.all(axis=1)]
        if not len(members):
            break
        members = members[np.unique([np.packbits(row).tobytes() for row in members], return_index=True)[1]]
    return members
