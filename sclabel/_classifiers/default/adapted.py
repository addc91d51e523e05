"""Labelling with the help of the other query cells: learn from a bounded sample, then stream."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.discriminant import Discriminant
from sclabel._classifiers.default.genes import variable_genes
from sclabel._classifiers.default.landmarks import Landmarks, choose_landmarks
from sclabel._classifiers.default.mixture import Mixture, fit_mixture
from sclabel._classifiers.default.novelty import Signatures
from sclabel._classifiers.default.rows import affordable, parts
from sclabel._classifiers.default.separate import label_separately
from sclabel._classifiers.default.space import Space
from sclabel._classifiers.default.trust import Judgement, judge, trust_together
from sclabel._core.calls import Floats, Ints
from sclabel._core.cells import Cells
from sclabel._core.threads import team

_SAMPLE_CELLS = 10_000
"""The clouds are fitted to this many cells, which hold ten of a type that is one in a thousand."""
_SAMPLE_VALUES = 25_000_000
"""Of deep cells fewer are taken, so that the sample is at most 200 MB."""
_NOT_SAMPLED = -1
_OWN_NOVELTY = 0.15
"""The weight of a cell's own novelty beside its neighbourhood's."""
_BLOCK_ROWS = 4_000
"""Keeps the cells x types tables of a block in the processor's cache."""


@dataclass(frozen=True)
class _Labeller:
    """All that was learnt from the sample, as a function of a block."""

    space: Space
    mixture: Mixture
    sample_shares: Floats
    """What each cell of the sample gave to each cloud, and a last row of zeros for all other cells."""
    signatures: Signatures
    landmarks: Landmarks

    def __call__(self, block: csr_array, sample_rows: Ints) -> Judgement:
        scores, places = self.space.project(block)
        log_odds = self.mixture.log_odds(places, scores, self.sample_shares[sample_rows])
        best = log_odds.argmax(axis=1)
        around, own = self.landmarks.around(places, best), self.signatures.lone_novelty(block, best)
        novelty = np.where(np.isnan(around.novelty), own, around.novelty + _OWN_NOVELTY * (own - around.novelty))
        trust = trust_together(log_odds, around, self.mixture.weight, self.signatures.sizes)
        return judge(log_odds, trust, novelty, np.diff(block.indptr) == 0)


def label_together(discriminant: Discriminant, query: Cells, rng: np.random.Generator) -> Judgement:
    """Label the cells by the reference and by one another."""
    size = min(query.n_cells, _SAMPLE_CELLS, affordable(query, _SAMPLE_VALUES))
    rows = np.sort(rng.choice(query.n_cells, size, replace=False))
    sampled = query.take(rows)
    sample = sampled.memo("sample", sampled.loaded)
    variable = sampled.memo("variable genes of the sample", functools.partial(variable_genes, sample))
    genes = np.concatenate([discriminant.markers, np.setdiff1d(variable, discriminant.markers)])
    cells = sample.select(genes).sparse()
    filled = np.flatnonzero(np.diff(cells.indptr))
    if not len(filled):
        return label_separately(discriminant, query)
    labeller = _learn(discriminant, cells if len(filled) == size else cells[filled], rng, query.n_threads)
    sample_rows = np.full(query.n_cells, _NOT_SAMPLED, dtype=np.int32)
    sample_rows[rows[filled]] = np.arange(len(filled))
    every = Cells.of(cells, n_threads=query.n_threads) if size == query.n_cells else query.select(genes)
    return every.stack(labeller, sample_rows, max_rows=_BLOCK_ROWS)


def _learn(discriminant: Discriminant, sample: csr_array, rng: np.random.Generator, n_threads: int) -> _Labeller:
    """Learn from cells whose first columns are the markers."""
    markers = sample[:, : len(discriminant.markers)]
    with team(n_threads) as run:
        blocks = run(sample.__getitem__, parts(sample.shape[0]))
        space = Space.learn(blocks, discriminant, rng, run)
        scores, places = map(np.vstack, zip(*run(space.project, blocks), strict=True))
        drift = discriminant.drift(markers, scores.argmax(axis=1))
        mixture, shares = fit_mixture(places, scores, discriminant.expected_scores(), drift, run)
    best = mixture.log_odds(places, scores, shares).argmax(axis=1)

    signatures = Signatures.of(discriminant)
    chosen, typical = choose_landmarks(places, best, rng, n_threads)
    novelty = functools.partial(signatures.local_novelty, markers[chosen].toarray(), best[chosen], typical)
    landmarks = Landmarks.of(places[chosen], best[chosen], scores[chosen] - mixture.shift, novelty, n_threads)
    return _Labeller(space, mixture, np.vstack([shares, np.zeros_like(shares[:1])]), signatures, landmarks)
