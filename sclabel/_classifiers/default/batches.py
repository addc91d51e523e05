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
    labellers = {0: Unadapted.of(discriminant)}
    return _stream(labellers, discriminant.parameters, query, np.zeros(query.n_cells, np.int32))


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
    left = np.ones(query.n_cells, dtype=bool)
    for batch, (_, rows, _) in learnt.items():
        left[rows[homes[rows] == batch]] = False
    labellers = {batch: labeller for batch, (labeller, _, _) in learnt.items()}
    if left.mean() > 0.5:  # Reading every row is then quicker than skipping some.
        found, empty = _stream(labellers, discriminant.parameters, query, homes)
    else:
        like = next(iter(learnt.values()))[2]
        found = Chances._make(np.zeros((query.n_cells, *values.shape[1:]), values.dtype) for values in like)
        empty = np.zeros(query.n_cells, dtype=bool)
        if left.any():
            rest, empty[left] = _stream(
                labellers, discriminant.parameters, query.take(np.flatnonzero(left)), homes[left]
            )
            _fill(found, left, rest)
    for batch, (_, rows, sampled) in learnt.items():
        own = homes[rows] == batch
        _fill(found, rows[own], Chances._make(values[own] for values in sampled))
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
    adapted, evidence = Adapted.learn(discriminant, sample if len(filled) == len(rows) else sample[filled], rng)
    return adapted, rows[filled], chances(evidence, discriminant.parameters, adapted=True)


def _stream(
    labellers: Mapping[int, Adapted | Unadapted], parameters: Parameters, query: Cells, homes: Ints
) -> tuple[Chances, Bools]:
    *found, empty = query.stack(functools.partial(_label, labellers, parameters), homes, max_rows=_BLOCK_ROWS)
    return Chances(*found), empty


def _label(
    labellers: Mapping[int, Adapted | Unadapted], parameters: Parameters, block: csr_array, homes: Ints
) -> tuple[np.ndarray, ...]:
    block, members = roots(block), rows_by_batch(homes)
    parts = [
        chances(
            labellers[home].evidence(block if len(members) == 1 else block[rows]),
            parameters,
            adapted=isinstance(labellers[home], Adapted),
        )
        for home, rows in members.items()
    ]
    order = np.argsort(np.concatenate(list(members.values())))
    return *(np.concatenate(values)[order] for values in zip(*parts, strict=True)), np.diff(block.indptr) == 0


def _fill(whole: Chances, rows: Ints | Bools, part: Chances) -> None:
    for into, values in zip(whole, part, strict=True):
        into[rows] = values
