"""ItClust: an autoencoder whose codes are drawn to one centre for each type."""

import functools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.itclust.autoencoder import Layer, encode, memberships
from sclabel._classifiers.itclust.training import Trainer, adapt_to, pretrain, supervise
from sclabel._classifiers.layout import Array, Layout
from sclabel._classifiers.learner import Examples, Learner, separating_genes
from sclabel._classifiers.shares import calls_from_shares, shares_and_similarity, type_profiles
from sclabel._classifiers.spec import Reference, State
from sclabel._kernels.sparse_rows import unit_rows
from sclabel._matrix.cells import Cells
from sclabel._results.calls import Calls
from sclabel._util.options import check_choice, check_count
from sclabel._util.threads import worker_pool
from sclabel._util.typing import Bools, Floats, Ints

# The original's settings.
_WIDTHS = {500: [16], 2000: [64], 5000: [128], 10_000: [32, 16], 20_000: [64, 32], np.inf: [128, 32]}
"""The encoder's layers for up to so many reference cells."""
_LARGEST_Z = 6.0

_ADAPTING_CELLS = 5000
"""A larger query adapts the model through a sample of this size."""
_CONSTANT = 1e-6
"""A smaller deviation in rows of unit length is rounding."""


@dataclass(frozen=True, kw_only=True)
class ItClust(Learner):
    """ItClust (Hu et al. 2020): an autoencoder whose codes are drawn to one centre for each type.

    The scores are a cell's memberships of the centres. The largest is the confidence, which is not calibrated and
    shrinks with more types. Unlike the original, genes are chosen and scaled on the reference alone, no cell is
    filtered out, and adapting to the query is optional.

    Parameters
    ----------
    n_genes
        Of more genes than this, those that best separate the types are used.
    pretrain_epochs
        Epochs of the autoencoder at each of its three learning rates, layer by layer and then as a whole.
    max_epochs
        The most epochs of supervised training, and of adaptation. Both stop earlier once they have settled.
    adapt
        Go on to cluster the query, as the original does. A cell's result then depends on the other cells.
    max_cells
        A larger reference is cut to this many cells, at the cost of its largest types.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type", method=sl.methods.ItClust(adapt=True))
    """

    name: ClassVar[str] = "itclust"
    n_genes: int = 500
    pretrain_epochs: int = 50
    max_epochs: int = 2000
    adapt: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("n_genes", self.n_genes)
        check_count("pretrain_epochs", self.pretrain_epochs, minimum=0)
        check_count("max_epochs", self.max_epochs)
        check_choice("adapt", self.adapt, (False, True))

    @property
    def adapts(self) -> bool:
        """Whether a cell's best type can depend on the other query cells."""
        return self.adapt

    def choose_features(self, reference: Reference) -> State:
        """Choose the genes that best separate the types."""
        return {"genes": separating_genes(reference, self.n_genes)}

    def training_memory(self, n_cells: int, n_genes: int, n_types: int) -> float:
        """Count a few dense copies of the examples, and their targets."""
        return n_cells * (16 * min(n_genes, self.n_genes) + 8 * n_types)

    def train(self, examples: Examples, plan: State, rng: np.random.Generator, n_threads: int) -> State:
        """Pretrain the autoencoder, then train it to embed each cell near its type's centre."""
        scaling = _scaling(examples.values)
        values = _z_scores(scaling, examples.values)
        widths = next(widths for most, widths in _WIDTHS.items() if len(values) <= most)
        targets = np.eye(len(examples.sizes), dtype=np.float32)[examples.labels]
        with worker_pool(n_threads) as run:
            encoder = pretrain(values, widths, self.pretrain_epochs, Trainer(rng, run))
            centres = (targets / targets.sum(axis=0)).T @ encode(encoder, values)
            supervise(encoder, centres, values, targets, self.max_epochs, Trainer(rng, run))
        layers = {f"layer_{depth}": np.vstack([layer.weights, layer.biases]) for depth, layer in enumerate(encoder)}
        return {**layers, "scaling": scaling, "centres": centres, **type_profiles(examples)}

    def layout(self, state: State, n_types: int) -> Layout:
        """Yield the arrays of a state. A layer's last row is its biases."""
        yield from super().layout(state, n_types)
        width = len(state["genes"])
        yield Array("scaling", float, (2, width))
        for name in ("layer_0", "layer_1")[: 1 + ("layer_1" in state)]:
            yield Array(name, float, (width + 1, None))
            width = state[name].shape[1]
        yield Array("centres", float, (n_types, width))

    def predict(self, state: State, query: Cells, rng: np.random.Generator) -> Calls:
        """Return each cell's memberships of the centres."""
        stored = [state[key].copy() for key in sorted(state) if key.startswith("layer_")]
        encoder = [Layer(layer[:-1], layer[-1], tanh=layer is stored[-1]) for layer in stored]
        centres = state["centres"].copy()
        if self.adapt and len(rows := _adapting_rows(query, rng)):
            values = query.take(rows).stack(functools.partial(_z_scores, state["scaling"]))
            with worker_pool(query.n_threads) as run:
                adapt_to(encoder, centres, values, self.max_epochs, Trainer(rng, run))
        share = functools.partial(_memberships, state["scaling"], encoder, centres)
        return calls_from_shares(*shares_and_similarity(share, state, query))


def _scaling(values: csr_array) -> Floats:
    """Return each gene's mean, and the factor that gives it unit variance."""
    unit = unit_rows(values).toarray()
    deviations = unit.std(axis=0, ddof=min(1, len(unit) - 1))
    return np.array([unit.mean(axis=0), 1 / np.where(deviations > _CONSTANT, deviations, np.inf)], dtype=np.float32)


def _z_scores(scaling: Floats, block: csr_array) -> Floats:
    values = unit_rows(block, np.float32).toarray()
    values -= scaling[0]
    values *= scaling[1]
    return np.clip(values, -_LARGEST_Z, _LARGEST_Z, out=values)


def _memberships(scaling: Floats, encoder: list[Layer], centres: Floats, block: csr_array) -> Floats:
    # In float64, so that how BLAS rounds a block of this size does not show in the result.
    return memberships(encode(encoder, _z_scores(scaling, block).astype(np.float64)), centres)


def _adapting_rows(query: Cells, rng: np.random.Generator) -> Ints:
    filled = np.flatnonzero(query.memo("itclust: filled", lambda: query.stack(_is_filled)))
    return np.sort(rng.permutation(filled)[:_ADAPTING_CELLS])


def _is_filled(block: csr_array) -> Bools:
    return np.diff(block.indptr) > 0
