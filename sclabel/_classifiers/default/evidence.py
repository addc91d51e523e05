"""The genes behind the calls."""

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.discriminant import Discriminant, presence
from sclabel._classifiers.default.rows import TINY, largest, roots, squares, unit
from sclabel._classifiers.default.summary import Summary, shrunk_deviations
from sclabel._classifiers.spec import NO_GENE, GeneEvidence, LeadingGenes, rows_by_batch
from sclabel._kernels.group_stats import add_sums
from sclabel._kernels.populations import find_populations
from sclabel._matrix.cells import Cells
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._util.typing import Floats, Ints

_N_GENES = 20
_N_LACKING = 10
_CELLS_PER_GROUP = 100
"""Enough to rank the leading genes, and few enough to read from a file at little cost."""
_NO_GROUP = -1


def find_evidence(
    summary: Summary, discriminant: Discriminant, query: Cells, calls: Calls, clusters: Ints | None
) -> GeneEvidence:
    """Return the genes that speak for each type in its cells, and those that set each group of novel cells apart."""
    n_types, singlets = len(summary.sizes), (calls.best != NO_TYPE) & ~calls.is_doublet
    groups = np.where(singlets & ~calls.novel, calls.best, _NO_GROUP)
    n_known = np.bincount(groups[groups != NO_TYPE], minlength=n_types)
    rows, of_row, names, n_novel = _novel_groups(query, np.flatnonzero(singlets & calls.novel), clusters)
    groups[rows] = n_types + of_row
    known, novel = np.split(_means(query.on("unlogged"), groups, n_types + len(names)), [n_types])

    above_average = unit(known[:, summary.markers]) - unit(discriminant.means).mean(axis=0) * (n_types > 1)
    weights = discriminant.rule().weights.T if n_types > 1 else discriminant.means
    supporting, support = _leading(np.maximum(above_average, 0) * weights * (n_known > 0)[:, None], _N_GENES)
    supporting = np.where(supporting == NO_GENE, NO_GENE, summary.markers[supporting])

    # What all known types show too comes from the study, not from the novel cells.
    votes = np.bincount(of_row * n_types + calls.best[rows], minlength=len(names) * n_types)
    nearest = votes.reshape(-1, n_types).argmax(axis=1)
    expected, present = summary.means[nearest], presence(n_known, discriminant.parameters)
    in_query, in_reference = (present / np.sqrt(squares(means) + TINY) @ means for means in (known, summary.means))
    differences = unit(novel) - unit(expected)
    beyond_study = differences - (in_query - in_reference) / (present.sum() + 1)
    differences = beyond_study.clip(np.minimum(differences, 0), np.maximum(differences, 0))
    differences *= np.linalg.norm(expected, axis=1, keepdims=True)
    differences /= shrunk_deviations(summary.type_weights @ summary.variances, discriminant.parameters)
    # A gene that the query's known cells have too, such as a ribosomal one, helps no one to name the group.
    own_share = np.maximum(1 - in_query / (present.sum() + TINY) / (unit(novel) + TINY), 0)
    gained, gains = _leading(differences * own_share, _N_GENES)
    lacking, losses = _leading(-differences, _N_LACKING)
    types = np.arange(n_types)
    return GeneEvidence(
        LeadingGenes(types, types, n_known, supporting, support),
        LeadingGenes(names, nearest, n_novel, np.hstack([gained, lacking]), np.hstack([gains, -losses])),
    )


def _novel_groups(query: Cells, rows: Ints, clusters: Ints | None) -> tuple[Ints, Ints, Ints, Ints]:
    """Return the novel `rows` to use and the group of each, then each group's cluster or population, and its size."""
    if clusters is not None:
        rows = rows[clusters[rows] >= 0]
        names, groups, sizes = np.unique(clusters[rows], return_inverse=True, return_counts=True)
        return rows, groups, names, sizes
    found = find_populations(query.take(rows).whole() if len(rows) else query.take(rows))
    sizes = np.bincount(found.codes) * len(rows) // max(len(found.rows), 1)
    return rows[found.rows], found.codes, np.arange(len(sizes)), sizes


def _means(query: Cells, groups: Ints, n_groups: int) -> Floats:
    parts = [rows for group, rows in rows_by_batch(groups).items() if group != _NO_GROUP]
    if not parts:
        return np.zeros((n_groups, query.n_genes), np.float32)
    rows = np.sort(np.concatenate([part[:: -(-len(part) // _CELLS_PER_GROUP)] for part in parts]))
    sums = query.take(rows).accumulate(_add_roots, (n_groups, query.n_genes), groups[rows], costly=True)
    return np.divide(sums, np.bincount(groups[rows], minlength=n_groups).clip(1)[:, None], dtype=np.float32)


def _add_roots(total: Floats, block: csr_array, groups: Ints) -> None:
    add_sums(total, roots(block), groups)


def _leading(effects: Floats, n_genes: int) -> tuple[Ints, Floats]:
    """Return each row's largest effects above 0: their genes, and their sizes."""
    genes = largest(effects, n_genes)
    sizes = np.take_along_axis(effects, genes, axis=1)
    return np.where(sizes > 0, genes, NO_GENE), np.maximum(sizes, 0).astype(np.float32)
