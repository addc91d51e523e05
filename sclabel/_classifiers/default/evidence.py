"""The genes behind the calls."""

import numpy as np

from sclabel._classifiers.default.discriminant import Discriminant, presence
from sclabel._classifiers.default.rows import averager, largest, roots, unit
from sclabel._classifiers.default.summary import Summary, shrunk_deviations
from sclabel._classifiers.spec import NO_GENE, GeneEvidence, LeadingGenes
from sclabel._matrix.cells import Cells
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._util.typing import Floats, Ints

_N_GENES = 20
_CELLS_PER_GROUP = 100
"""Enough to rank the leading genes, and few enough to read from a file at little cost."""


def find_evidence(summary: Summary, discriminant: Discriminant, query: Cells, calls: Calls) -> GeneEvidence:
    """Return the genes that speak for each type in its cells, and those that set its novel cells apart."""
    n_types = len(summary.sizes)
    groups = np.where((calls.best == NO_TYPE) | calls.is_doublet, NO_TYPE, calls.best + n_types * calls.novel)
    sizes = np.bincount(groups[groups != NO_TYPE], minlength=2 * n_types)
    means: Floats = np.zeros((2 * n_types, query.n_genes), np.float32)
    if sizes.any():
        rows = np.sort(np.concatenate([_spaced(np.flatnonzero(groups == group)) for group in np.flatnonzero(sizes)]))
        means = (averager(groups[rows], 2 * n_types) @ roots(query.take(rows).sparse())).toarray()
    (known, novel), (n_known, n_novel) = np.split(means, 2), np.split(sizes, 2)

    support = np.zeros_like(known)
    above_average = unit(known[:, summary.markers]) - unit(discriminant.means).mean(axis=0) * (n_types > 1)
    weights = discriminant.rule().weights.T if n_types > 1 else discriminant.means
    support[:, summary.markers] = np.maximum(above_average, 0) * weights

    # What all known types show too comes from the study, not from the novel cells.
    profiles, present = unit(summary.means), presence(n_known, discriminant.parameters)
    differences = unit(novel) - profiles
    beyond_study = differences - present / (present.sum() + 1) @ (unit(known) - profiles)
    differences = beyond_study.clip(np.minimum(differences, 0), np.maximum(differences, 0)) * (n_novel > 0)[:, None]
    differences *= np.linalg.norm(summary.means, axis=1, keepdims=True)
    differences /= shrunk_deviations(summary.type_weights @ summary.variances, discriminant.parameters)
    return GeneEvidence(_leading(n_known, support, support), _leading(n_novel, differences, np.abs(differences)))


def _spaced(rows: Ints) -> Ints:
    return rows[:: -(-len(rows) // _CELLS_PER_GROUP)]


def _leading(n_cells: Ints, effects: Floats, strengths: Floats) -> LeadingGenes:
    genes, used = np.full((len(n_cells), min(_N_GENES, effects.shape[1])), NO_GENE), n_cells > 0
    genes[used] = largest(strengths[used], _N_GENES)
    real = used[:, None] & (np.take_along_axis(strengths, genes, axis=1) > 0)
    effects = np.where(real, np.take_along_axis(effects, genes, axis=1), 0).astype(np.float32)
    return LeadingGenes(n_cells, np.where(real, genes, NO_GENE), effects)
