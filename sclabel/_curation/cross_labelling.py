"""How the types of several studies look to one another: each study's cells, labelled by each other study."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from anndata import AnnData
from scipy.sparse import csr_array, csr_matrix

from sclabel._classifiers.default import Default
from sclabel._classifiers.default.discriminant import Discriminant
from sclabel._classifiers.default.novelty import specific_part
from sclabel._classifiers.default.rows import TINY, averager, roots, unit
from sclabel._classifiers.default.summary import Summary
from sclabel._classifiers.spec import State
from sclabel._inputs.expression import Expression, open_expression
from sclabel._inputs.overlap import shared_genes
from sclabel._inputs.reference import OpenReference
from sclabel._kernels.sampling import thin_large_types
from sclabel._util.typing import Floats, Ints, Orthologs
from sclabel._workflows.classify import fit, predict

_CELLS_PER_TYPE, _MAX_CELLS = 150, 8000
"""Enough to tell a share to within a few points."""
_N_MARKERS, _MOST_RISE = 30, 2.0
_LEAST_USUAL_LIKENESS = 0.25
"""Matching types have about this much between cells and nuclei. With less, two studies have nothing in common."""


@dataclass(frozen=True)
class Study:
    """A few cells of each type, and what the default method learns from them."""

    owner: str
    opened: OpenReference
    sample: Expression
    labels: Ints
    state: State
    """``state["genes"]`` are columns of the reference."""

    @staticmethod
    def of(owner: str, opened: OpenReference, seed: int) -> "Study":
        """Read the sample, once."""
        whole = opened.reference
        wanted = min(int(np.minimum(whole.sizes, _CELLS_PER_TYPE).sum()), _MAX_CELLS)
        sample = whole.take(thin_large_types(whole.labels, wanted, np.random.default_rng(seed)))
        adata = AnnData(csr_matrix(sample.cells.sparse()), var=opened.var, uns={"log1p": {"base": None}})
        expression = open_expression(adata, None, whole.cells.n_threads, owner)
        return Study(owner, opened, expression, sample.labels, fit(Default(), sample, seed))


class CrossLabels(NamedTuple):
    """Types x types, over the types of all studies in turn."""

    shares: Floats
    """The share of the row's cells that the column's study takes for the column's type."""
    likeness: Floats
    """The correlation of two types' means, without what all types share, as a share of that of types that match."""
    markers: Floats
    """How far the row raises the column's markers, likewise."""
    gaps: Floats
    """Between two types of one study, in deviations of their cells; infinite across studies."""


class _View(NamedTuple):
    """The cells of one study as another sees them."""

    discriminant: Discriminant
    cells: csr_array
    """Their `roots` on the other's markers."""
    by_type: csr_array
    means: Floats
    shares: Floats
    """By the default method, which does not know these cells' labels."""

    @staticmethod
    def of(query: Study, judge: Study, orthologs: Orthologs, seed: int) -> "_View":
        overlap, method = shared_genes(query.sample, judge.opened.var, judge.owner, orthologs), Default()
        state = method.restrict(judge.state, np.isin(judge.state["genes"], overlap.positions))
        cells = overlap.cells.on("log").select(np.searchsorted(overlap.positions, state["genes"]))
        summary, by_type = Summary.from_state(state), averager(query.labels, query.labels.max() + 1)
        shares = by_type @ (predict(method, state, cells, seed).best[:, None] == np.arange(len(summary.sizes)))
        markers = roots(cells.on("unlogged").select(summary.markers).sparse())
        return _View(
            Discriminant.of(summary, method.parameters), markers, by_type, (by_type @ markers).toarray(), shares
        )

    def likeness(self) -> Floats:
        means = self.discriminant.means
        return unit(specific_part(self.means, means)) @ unit(specific_part(means, means)).T

    def markers(self) -> Floats:
        """Return each type's rise over its study's median type on another's markers, as a share of that one's own."""
        seen, profiles = unit(self.means), unit(self.discriminant.means)
        usual, pseudo = np.median(profiles, axis=0), self.discriminant.parameters.pseudo_level * profiles.mean() + TINY
        rises, seen_rises = np.maximum(profiles - usual, TINY), seen - np.median(seen, axis=0)
        tops = np.argsort(-(rises**2) / (profiles + usual + pseudo), axis=1, kind="stable")[:, :_N_MARKERS]
        ratios = [np.median(seen_rises[:, top] / own[top], axis=1) for own, top in zip(rises, tops, strict=True)]
        return np.transpose(ratios).clip(0, _MOST_RISE)

    def aligned_shares(self, anchors: Floats) -> Floats:
        """Label the cells again, without the difference of study that the `anchors`, pairs of like types, show.

        The default method draws a population to one type, which hides that it holds several of the other study's.
        """
        own, other = np.nonzero(anchors)
        weights = (anchors[own, other] / (anchors.sum() + TINY)).astype(np.float32)
        residuals = self.means[own] - self.discriminant.means[other]
        distrust = np.sqrt(self.discriminant.parameters.residual_weight * weights)[:, None]
        rule = self.discriminant.rule(residuals * distrust)
        best = (rule.scores(self.cells) - weights @ residuals @ rule.weights).argmax(axis=1)
        return self.by_type @ (best[:, None] == np.arange(anchors.shape[1]))


def cross_label(studies: list[Study], orthologs: Orthologs, seed: int) -> CrossLabels:
    """Label each study by each other, on the genes that the two share."""
    ends = np.cumsum([0, *(len(study.opened.reference.types) for study in studies)])
    shares, likeness, markers = np.zeros((3, ends[-1], ends[-1]))
    gaps = np.full_like(shares, np.inf)
    for study, start, stop in zip(studies, ends, ends[1:], strict=False):
        rule = Discriminant.of(Summary.from_state(study.state), Default.parameters).rule()
        gaps[start:stop, start:stop] = np.sqrt(rule.gaps)

    def compare(pair: tuple[int, int]) -> None:
        first, second = pair
        rows, columns = slice(*ends[first : first + 2]), slice(*ends[second : second + 2])
        there = _View.of(studies[first], studies[second], orthologs, seed)
        back = _View.of(studies[second], studies[first], orthologs, seed)
        alike = (there.likeness() + back.likeness().T) / 2
        anchors = np.minimum(there.shares, back.shares.T)
        anchors = np.where(anchors > 0.5, anchors * alike.clip(0) ** 2, 0)
        shares[rows, columns] = (there.shares + there.aligned_shares(anchors)) / 2
        shares[columns, rows] = (back.shares + back.aligned_shares(anchors.T)) / 2
        markers[rows, columns] = _relative(there.markers(), anchors)
        markers[columns, rows] = _relative(back.markers(), anchors.T)
        likeness[rows, columns] = _relative(alike, anchors)

    pairs = list(itertools.combinations(range(len(studies)), 2))
    list(studies[0].opened.reference.cells.parallel_map(compare, pairs, "Comparing studies"))
    return CrossLabels(shares, likeness + likeness.T, markers, gaps)


def _relative(values: Floats, anchors: Floats) -> Floats:
    """Divide by what the types that match have, which is less the more two protocols differ."""
    return values / max((anchors * values).sum() / (anchors.sum() + TINY), _LEAST_USUAL_LIKENESS)
