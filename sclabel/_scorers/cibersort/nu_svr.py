"""Linear nu-support-vector regression by an interior-point method, which solves one small system a step.

With residuals r = y - Xw - b, the problem is to minimise |w|**2 / 2 + nu * n * eps + sum(loss), where each gene's
loss has three lower bounds: r - eps, -r - eps and 0. Each bound has a slack and a dual. Eliminating those, and the
losses, leaves Newton's equations in (w, b, eps) alone. libsvm's solver instead takes time quadratic in the genes.
"""

import math

import numpy as np
from scipy.sparse import csr_array

from sclabel._util.jit import jit_unordered
from sclabel._util.typing import Floats, Ints

_GAP = 1e-13
"""The mean product of slack and dual at which to stop. At worst, the error of w is about ten times its root."""
_MAX_STEPS = 100
"""A guard only: interior-point methods take a few dozen steps at any size."""
_TO_BOUNDARY = 0.995
"""The share of the longest feasible step that is taken."""
_LOST_PIVOT = 1e-15
"""A pivot this small beside its diagonal entry is rounding noise."""


def fit_nu_svr(design: csr_array, targets: Floats, nus: Floats) -> Floats:
    """Return targets x nus x columns: the weights of ``NuSVR(kernel="linear", C=1)`` for each row of `targets`.

    `design` is genes x columns, with sorted indices. Both are to be on about the unit scale.
    """
    n_genes, n_columns = design.shape
    # The intercept is one more column, of ones.
    indptr = (design.indptr + np.arange(n_genes + 1)).astype(np.uint64)
    indices = np.insert(design.indices, design.indptr[1:], n_columns).astype(np.uint64)
    data = np.insert(design.data.astype(np.float64), design.indptr[1:], 1.0)
    solutions = np.zeros((len(targets), len(nus), n_columns + 2))
    system, step, per_gene = (
        np.empty((n_columns + 2, n_columns + 2)),
        np.empty(n_columns + 2),
        np.empty((7, 3, n_genes)),
    )
    for target, row in zip(np.ascontiguousarray(targets, dtype=np.float64), solutions, strict=True):
        for nu, solution in zip(nus, row, strict=True):
            _fit((data, indices, indptr), target, float(nu), solution, system, step, per_gene)
    return solutions[..., :n_columns]


_Design = tuple[Floats, Ints, Ints]


@jit_unordered
def _fit(design: _Design, y: Floats, nu: float, solution: Floats, system: Floats, step: Floats, space: Floats) -> None:
    """Run Mehrotra's predictor-corrector method from a feasible start. The arrays per gene are bounds x genes."""
    slack, dual, ratio, pull, slack_step, dual_step, work = (
        space[0], space[1], space[2], space[3], space[4], space[5], space[6]
    )  # fmt: skip
    n_genes = len(y)
    for gene in range(n_genes):
        loss = abs(y[gene]) + 0.5
        slack[0, gene], slack[1, gene], slack[2, gene] = loss - y[gene], loss + y[gene], loss
        dual[0, gene], dual[1, gene], dual[2, gene] = nu / 2, nu / 2, 1 - nu
    slacks, duals, ratios, pulls = slack.ravel(), dual.ravel(), ratio.ravel(), pull.ravel()
    slack_steps, dual_steps = slack_step.ravel(), dual_step.ravel()
    for _ in range(_MAX_STEPS):
        gap = 0.0
        for at in range(len(slacks)):
            ratios[at], pulls[at] = duals[at] / slacks[at], -duals[at]
            gap += duals[at] * slacks[at]
        if not gap > _GAP * len(slacks):
            return
        _build_system(design, ratio, work, system)
        _factorise(system)
        _find_step(design, nu, solution, system, dual, ratio, pull, work, step, slack_step, dual_step)
        length, gap_after = _longest_step(slacks, slack_steps, duals, dual_steps), 0.0
        for at in range(len(slacks)):
            gap_after += (slacks[at] + length * slack_steps[at]) * (duals[at] + length * dual_steps[at])
        shrink = gap_after / gap
        aim = shrink * shrink * shrink * gap / len(slacks)
        for at in range(len(slacks)):
            pulls[at] += (aim - length * slack_steps[at] * dual_steps[at]) / slacks[at]
        _find_step(design, nu, solution, system, dual, ratio, pull, work, step, slack_step, dual_step)
        length = _TO_BOUNDARY * _longest_step(slacks, slack_steps, duals, dual_steps)
        for at in range(len(slacks)):
            slacks[at] += length * slack_steps[at]
            duals[at] += length * dual_steps[at]
        for at in range(len(solution)):
            solution[at] += length * step[at]


