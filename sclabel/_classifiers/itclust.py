"""ItClust: an autoencoder whose codes are drawn to one centre for each type."""

import functools
import itertools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.learner import Examples, Learner, separating_genes
from sclabel._classifiers.spec import Reference, State
from sclabel._classifiers.verdict import shares_and_likeness, type_profiles, verdict
from sclabel._core.calls import Bools, Calls, Floats, Ints
from sclabel._core.cells import Cells
from sclabel._core.options import check_choice, check_count
from sclabel._core.threads import limit_blas
from sclabel._kernels import autoencoder
from sclabel._kernels.autoencoder import Descent, Layer, encode, memberships, parameters_of
from sclabel._kernels.sparse_rows import unit_rows

# The original's settings.
_WIDTHS = {500: [16], 2000: [64], 5000: [128], 10_000: [32, 16], 20_000: [64, 32], np.inf: [128, 32]}
"""The encoder's layers for up to so many reference cells."""
_LARGEST_Z = 6.0
_BATCH = 256
_DROPOUT = 0.2
_PRETRAINING_RATES = (0.1, 0.01, 0.001)
_CLUSTERING_RATE = 0.01
_LEAST_GAIN, _PATIENCE = 0.001, 4
_EPOCHS_PER_ROUND, _SETTLED = 5, 0.001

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

    def plan(self, reference: Reference) -> State:
        """Choose the genes that best separate the types."""
        return {"genes": separating_genes(reference, self.n_genes)}

    def train(self, examples: Examples, plan: State, rng: np.random.Generator, n_threads: int) -> State:
        """Pretrain the autoencoder, then draw each cell's code to its type's centre."""
        scaling = _scaling(examples.values)
        values = _z_scores(scaling, examples.values)
        widths = next(widths for most, widths in _WIDTHS.items() if len(values) <= most)
        encoder = _pretrain(values, widths, self.pretrain_epochs, rng)
        targets = np.eye(len(examples.sizes), dtype=np.float32)[examples.labels]
        centres = (targets / targets.sum(axis=0)).T @ encode(encoder, values)
        _supervise(encoder, centres, values, targets, self.max_epochs, rng)
        layers = {f"layer_{depth}": np.vstack([layer.weights, layer.biases]) for depth, layer in enumerate(encoder)}
        return {**layers, "scaling": scaling, "centres": centres, **type_profiles(examples)}

    def predict(self, state: State, query: Cells, rng: np.random.Generator) -> Calls:
        """Return each cell's memberships of the centres."""
        stored = [state[key].copy() for key in sorted(state) if key.startswith("layer_")]
        encoder = [Layer(layer[:-1], layer[-1], tanh=layer is stored[-1]) for layer in stored]
        centres = state["centres"].copy()
        if self.adapt and len(rows := _adapting_rows(query, rng)):
            values = query.take(rows).stack(functools.partial(_z_scores, state["scaling"]))
            with limit_blas(1):
                _adapt(encoder, centres, values, self.max_epochs, rng)
        share = functools.partial(_memberships, state["scaling"], encoder, centres)
        return verdict(*shares_and_likeness(share, state, query))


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


def _batches(n_cells: int, rng: np.random.Generator) -> list[Ints]:
    return np.split(rng.permutation(n_cells), range(_BATCH, n_cells, _BATCH))


def _pretrain(values: Floats, widths: list[int], epochs: int, rng: np.random.Generator) -> list[Layer]:
    """Return the encoder of an autoencoder that is trained layer by layer with dropout, then whole without."""
    encoder: list[Layer] = []
    decoder: list[Layer] = []
    codes = values
    for depth, (outer, inner) in enumerate(itertools.pairwise([values.shape[1], *widths])):
        encoder.append(autoencoder.new_layer(outer, inner, rng, tanh=depth == len(widths) - 1))
        decoder.insert(0, autoencoder.new_layer(inner, outer, rng, tanh=depth == 0))
        _reconstruct([encoder[-1], decoder[0]], codes, epochs, _DROPOUT, rng)
        codes = encode(encoder[-1:], codes)
    _reconstruct(encoder + decoder, values, epochs, 0.0, rng)
    return encoder


def _reconstruct(layers: list[Layer], values: Floats, epochs: int, dropout: float, rng: np.random.Generator) -> None:
    for rate in _PRETRAINING_RATES:
        descent = Descent(parameters_of(layers), rate)
        for _ in range(epochs):
            for rows in _batches(len(values), rng):
                masks = autoencoder.dropout_masks(layers, len(rows), dropout, rng) if dropout else None
                descent.step(autoencoder.reconstruction_gradients(layers, values[rows], masks))


def _cluster_once(
    encoder: list[Layer], centres: Floats, descent: Descent, values: Floats, targets: Floats, rng: np.random.Generator
) -> float:
    """Train for one epoch, and return its mean loss."""
    total = 0.0
    for rows in _batches(len(values), rng):
        loss, gradients = autoencoder.clustering_gradients(encoder, centres, values[rows], targets[rows])
        descent.step(gradients)
        total += loss * len(rows)
    return total / len(values)


def _supervise(
    encoder: list[Layer], centres: Floats, values: Floats, targets: Floats, max_epochs: int, rng: np.random.Generator
) -> None:
    descent = Descent([*parameters_of(encoder), centres], _CLUSTERING_RATE)
    least, last_gain = np.inf, 0
    for epoch in range(max_epochs):
        loss = _cluster_once(encoder, centres, descent, values, targets, rng)
        if loss < least - _LEAST_GAIN:
            least, last_gain = loss, epoch
        elif epoch - last_gain >= _PATIENCE:
            return


def _adapting_rows(query: Cells, rng: np.random.Generator) -> Ints:
    filled = np.flatnonzero(query.memo("itclust: filled", lambda: query.stack(_is_filled)))
    return np.sort(rng.permutation(filled)[:_ADAPTING_CELLS])


def _is_filled(block: csr_array) -> Bools:
    return np.diff(block.indptr) > 0


def _adapt(encoder: list[Layer], centres: Floats, values: Floats, max_epochs: int, rng: np.random.Generator) -> None:
    """Move the centres to the query's cells, and sharpen the memberships until the labels settle."""
    codes = encode(encoder, values)
    labels = memberships(codes, centres).argmax(axis=1)
    for label in np.unique(labels):  # A type that draws no cell keeps its centre, and so its name.
        centres[label] = codes[labels == label].mean(axis=0)
    descent = Descent([*parameters_of(encoder), centres], _CLUSTERING_RATE)
    shares = memberships(codes, centres)
    for _ in range(0, max_epochs, _EPOCHS_PER_ROUND):
        targets = shares**2 / shares.sum(axis=0)
        targets /= targets.sum(axis=1, keepdims=True)
        for _ in range(_EPOCHS_PER_ROUND):
            _cluster_once(encoder, centres, descent, values, targets, rng)
        labels, shares = shares.argmax(axis=1), memberships(encode(encoder, values), centres)
        if np.mean(shares.argmax(axis=1) != labels) < _SETTLED:
            return
