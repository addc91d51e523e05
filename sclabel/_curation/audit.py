"""Finding the wrong labels of a reference: the default method's discriminant, cross-validated, against each label."""

import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array
from scipy.special import expit

from sclabel._classifiers.default import Default
from sclabel._classifiers.default.discriminant import Discriminant, LinearRule
from sclabel._classifiers.default.rows import roots, rows_within
from sclabel._classifiers.default.summary import Summary
from sclabel._classifiers.spec import Reference, rows_by_batch
from sclabel._evaluation.folds import folds_at_random, folds_by_batch
from sclabel._inputs.reference import prepare_reference
from sclabel._kernels.sampling import thin_large_types
from sclabel._labels.columns import check_anndata, in_memory, obs_groups
from sclabel._matrix.cells import Cells
from sclabel._matrix.convert import take_columns
from sclabel._util.limits import require_memory
from sclabel._util.messages import warn
from sclabel._util.threads import limit_blas
from sclabel._util.typing import Bools, Floats, Ints

_N_FOLDS = 5
_ROUNDS = 2
"""The second learns without the cells that the first suspects."""
_TRAINING_CELLS, _TRAINING_VALUES = 20_000, 20_000_000
_CALIBRATION_SCORES = 300_000
"""Cells x types. Four numbers are fitted to them."""
_TAIL = 4.0
"""Beyond this many deviations, evidence grows with their square, so that types that overlap excuse no gross mistake."""
_NEGLIGIBLE = -60.0
"""The least log-share. Much lower ones give subnormal numbers, which are slow."""
_MOST_OF_A_TYPE = 0.8
"""A type with more than this share of its cells in one fold of batches cannot be learnt from the others."""


class _FoldModel(NamedTuple):
    """A discriminant that has seen no cell of one fold."""

    markers: Ints
    rule: LinearRule


class _Noise(NamedTuple):
    """How scores become chances, and how labels go wrong."""

    slope: float
    prior_exponent: float
    """A type's prior is its size to this power, beyond the discriminant's own."""
    log_odds_wrong: float
    size_exponent: float
    """A wrong label names a type in proportion to its size to this power."""

    def log_priors(self, leads: Floats, sizes: Ints) -> Floats:
        """Return the log-chance of each type and cell before the label is seen, but for a constant in each cell."""
        return self.slope * leads + self.prior_exponent * np.log(sizes, dtype=leads.dtype)[:, None]

    def log_likelihoods(self, labels: Ints, sizes: Ints, dtype: np.dtype[np.floating]) -> Floats:
        """Return types x cells: the log-chance that a cell of that type would get the cell's label."""
        drawn = sizes**self.size_exponent
        mistakes = np.log(drawn) - np.logaddexp(0, -self.log_odds_wrong)
        table = mistakes.astype(dtype)[labels] - np.log(drawn.sum() - drawn).astype(dtype)[:, None]
        table[labels, np.arange(len(labels))] = -np.logaddexp(0, self.log_odds_wrong)
        return table


def audit_labels(
    adata: AnnData, labels: str, batch_key: str | None, layer: str | None, seed: int, n_jobs: int | None
) -> pd.DataFrame:
    """Return all labelled cells with the chance that their label is wrong and a suggestion, worst first."""
    check_anndata(adata, "reference")
    batches = None if batch_key is None else obs_groups(adata, batch_key, "batch_key", "reference").codes
    opened = prepare_reference(adata, labels, layer=layer, n_jobs=n_jobs)
    reference, [rows] = opened.reference, opened.rows
    if len(reference.types) < 2:
        raise ValueError(
            f"labels={labels!r} has only the type {reference.types[0]!r}, so there is no other to suggest."
        )
    if reference.sizes.max() < _N_FOLDS:
        raise ValueError(f"No type of labels={labels!r} has {_N_FOLDS} rows, which is too few to cross-validate.")
    what = f"Scoring {len(rows):,} cells for {len(reference.types):,} types"
    require_memory(24.0 * len(rows) * len(reference.types), what, "Audit each lineage on its own.")
    if batches is not None:
        reference = replace(reference, sources=np.unique(batches[rows], return_inverse=True)[1])
    with limit_blas(1):
        log_odds, suggestions = _cross_validate(replace(reference, bulk=False), seed)

    names = in_memory(adata.obs[[labels]]).index[rows]
    if names.has_duplicates:
        warn("Several cells of the reference share a name. Run reference.obs_names_make_unique() to tell them apart.")
    table = {
        "label": pd.Categorical.from_codes(reference.labels, reference.types),
        "suggestion": pd.Categorical.from_codes(suggestions, reference.types),
        "probability": expit(log_odds),
    }
    return pd.DataFrame(table, index=names).iloc[np.argsort(-log_odds, kind="stable")]


def _cross_validate(reference: Reference, seed: int) -> tuple[Floats, Ints]:
    """Learn from a bounded sample, and return for every cell the log-odds of a wrong label and the best other type."""
    rng, folds = np.random.default_rng(seed), _folds(reference, seed)
    rows = thin_large_types(reference.labels, min(_TRAINING_CELLS, rows_within(reference.cells, _TRAINING_VALUES)), rng)
    sample = reference.take(rows)
    sample = replace(sample, cells=Cells.of(sample.cells.sparse(), n_threads=sample.cells.n_threads))
    trusted = np.ones(len(rows), dtype=bool)
    for left in reversed(range(_ROUNDS)):
        learn = functools.partial(_learn, sample, folds[rows], trusted, seed)
        models = list(sample.cells.parallel_map(learn, range(folds.max() + 1), "Cross-validating"))
        if left:
            trusted = _weigh(models, sample, folds[rows], rng)[0] < 0
    return _weigh(models, reference, folds, rng)


