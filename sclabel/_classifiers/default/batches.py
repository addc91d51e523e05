"""Labelling a query: learn from a bounded sample of each batch, then stream all other cells once."""

import functools
from collections.abc import Mapping

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.confidence import Chances, chances
from sclabel._classifiers.default.discriminant import Discriminant
from sclabel._classifiers.default.labeller import Adapted, Unadapted
from sclabel._classifiers.default.parameters import Parameters
from sclabel._classifiers.default.rows import roots
from sclabel._classifiers.spec import SHALLOW_BATCH, rows_by_batch
from sclabel._matrix.cells import Cells
from sclabel._util.typing import Bools, Ints

_SAMPLE_CELLS = 8000
"""These hold eight cells of a type that is one in a thousand."""
_FEWEST_CELLS = 100
"""A smaller batch is labelled by what is learnt from the whole query."""
_BLOCK_ROWS = 4000
"""Keeps the cells x types tables of a block in the processor's cache."""
_WHOLE_QUERY = SHALLOW_BATCH - 1


def label_each(discriminant: Discriminant, query: Cells) -> tuple[Chances, Bools]:
    """Label each cell by the reference alone, and flag those without any marker."""
    label = functools.partial(_label_block, Unadapted.of(discriminant), discriminant.parameters)
    *found, empty = query.stack(label, max_rows=_BLOCK_ROWS)
    return Chances(*found), empty


def label_batches(discriminant: Discriminant, query: Cells, batches: Ints, seed: int) -> tuple[Chances, Bools]:
    """Label the cells by the reference and by the others of their batch, and flag those without any marker."""
    members, homes = rows_by_batch(batches), batches.copy()
    for batch, rows in list(members.items()):
        if len(rows) < _FEWEST_CELLS and batch != SHALLOW_BATCH:
            homes[members.pop(batch)] = _WHOLE_QUERY
    if (homes == _WHOLE_QUERY).any():
        members[_WHOLE_QUERY] = np.flatnonzero(batches != SHALLOW_BATCH)

    learnt = dict(
        zip(
            members,
            query.parallel_map(functools.partial(_learn, discriminant, query, seed), list(members.values())),
            strict=True,
        )
    )
    like = next(iter(learnt.values()))[2]
    found = Chances._make(np.zeros((query.n_cells, *values.shape[1:]), values.dtype) for values in like)
    left, empty = np.ones(query.n_cells, dtype=bool), np.zeros(query.n_cells, dtype=bool)
    for batch, (_, rows, sampled) in learnt.items():
        own = homes[rows] == batch
        _fill(found, rows[own], Chances._make(values[own] for values in sampled))
        left[rows[own]] = False

    # If most rows are left, reading them all is quicker than skipping some.
    read = np.flatnonzero(left | (left.mean() > 0.5))
    labellers = {batch: labeller for batch, (labeller, _, _) in learnt.items()}
    label = functools.partial(_label, labellers, discriminant.parameters)
    for parts in query.take(read).map(label, read, homes[read], left[read], max_rows=_BLOCK_ROWS):
        for rows, part, without_markers in parts:
            _fill(found, rows, part)
            empty[rows] = without_markers
    return found, empty


def _learn(
    discriminant: Discriminant, query: Cells, seed: int, rows: Ints
) -> tuple[Adapted | Unadapted, Ints, Chances]:
    """Return what a sample of these rows teaches, and the sample's rows with their result."""
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.choice(rows, min(len(rows), _SAMPLE_CELLS), replace=False))
    sample = query.take(rows).sparse(roots)
    filled = np.flatnonzero(np.diff(sample.indptr))
    if not len(filled):
        unadapted = Unadapted.of(discriminant)
        return unadapted, filled, chances(unadapted.evidence(sample[:0]), discriminant.parameters, adapted=False)
    adapted, evidence = Adapted.learn(
        discriminant, sample if len(filled) == len(rows) else sample[filled], rng, query.n_threads
    )
    return adapted, rows[filled], chances(evidence, discriminant.parameters, adapted=True)


def _label(
    labellers: Mapping[int, Adapted | Unadapted],
    parameters: Parameters,
    block: csr_array,
    rows: Ints,
    homes: Ints,
    wanted: Bools,
) -> list[tuple[Ints, Chances, Bools]]:
    """Return, for each batch, its wanted `rows`, their result, and which of them have no marker."""
    parts, chosen = [], np.flatnonzero(wanted)
    for home, own in rows_by_batch(homes[chosen]).items() if len(chosen) else ():
        cells = block if len(own) == len(rows) else block[chosen[own]]
        *found, empty = _label_block(labellers[home], parameters, cells)
        parts.append((rows[chosen[own]], Chances(*found), empty))
    return parts


def _label_block(labeller: Adapted | Unadapted, parameters: Parameters, block: csr_array) -> tuple[np.ndarray, ...]:
    found = chances(labeller.evidence(roots(block)), parameters, adapted=isinstance(labeller, Adapted))
    return *found, np.diff(block.indptr) == 0


def _fill(whole: Chances, rows: Ints, part: Chances) -> None:
    for into, values in zip(whole, part, strict=True):
        into[rows] = values