@jit_unordered
def _build_system(design: _Design, ratio: Floats, work: Floats, system: Floats) -> None:
    """Fill the lower triangle of the matrix of Newton's equations."""
    data, indices, indptr = design
    last = len(system) - 1
    for i in range(len(system)):
        for j in range(i + 1):
            system[i, j] = 1.0 if i == j and i < last - 1 else 0.0
    corner = 0.0
    for gene in range(ratio.shape[1]):
        above, below, floor = ratio[0, gene], ratio[1, gene], ratio[2, gene]
        share = 1 / (above + below + floor)
        work[0, gene] = (4 * above * below + (above + below) * floor) * share
        work[1, gene] = (above - below) * floor * share
        work[2, gene] = share
        corner += (above + below) * floor * share
    system[last, last] = corner
    for gene in range(ratio.shape[1]):
        curvature, skew, first = work[0, gene], work[1, gene], indptr[gene]
        for at in range(first, indptr[gene + 1]):
            i, scaled = indices[at], curvature * data[at]
            system[np.uint64(last), i] += skew * data[at]
            for other in range(first, at + np.uint64(1)):
                system[i, indices[other]] += scaled * data[other]


@jit_unordered
def _factorise(system: Floats) -> None:
    """Overwrite a lower triangle with its Cholesky factor, holding the inverses of the pivots on the diagonal."""
    for i in range(len(system)):
        for j in range(i + 1):
            rest = system[i, j]
            for k in range(j):
                rest -= system[i, k] * system[j, k]
            if j < i:
                system[i, j] = rest * system[j, j]
            else:  # Near the optimum a direction can be lost to rounding; the step then leaves it alone.
                system[i, i] = 1 / math.sqrt(rest) if rest > _LOST_PIVOT * system[i, i] else 0.0


@jit_unordered
def _solve(factor: Floats, vector: Floats) -> None:
    for i in range(len(vector)):
        rest = vector[i]
        for k in range(i):
            rest -= factor[i, k] * vector[k]
        vector[i] = rest * factor[i, i]
    for i in range(len(vector) - 1, -1, -1):
        value = vector[i] = vector[i] * factor[i, i]
        for k in range(i):
            vector[k] -= factor[i, k] * value


@jit_unordered
def _find_step(
    design: _Design,
    nu: float,
    solution: Floats,
    factor: Floats,
    dual: Floats,
    ratio: Floats,
    pull: Floats,
    work: Floats,
    step: Floats,
    slack_step: Floats,
    dual_step: Floats,
) -> None:
    """Solve Newton's equations, in which each dual moves by ``pull - ratio * the move of its slack``."""
    data, indices, indptr = design
    n_genes, last = dual.shape[1], len(step) - 1
    along, share, loss_step = work[0], work[2], work[1]
    excess = -nu * n_genes
    for gene in range(n_genes):
        loss_step[gene] = (pull[0, gene] + pull[1, gene] + pull[2, gene]) * share[gene]
    for gene in range(n_genes):
        above = dual[0, gene] + pull[0, gene] - ratio[0, gene] * loss_step[gene]
        below = dual[1, gene] + pull[1, gene] - ratio[1, gene] * loss_step[gene]
        along[gene] = above - below
        excess += above + below
    for i in range(last):
        step[i] = -solution[i] if i < last - 1 else 0.0
    step[last] = excess
    for gene in range(n_genes):
        for at in range(indptr[gene], indptr[gene + 1]):
            step[indices[at]] += along[gene] * data[at]
    _solve(factor, step)
    for gene in range(n_genes):
        fitted = 0.0
        for at in range(indptr[gene], indptr[gene + 1]):
            fitted += data[at] * step[indices[at]]
        along[gene] = fitted
    widened = step[last]
    for gene in range(n_genes):
        above, below = widened + along[gene], widened - along[gene]
        loss = loss_step[gene] - (ratio[0, gene] * above + ratio[1, gene] * below) * share[gene]
        slack_step[0, gene], slack_step[1, gene], slack_step[2, gene] = loss + above, loss + below, loss
    for bound in range(3):
        for gene in range(n_genes):
            dual_step[bound, gene] = pull[bound, gene] - ratio[bound, gene] * slack_step[bound, gene]


@jit_unordered
def _longest_step(slacks: Floats, slack_steps: Floats, duals: Floats, dual_steps: Floats) -> float:
    """Return the longest step, up to 1, that leaves no slack or dual below 0."""
    length = 1.0
    for at in range(len(slacks)):
        if (slacks[at] + length * slack_steps[at] < 0) | (duals[at] + length * dual_steps[at] < 0):
            if slacks[at] + length * slack_steps[at] < 0:
                length = -slacks[at] / slack_steps[at]
            if duals[at] + length * dual_steps[at] < 0:
                length = -duals[at] / dual_steps[at]
    return length