def _folds(reference: Reference, seed: int) -> Ints:
    """Hold out whole batches for the types that several have, so that one batch's mistake cannot vouch for itself."""
    labels, by_batch = reference.labels, folds_by_batch(reference.sources, _N_FOLDS)
    counts = np.zeros((len(reference.types), _N_FOLDS))
    np.add.at(counts, (labels, by_batch), 1)
    confined = counts.max(axis=1) > _MOST_OF_A_TYPE * reference.sizes
    return np.where(confined[labels], folds_at_random(labels, _N_FOLDS, seed), by_batch)


def _learn(sample: Reference, folds: Ints, trusted: Bools, seed: int, fold: int) -> _FoldModel:
    used = trusted & (folds != fold)
    for more in (folds != fold, True):  # No type may be left without cells.
        used |= more & ~np.isin(sample.labels, sample.labels[used])
    summary = Summary.of(sample.take(np.flatnonzero(used)), Default.parameters, np.random.default_rng(seed))
    return _FoldModel(summary.markers, Discriminant.of(summary, Default.parameters).rule())


def _weigh(
    models: list[_FoldModel], reference: Reference, folds: Ints, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    labels, sizes = reference.labels, reference.sizes
    genes = np.unique(np.concatenate([model.markers for model in models]))
    models = [model._replace(markers=np.searchsorted(genes, model.markers)) for model in models]
    leads = reference.cells.on("unlogged").select(genes).stack(functools.partial(_leads, models), folds)
    some = rng.permutation(len(labels))[: _CALIBRATION_SCORES // len(sizes)]
    noise = _fit_noise(np.ascontiguousarray(leads[some].T, np.float64), labels[some], sizes)
    leads, own = np.ascontiguousarray(leads.T), (labels, np.arange(len(labels)))
    joint = noise.log_priors(leads, sizes)
    joint += noise.log_likelihoods(labels, sizes, leads.dtype)
    right = joint[own].astype(np.float64)
    joint[own] = leads[own] = -np.inf
    return _normalise(joint) - right, leads.argmax(axis=0)


def _leads(models: list[_FoldModel], block: csr_array, folds: Ints) -> Floats:
    """Return the evidence for each type, 0 or less, from the deviations by which it trails the cell's best."""
    leads = np.empty((len(folds), len(models[0].rule.offsets)), np.float32)
    for fold, rows in rows_by_batch(folds).items():
        markers, rule = models[fold]
        scores = rule.scores(roots(take_columns(block[rows], markers)))
        leads[rows] = (scores - scores.max(axis=1, keepdims=True)) / np.sqrt(rule.gaps.clip(1))[scores.argmax(axis=1)]
    return leads - leads**2 / _TAIL


def _fit_noise(leads: Floats, labels: Ints, sizes: Ints) -> _Noise:
    """Maximise the likelihood of the labels. Types that overlap lower the slope, and stray labels raise the rate."""
    from scipy.optimize import minimize

    bounds = [(0.1, 10), (-1, 1), (-12, 0), (0, 1)]
    found = minimize(_loss, [2, 0, -3, 0.5], (leads, labels, sizes), "L-BFGS-B", jac=True, bounds=bounds)
    return _Noise(*map(float, found.x))


def _loss(values: Floats, leads: Floats, labels: Ints, sizes: Ints) -> tuple[float, Floats]:
    """Return the labels' mean negative log-likelihood under `_Noise`, and its gradient. `leads` is types x cells."""
    noise, own, log_sizes = _Noise(*values), (labels, np.arange(len(labels))), np.log(sizes)
    priors = noise.log_priors(leads, sizes)
    posteriors = priors + noise.log_likelihoods(labels, sizes, leads.dtype)
    # As if one more label were wrong, so that the first real one is not explained away.
    loss = np.logaddexp(0, -noise.log_odds_wrong) + (_normalise(priors) - _normalise(posteriors)).sum()
    priors -= posteriors
    posteriors[own] = 0
    wrong, drawn = posteriors.sum(axis=0), sizes**noise.size_exponent
    mean_log_size = (drawn @ log_sizes - drawn * log_sizes) / (drawn.sum() - drawn)  # Of each type's wrong labels.
    gradient = [
        np.vdot(priors, leads),
        priors.sum(axis=1) @ log_sizes,
        (len(labels) + 1) * expit(noise.log_odds_wrong) - 1 - wrong.sum(),
        posteriors.sum(axis=1) @ mean_log_size - wrong @ log_sizes[labels],
    ]
    return float(loss) / len(labels), np.array(gradient) / len(labels)


def _normalise(logs: Floats) -> Floats:
    """Turn each column of logarithms into shares, in place, and return the logarithms of their sums."""
    highest = logs.max(axis=0)
    logs -= highest
    totals = np.exp(np.maximum(logs, _NEGLIGIBLE, out=logs), out=logs).sum(axis=0)
    logs /= totals
    return highest + np.log(totals)
