"""Labelling with the help of the other query cells: learn from a bounded sample, then stream."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.discriminant import Discriminant
from sclabel._classifiers.default.genes import variable_genes
from sclabel._classifiers.default.mixture import Mixture, fit_mixture
from sclabel._classifiers.default.novelty import landmark_novelty
from sclabel._classifiers.default.rows import TINY, squared
from sclabel._classifiers.default.separate import label_separately
from sclabel._classifiers.default.space import Space
from sclabel._classifiers.default.trust import Judgement, judge, margin
from sclabel._classifiers.learner import thin_large_types
from sclabel._classifiers.verdict import softmax
from sclabel._core.calls import Floats, Ints
from sclabel._core.cells import Cells
from sclabel._kernels.neighbors import nearest

_SAMPLE_CELLS = 10_000
"""The clouds are fitted to this many cells, which hold ten of a type that is one in a thousand."""
_LANDMARKS = 2_000
"""Cells of the sample, of all types alike, that give the axes and stand in as everyone's neighbours."""
_NEIGHBOURS = 15
_NOT_SAMPLED = -1


@dataclass(frozen=True)
class _Landmarks:
    places: Floats
    best: Ints
    shares: Floats
    """Landmarks x types, by the reference alone."""
    novelty: Floats


@dataclass(frozen=True)
class _Labeller:
    space: Space
    mixture: Mixture
    sample_shares: Floats
    """What each cell of the sample gave to each cloud, and a last row of zeros for all other cells."""
    landmarks: _Landmarks

    def __call__(self, block: csr_array, sample_rows: Ints) -> Judgement:
        scores, places = self.space.project(block)
        log_odds = self.mixture.log_odds(places, scores, self.sample_shares[sample_rows])
        best = log_odds.argmax(axis=1)
        near, _ = nearest(places, self.landmarks.places, _NEIGHBOURS)
        alike = self.landmarks.best[near] == best[:, None]
        support = self.landmarks.shares[near, best[:, None]].mean(axis=1)
        weights = alike + 1e-3
        novelty = (weights * self.landmarks.novelty[near]).sum(axis=1) / weights.sum(axis=1)
        trust = -2.1 + 0.5 * np.arcsinh(margin(log_odds)) - 0.35 * np.log(1.003 - support) + 1.8 * alike.mean(axis=1)
        return judge(log_odds, trust, novelty, np.diff(block.indptr) == 0)


def label_together(discriminant: Discriminant, query: Cells, rng: np.random.Generator) -> Judgement:
    """Label the cells by the reference and by one another."""
    rows = np.sort(rng.choice(query.n_cells, min(query.n_cells, _SAMPLE_CELLS), replace=False))
    sample = query.take(rows).sparse()
    filled = np.diff(sample.indptr) > 0
    if not filled.any():
        return label_separately(discriminant, query)
    if not filled.all():
        rows, sample = rows[filled], sample[filled]
    genes, labeller = _learn(discriminant, sample, rng)
    sample_rows = np.full(query.n_cells, _NOT_SAMPLED, dtype=np.int32)
    sample_rows[rows] = np.arange(len(rows))
    return query.select(genes).stack(labeller, sample_rows)


def _learn(discriminant: Discriminant, sample: csr_array, rng: np.random.Generator) -> tuple[Ints, _Labeller]:
    chosen = _choose_landmarks(discriminant, sample, rng)
    genes = np.concatenate([discriminant.markers, np.setdiff1d(variable_genes(sample[chosen]), discriminant.markers)])
    sample = sample[:, genes]
    cells = sample[chosen].toarray()
    space = Space.learn(cells, discriminant, rng)
    scores, places = space.project(sample)
    mixture, shares = fit_mixture(places, scores, discriminant.scores(discriminant.centres))

    places, scores = places[chosen], scores[chosen]
    best = mixture.log_odds(places, scores, shares[chosen]).argmax(axis=1)
    novelty = landmark_novelty(cells, _smoother(places, best), best, discriminant.centres)
    landmarks = _Landmarks(places, best, softmax(0.3 * (scores - mixture.shift)), novelty)
    return genes, _Labeller(space, mixture, np.vstack([shares, np.zeros_like(shares[:1])]), landmarks)


def _choose_landmarks(discriminant: Discriminant, sample: csr_array, rng: np.random.Generator) -> Ints:
    """Let the types, as the reference sees them, take turns to name a cell."""
    markers = sample[:, discriminant.markers]
    lengths = np.sqrt(squared(markers).sum(axis=1) + TINY)[:, None]
    best = (markers @ discriminant.weights / lengths + discriminant.offsets).argmax(axis=1)
    return thin_large_types(best, _LANDMARKS, rng)


def _smoother(places: Floats, best: Ints) -> csr_array:
    """Return the matrix that averages each landmark with those of its neighbours that have its type."""
    near, _ = nearest(places, places, _NEIGHBOURS)
    alike = (best[near] == best[:, None]).astype(np.float32)
    alike /= np.maximum(alike.sum(axis=1, keepdims=True), 1)
    return csr_array((alike.ravel(), near.ravel(), np.arange(len(near) + 1) * near.shape[1]), shape=(len(near),) * 2)
