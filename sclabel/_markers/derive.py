"""Choose each type's markers from its mean and variance of log expression."""

import numpy as np

from sclabel._kernels.group_stats import nearest_groups
from sclabel._util.typing import Floats, Ints

VARIANCE_FLOOR = 0.25
"""Added to every variance, to shrink the effect size of low-variance genes and of single profiles."""
MIN_Z = 3.0
"""Standard errors by which a marker must lie above the other types, which keeps most noise out of a short list."""
MAX_RIVALS = 32
"""The most similar types, against which each gene is weighed one by one. It keeps large atlases linear in cost."""
CANDIDATES_PER_RIVAL = 4
"""Per marker wanted, the genes that are shortlisted against each rival and against all of them."""

_ROUNDING = 1e-5
"""Log values in single precision may differ by this much and be equal."""
_BASE_SEPARATION = 0.5
"""Added to the separation from each rival, which bounds the weight of one that no gene separates yet."""


def choose_markers(sizes: Ints, means: Floats, variances: Floats, n_genes: int) -> list[Ints]:
    """Return each type's markers as columns of the types x genes statistics, best first.

    Genes are taken one at a time, by their effect against each other type, weighted towards the types from which the
    genes so far separate it least. So a list starts with what is unique, and never consists of lineage markers alone.
    """
    errors = variances / sizes[:, None]
    n_others = len(sizes) - 1
    total, total_error = means.sum(axis=0), errors.sum(axis=0)
    markers: list[Ints] = []
    for own, rivals in enumerate(np.sort(nearest_groups(means, MAX_RIVALS), axis=1)):
        excess = means[own] - (total - means[own]) / n_others
        error = errors[own] + np.maximum(total_error - errors[own], 0) / n_others**2
        raised = np.flatnonzero(excess > MIN_Z * np.sqrt(error) + _ROUNDING)
        block = np.ix_(np.append(own, rivals), raised)
        effects = _effects(means[block], variances[block], errors[block])
        shortlist = _shortlist(effects, CANDIDATES_PER_RIVAL * n_genes)
        markers.append(raised[shortlist[_greedy_selection(effects[:, shortlist], n_genes)]])
    return markers


def _effects(means: Floats, variances: Floats, errors: Floats) -> Floats:
    """Return rivals x genes effects of the first row against each of the others.

    An effect is Cohen's d less its standard error, times the share of the higher mean by which the two differ. That
    share favours genes that are off in the rival: they carry over to other protocols, where ribosomal genes do not.
    """
    gap = means[0] - means[1:]
    d = (gap - np.sqrt(errors[0] + errors[1:])) / np.sqrt((variances[0] + variances[1:]) / 2 + VARIANCE_FLOOR)
    return d * abs(gap) / np.maximum(means[0], means[1:])


def _shortlist(effects: Floats, n: int) -> Ints:
    """Return the genes that are among the `n` best against some rival, or on average."""
    if effects.shape[1] <= n:
        return np.arange(effects.shape[1])
    rankings = np.vstack([effects, effects.mean(axis=0)])
    return np.flatnonzero((rankings >= np.partition(rankings, -n, axis=1)[:, [-n]]).any(axis=0))


def _greedy_selection(effects: Floats, n_genes: int) -> list[int]:
    """Pick genes for as long as they help, each time raising the product of the separations from all rivals most."""
    separation = np.zeros(len(effects))
    chosen: list[int] = []
    for _ in range(min(n_genes, effects.shape[1])):
        gains = np.einsum("r,rg->g", 1 / (np.maximum(separation, 0) + _BASE_SEPARATION), effects)
        gains[chosen] = 0
        if gains.max() <= 0:
            break
        chosen.append(int(gains.argmax()))
        separation += effects[:, chosen[-1]]
    return chosen
