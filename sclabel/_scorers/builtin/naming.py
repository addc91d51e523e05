"""Naming profiles (means of clusters or of pools of cells) by descending a tree of types."""

from dataclasses import dataclass

import numpy as np

from sclabel._results.calls import NO_TYPE
from sclabel._scorers.builtin.parameters import Parameters
from sclabel._scorers.builtin.tree import Tree
from sclabel._util.typing import Bools, Floats

USUAL_GENE = 0.3
"""The squared mean root of a whole transcriptome's counts per 10,000. A panel's 10,000 go further."""
FEW_CELLS = 10
TIED = 0.9
"""Tissues that gain this share of the best one's fit cannot be told from it."""
TINY = 1e-9


@dataclass(frozen=True)
class Naming:
    """What the profiles of one query may be."""

    chances: Floats
    """Profiles x types: the chance that the type is the finest right name. What they leave of 1 is that none fits."""
    evidence: Floats
    """Profiles x types, from each type's own markers."""
    tissues: list[int]
    """The tissues given or found, the clearest first. Empty if every type seen belongs to all tissues."""


def name_profiles(
    means: Floats,
    inflation: float,
    tree: Tree,
    parameters: Parameters,
    tissues: list[int] | None = None,
    sizes: Floats | None = None,
) -> Naming:
    """Weigh every type for the profiles x marker genes `means`, which are counts per 10,000."""
    levels = gene_levels(means / inflation, parameters, sizes)
    evidence = relative(marker_evidence(levels, tree, parameters), inflation, parameters)
    if tissues is None:
        tissues = find_tissues(evidence, tree, parameters)
    return Naming(descend(evidence, tree.allowed(tissues), tree, parameters), evidence, tissues)


def inflation_of(query_mean: Floats) -> float:
    """Return how far normalising raised the values, from the mean of all the query's genes. 1 for a transcriptome."""
    roots = np.sqrt(query_mean[query_mean > 0])
    return max(float(roots.mean()) ** 2 / USUAL_GENE, 1.0) if len(roots) else 1.0


def gene_levels(means: Floats, parameters: Parameters, sizes: Floats | None = None) -> Floats:
    """Return how plainly each gene is on. The last two axes are the profiles of one query and the genes.

    A level is mostly absolute, so one lineage or one cluster keeps its markers. Other profiles can only lower it.
    """
    # A pool of few cells has high means by chance, so it sets a gene's peak only in part.
    peak = (means if sizes is None else means * (sizes / (sizes + FEW_CELLS))[:, None]).max(axis=-2, keepdims=True)
    logs = np.log1p(np.minimum(means, peak) / parameters.unit)
    # The median alone would erase the markers of a type that most profiles belong to.
    usual = np.minimum(np.median(logs, axis=-2, keepdims=True), np.log1p(peak / parameters.unit) / 2)
    above_usual = np.maximum(logs - parameters.baseline * (1 - 1 / logs.shape[-2]) * usual, 0)
    return above_usual**parameters.level_power * means / (means + parameters.ambient * peak + parameters.noise)


def marker_evidence(levels: Floats, tree: Tree, parameters: Parameters) -> Floats:
    """Turn the last axis from genes into types: what each type's own markers say, 0 or more."""
    rows = levels.reshape(-1, levels.shape[-1])
    sizes, sums = np.diff(tree.positive.indptr), rows @ tree.positive.T
    n_on = sums**2 / (rows**2 @ tree.positive.T + TINY)  # The effective number of markers that make up the sum.
    sums -= parameters.centring * np.outer(rows.mean(axis=1), sizes)
    n_markers = sizes + tree.wholeness * tree.lacking + 1  # One more, so that no marker rules alone.
    support = np.maximum(sums, 0) / n_markers**parameters.size_power
    support *= (n_on / n_markers) ** parameters.breadth_power * n_on / (n_on + parameters.few_markers)
    against = rows @ tree.negative.T / np.maximum(np.diff(tree.negative.indptr), 1)
    return (support**2 / (support + parameters.negative * against + TINY)).reshape(*levels.shape[:-1], -1)


def relative(evidence: Floats, inflation: float | Floats, parameters: Parameters) -> Floats:
    """Put queries of any depth on one scale. A panel has no absolute scale, so it is judged more by its own best."""
    usual_best = np.median(evidence.max(axis=-1, keepdims=True), axis=-2, keepdims=True)
    return evidence / (usual_best + parameters.faint / inflation**parameters.panel_power + TINY)


def find_tissues(evidence: Floats, tree: Tree, parameters: Parameters) -> list[int]:
    """Add tissues one by one for as long as their own types fit the profiles clearly better."""
    margins = (np.sqrt(evidence) - np.sqrt(_needed(evidence, tree, parameters))) * tree.marked
    fit = np.maximum(margins @ tree.paths.T, 0) * tree.nameable
    within = np.array([fit[:, types].max(axis=1) for types in tree.tissues]).reshape(-1, len(fit))
    so_far, found = fit[:, tree.allowed([])].max(axis=1, initial=0), list[int]()
    cost = parameters.tissue_cost * np.sqrt(len(fit))
    while len(within):
        gains = np.maximum(within - so_far, 0).sum(axis=1)
        # Every sample is of some tissue, so the first needs less. On a panel, a stray gene easily fakes a second.
        if gains.max() <= cost * (1 / tree.measured.mean() if found else parameters.first_tissue):
            break
        best = np.flatnonzero(gains >= TIED * gains.max())
        found += best.tolist()
        so_far = np.maximum(so_far, within[best].max(axis=0))
    return found


def descend(evidence: Floats, allowed: Bools, tree: Tree, parameters: Parameters) -> Floats:
    """Return profiles x types chances. At each step a type's subtypes compete with each other and with stopping."""
    ratio = _support(evidence, allowed, tree, parameters) / _needed(evidence, tree, parameters)
    sharpness = np.where(tree.above == NO_TYPE, parameters.sharpness, parameters.fine_sharpness)
    odds = np.exp(sharpness * (np.cbrt(ratio) - 1)) * tree.marked * np.where(allowed, 1, parameters.other_organ)
    totals = 1 + odds @ tree.choices.T
    steps = np.where(tree.marked, odds / totals[:, tree.above], 1)
    reached = np.exp(np.log(steps + TINY) @ tree.paths.T)
    # The chance of a type that cannot be named stays with its parent.
    onward = (steps * (allowed & tree.leads_to_name)) @ tree.choices.T
    return reached * np.maximum(1 - onward[:, :-1], 0) * (allowed & tree.nameable)


def _needed(evidence: Floats, tree: Tree, parameters: Parameters) -> Floats:
    """Return the support at which each type is as likely as stopping above it."""
    below = tree.above != NO_TYPE
    needed = parameters.floor + parameters.parent_share * evidence[:, tree.above] * below
    needed *= parameters.complete ** (below * tree.completeness[tree.above])
    return needed / np.where(tree.allowed([]), 1, parameters.local)


def _support(evidence: Floats, allowed: Bools, tree: Tree, parameters: Parameters) -> Floats:
    """Raise each type's evidence towards that of its best subtype. The mean is geometric, so both must be there."""
    prior = parameters.floor * parameters.silent_parent
    own = evidence.T + prior
    counts = np.broadcast_to(allowed & ~tree.by_state, evidence.shape).T
    support, best = own, own.copy()
    for generation in tree.generations:
        np.maximum.at(best, tree.above[generation], support[generation] * counts[generation])
        support = own * (best / own) ** parameters.lift
    return np.maximum(support.T - prior, 0)
