"""The genes behind the calls."""

import numpy as np

from sclabel._classifiers.default.discriminant import Discriminant
from sclabel._classifiers.default.mixture import say
from sclabel._classifiers.default.rows import largest, unit
from sclabel._classifiers.spec import State
from sclabel._core.calls import NO_TYPE, Calls, Floats, Ints
from sclabel._core.cells import Cells
from sclabel._kernels.group_stats import group_means

NO_GENE = -1
_N_GENES = 20
_CELLS_PER_GROUP = 100
"""Enough to rank the leading genes, and few enough to read from a file at little cost."""


def find_evidence(state: State, query: Cells, calls: Calls) -> State:
    """Return the arrays that :meth:`Default.evidence` describes."""
    discriminant, n_types = Discriminant.from_state(state), len(state["means"])
    groups = np.where(calls.best == NO_TYPE, NO_TYPE, calls.best + n_types * calls.novel)
    sizes = np.bincount(groups[groups != NO_TYPE], minlength=2 * n_types)
    means: Floats = np.zeros((2 * n_types, query.n_genes))
    if sizes.any():
        rows = np.sort(np.concatenate([_spaced(np.flatnonzero(groups == group)) for group in np.flatnonzero(sizes)]))
        means = group_means(query.take(rows), groups[rows], 2 * n_types)
    known, novel = means[:n_types], means[n_types:]

    support = np.zeros_like(known)
    above_average = unit(known[:, discriminant.markers]) - unit(discriminant.centres).mean(axis=0) * (n_types > 1)
    weights = discriminant.weights.T if n_types > 1 else discriminant.centres
    support[:, discriminant.markers] = np.maximum(above_average, 0) * weights

    differences = novel - state["means"]
    if sizes[:n_types].any():
        # What all known types show too comes from the study, not from the novel cells.
        beyond_study = differences - say(sizes[:n_types]) @ (known - state["means"])
        differences = beyond_study.clip(np.minimum(differences, 0), np.maximum(differences, 0))
    differences[sizes[n_types:] == 0] = 0
    return {
        "type_cells": sizes[:n_types],
        **_leading("type", support, support),
        "novel_cells": sizes[n_types:],
        **_leading("novel", differences, np.abs(differences)),
    }


def _spaced(rows: Ints) -> Ints:
    return rows[:: -(-len(rows) // _CELLS_PER_GROUP)]


def _leading(name: str, effects: Floats, strengths: Floats) -> State:
    genes = largest(strengths, _N_GENES)
    real = np.take_along_axis(strengths, genes, axis=1) > 0
    return {
        f"{name}_genes": np.where(real, genes, NO_GENE).astype(np.int32),
        f"{name}_effects": np.where(real, np.take_along_axis(effects, genes, axis=1), 0).astype(np.float32),
    }
