"""Seurat's label transfer: a shared embedding, anchors between mutual neighbours, and their weighted vote."""

import functools
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.layout import Array, Layout, labelled_cells
from sclabel._classifiers.seurat.anchors import Anchors, AnchorVoter, Neighbourhoods, filter_anchors
from sclabel._classifiers.spec import Classifier, Reference, State, pack, unpack
from sclabel._kernels.decomposition import Scaling, cross_products, principal_axes, project, top_eigenpairs, z_scaling
from sclabel._kernels.neighbors import nearest
from sclabel._kernels.variable_genes import variable_genes
from sclabel._matrix.cells import Cells
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._util.messages import notify, warn
from sclabel._util.options import check_choice, check_count, check_range
from sclabel._util.typing import Bools, Floats, Ints

_CLIP = 10.0
_VOTING_CELLS = 8192
_ANCHORS_PER_VOTER = 10
"""Where anchors are few, a tenth of them vote on each cell. All of them would give every cell the commonest type."""


class _Embedding(NamedTuple):
    reference: Floats
    query: Floats
    genes: Ints
    loadings: Floats
    """`genes` x dimensions."""


@dataclass(frozen=True, kw_only=True)
class Seurat(Classifier):
    """Label cells by anchors: pairs of a reference cell and a query cell that are among each other's nearest.

    After Stuart et al. (2019), doi:10.1016/j.cell.2019.05.031, as in Seurat 4's ``FindTransferAnchors`` and
    ``TransferData``. It works on log-normalised values. The confidence is the label's share of the anchors' vote.
    Unlike the original, it finds neighbours exactly, and where there are too few cells or anchors for its settings it
    shrinks them, and says so, instead of stopping.

    Parameters
    ----------
    reduction
        ``"pcaproject"`` projects the query on the reference's principal axes. ``"cca"`` finds the axes along which the
        two correlate, which copes better with large batch effects.
    n_genes
        Where more genes are shared, this many of the reference's most variable are used.
    n_dims
        Dimensions of the shared embedding.
    k_anchor
        The ends of an anchor are among each other's `k_anchor` nearest cells.
    k_filter
        An anchor is kept if its query cell is among this many nearest in expression. ``None`` keeps all.
    k_score
        The size of the neighbourhoods whose overlap scores an anchor.
    k_weight
        The number of anchors that vote on each cell.
    min_confidence
        Cells whose label has a smaller share of the vote are ``"Unknown"``.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type", method=sl.methods.Seurat(reduction="cca"))
    """

    name: ClassVar[str] = "seurat"
    keeps_cells: ClassVar[bool] = True

    reduction: Literal["pcaproject", "cca"] = "pcaproject"
    n_genes: int = 2000
    n_dims: int = 30
    k_anchor: int = 5
    k_filter: int | None = 200
    k_score: int = 30
    k_weight: int = 50
    min_confidence: float = 0.5

    def __post_init__(self) -> None:
        check_choice("reduction", self.reduction, ("pcaproject", "cca"))
        for option in ("n_genes", "n_dims", "k_anchor", "k_score", "k_weight"):
            check_count(option, getattr(self, option))
        if self.k_filter is not None:
            check_count("k_filter", self.k_filter)
        check_range("min_confidence", self.min_confidence, 0, 1)

    @property
    def adapts(self) -> bool:
        """Anchors are chosen among all query cells."""
        return True

    def fit(self, reference: Reference, rng: np.random.Generator) -> State:
        """Choose variable genes, and keep the reference's values on them with its principal axes."""
        genes = variable_genes(reference.cells, self.n_genes)
        values = reference.cells.select(genes).sparse()
        return self._state(genes, values, reference.labels, reference.cells.n_threads)

    def restrict(self, state: State, measured: Bools, n_threads: int = 1) -> State:
        """Decompose the reference again on the measured genes."""
        if measured.all():
            return state
        return self._state(state["genes"][measured], unpack("values", state)[:, measured], state["labels"], n_threads)

    def layout(self, state: State, n_types: int) -> Layout:
        """Yield the arrays of a state."""
        yield from labelled_cells("values", state, n_types)
        yield Array("axes", float, (len(state["genes"]), None))

    def predict(self, state: State, query: Cells, rng: np.random.Generator) -> Calls:
        """Map the cells that have any of the genes; the others get no label."""
        projected, filled = self.project(state, query)
        scores = np.zeros((query.n_cells, state["labels"].max() + 1), dtype=np.float32)
        novelty = np.full(query.n_cells, np.sqrt(2), dtype=np.float32)  # The distance between unrelated cells.
        n_anchors = np.zeros(query.n_cells, dtype=np.int32)
        if len(filled):
            scores[filled], novelty[filled], n_anchors[filled] = self._map(state, query.take(filled), projected)
        confidence = scores.max(axis=1)
        return Calls(
            scores=scores,
            best=np.where(confidence > 0, scores.argmax(axis=1), NO_TYPE),
            confidence=confidence,
            novelty=novelty,
            ambiguous=confidence < self.min_confidence,
            novel=np.zeros(query.n_cells, dtype=bool),
            details={"n_anchors": n_anchors},
        )

    def project(self, state: State, query: Cells) -> tuple[Floats, Ints]:
        """Return the places on the reference's axes of the cells that have any of the genes, and which those are."""
        scaling = z_scaling(Cells.of(unpack("values", state), n_threads=query.n_threads), _CLIP)
        places, is_filled = query.stack(functools.partial(_project, scaling, state["axes"]))
        return places[is_filled], np.flatnonzero(is_filled)

    def find_anchors(self, state: State, query: Cells, projected: Floats) -> tuple[Floats, Neighbourhoods, Anchors]:
        """Return the query's embedding, the neighbourhoods in it, and the anchors that pass the filter."""
        values = unpack("values", state)
        reference, own, genes, loadings = self._embed(state, values, query, projected)
        near = Neighbourhoods.of(reference, own, max(self.k_anchor, self.k_score), query.n_threads)
        anchors = near.mutual(self.k_anchor)
        if self.k_filter is None or min(len(reference), len(own)) < self.k_filter or loadings.size == 0:
            return own, near, anchors
        kept = filter_anchors(anchors, values[:, genes], query.select(genes), loadings, self.k_filter)
        if kept.n_cells >= min(self.k_weight, anchors.n_cells):
            return own, near, kept
        warn(
            f"Only {len(kept.query):,} of Seurat's {len(anchors.query):,} anchors for {len(own):,} cells pass its "
            "filter, so it uses them all. The query and the reference may have little in common: check the labels."
        )
        return own, near, anchors

    def _map(self, state: State, query: Cells, projected: Floats) -> tuple[Floats, Floats, Ints]:
        """Return each cell's votes, its distance from the reference, and its number of anchors."""
        embedding, near, anchors = self.find_anchors(state, query, projected)
        n_voters, n_dims = self.k_weight, embedding.shape[1]
        if anchors.n_cells < self.k_weight:
            n_voters = min(self.k_weight, max(self.k_anchor, len(anchors.query) // _ANCHORS_PER_VOTER))
            warn(
                f"Seurat's mapping rests on little: {len(anchors.query):,} anchors, in {anchors.n_cells:,} of "
                f"{query.n_cells:,} query cells. It uses k_weight={n_voters}, not {self.k_weight}. Check the labels."
            )
        if n_dims < self.n_dims:
            notify(f"Seurat uses {n_dims} dimensions, not {self.n_dims}, as the reference has no more.")
        voter = AnchorVoter.of(anchors, near.score(anchors, self.k_score), state["labels"], embedding, n_voters)
        chunks = np.array_split(embedding, query.n_threads * -(-len(embedding) // (query.n_threads * _VOTING_CELLS)))
        votes = np.concatenate(list(query.parallel_map(voter.vote, chunks, "Weighing anchors")))
        distances = nearest(near.query, near.reference, self.k_anchor, query.n_threads)[1].mean(axis=1)
        return votes, distances, np.bincount(anchors.query, minlength=query.n_cells)

    def _state(self, genes: Ints, values: csr_array, labels: Ints, n_threads: int) -> State:
        cells = Cells.of(values, n_threads=n_threads)
        axes = principal_axes(cells, z_scaling(cells, _CLIP), self.n_dims)[1]
        if axes.size == 0 and labels.max() > 0:
            raise ValueError(
                f"All reference cells are alike on the {len(genes):,} genes that Seurat can use. Give it others."
            )
        return {"genes": genes, "labels": labels, "axes": axes, **pack("values", values)}

    def _embed(self, state: State, values: csr_array, query: Cells, projected: Floats) -> _Embedding:
        reference = Cells.of(values, n_threads=query.n_threads)
        scaling, axes = z_scaling(reference, _CLIP), state["axes"]
        if self.reduction == "cca":
            own = query.memo("seurat scaling", lambda: z_scaling(query, _CLIP))
            genes = np.flatnonzero((scaling.factor > 0) & (own.factor > 0))
            if min(query.n_cells, len(genes)) > self.n_dims:
                return _correlate(values, scaling, query, own, genes, self.n_dims)
            warn(
                f"CCA needs more than n_dims={self.n_dims} query cells and varying genes, and has {query.n_cells:,} "
                f"and {len(genes):,}. Seurat projects the query on the reference's principal axes instead."
            )
        genes = np.flatnonzero(scaling.factor)
        return _Embedding(project(reference, scaling, axes), projected, genes, axes[genes])


def _correlate(values: csr_array, scaling: Scaling, query: Cells, own: Scaling, genes: Ints, n_dims: int) -> _Embedding:
    """Return the singular vectors of reference x query correlations, through the query's genes x genes products."""
    from scipy.sparse.linalg import LinearOperator

    scaling, own = (Scaling(s.centre[genes], s.factor[genes], s.ceiling[genes], True) for s in (scaling, own))
    values, query = values[:, genes], query.select(genes)
    reference = scaling.apply(values)
    products = query.memo("seurat products", lambda: cross_products(query, own))

    def multiply(vectors: Floats) -> Floats:
        return reference.times(products @ reference.transposed_times(vectors))

    shape = (values.shape[0],) * 2
    squares, left = top_eigenpairs(LinearOperator(shape, multiply, matmat=multiply, dtype=np.float64), n_dims)
    right = project(query, own, reference.transposed_times(left) / np.sqrt(squares))
    loadings = _loadings(scaling, values, left) + query.sum(functools.partial(_loadings, own), right)
    return _Embedding(left.astype(np.float32), right, genes, loadings)


def _loadings(scaling: Scaling, block: csr_array, coordinates: Floats) -> Floats:
    return replace(scaling, standardise_cells=False).apply(block).transposed_times(coordinates)


def _project(scaling: Scaling, axes: Floats, block: csr_array) -> tuple[Floats, Bools]:
    return scaling.apply(block).times(axes).astype(np.float32), np.diff(block.indptr) > 0
