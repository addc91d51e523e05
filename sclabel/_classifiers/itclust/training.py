"""ItClust's three stages of training: pretraining, supervised clustering, and adaptation to a query."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sclabel._classifiers.itclust import autoencoder
from sclabel._classifiers.itclust.autoencoder import Layer, MomentumSGD, encode, memberships, parameters_of
from sclabel._classifiers.itclust.examples import SparseTable, sparse_if_quicker
from sclabel._util.threads import PoolMap
from sclabel._util.typing import Floats, Ints

# The original's settings.
_BATCH = 256
_DROPOUT = 0.2
_PRETRAINING_RATES = (0.1, 0.01, 0.001)
_CLUSTERING_RATE = 0.01
_LEAST_GAIN, _PATIENCE = 0.001, 4
_EPOCHS_PER_ROUND, _SETTLED = 5, 0.001

_MIN_PARALLEL_WEIGHTS = 50_000
"""From this many weights in the first layer, a batch is split between two threads."""


class _Part(NamedTuple):
    """One thread's cells of a batch."""

    rows: Ints
    share: float
    rng: np.random.Generator


class Trainer(NamedTuple):
    """Runs epochs. A batch is cut by the network's size alone, so the result does not depend on the threads."""

    rng: np.random.Generator
    run: PoolMap

    def reconstruct(self, layers: list[Layer], values: Floats, epochs: int, dropout: float) -> None:
        """Train an autoencoder at each learning rate."""
        table = values if dropout else sparse_if_quicker(values, len(layers[0].biases))

        def gradients(part: _Part) -> list[Floats]:
            masks = autoencoder.dropout_masks(layers, len(part.rows), dropout, part.rng) if dropout else None
            sparse = table[part.rows] if isinstance(table, SparseTable) else None
            return autoencoder.reconstruction_gradients(layers, values[part.rows], masks, part.share, sparse)

        for rate in _PRETRAINING_RATES:
            descent = MomentumSGD(parameters_of(layers), rate)
            for _ in range(epochs):
                for batch in self._batches(len(values), layers):
                    descent.step(*self.run(gradients, batch))

    def cluster(
        self, encoder: list[Layer], centres: Floats, descent: MomentumSGD, values: Floats | SparseTable, targets: Floats
    ) -> float:
        """Train for one epoch, and return its mean loss."""

        def gradients(part: _Part) -> tuple[float, list[Floats]]:
            return autoencoder.clustering_gradients(encoder, centres, values[part.rows], targets[part.rows], part.share)

        total = 0.0
        for batch in self._batches(len(targets), encoder):
            losses, slopes = zip(*self.run(gradients, batch), strict=True)
            descent.step(*slopes)
            total += sum(losses) * sum(len(part.rows) for part in batch)
        return total / len(targets)

    def _batches(self, n_cells: int, layers: list[Layer]) -> Iterator[list[_Part]]:
        streams = self.rng.spawn(2) if layers[0].weights.size >= _MIN_PARALLEL_WEIGHTS else [self.rng]
        for rows in np.split(self.rng.permutation(n_cells), range(_BATCH, n_cells, _BATCH)):
            parts = [rows[at :: len(streams)] for at in range(len(streams))]
            yield [_Part(own, len(own) / len(rows), rng) for own, rng in zip(parts, streams, strict=True) if len(own)]


def pretrain(values: Floats, widths: list[int], epochs: int, trainer: Trainer) -> list[Layer]:
    """Return the encoder of an autoencoder that is trained layer by layer with dropout, then whole without."""
    encoder: list[Layer] = []
    decoder: list[Layer] = []
    codes = values
    for depth, (outer, inner) in enumerate(itertools.pairwise([values.shape[1], *widths])):
        encoder.append(autoencoder.new_layer(outer, inner, trainer.rng, tanh=depth == len(widths) - 1))
        decoder.insert(0, autoencoder.new_layer(inner, outer, trainer.rng, tanh=depth == 0))
        trainer.reconstruct([encoder[-1], decoder[0]], codes, epochs, _DROPOUT)
        codes = encode(encoder[-1:], codes)
    trainer.reconstruct(encoder + decoder, values, epochs, 0.0)
    return encoder


def supervise(
    encoder: list[Layer], centres: Floats, values: Floats, targets: Floats, max_epochs: int, trainer: Trainer
) -> None:
    """Train the soft assignments towards `targets` until the loss stops falling."""
    descent = MomentumSGD([*parameters_of(encoder), centres], _CLUSTERING_RATE)
    table, least, last_gain = sparse_if_quicker(values, len(encoder[0].biases)), np.inf, 0
    for epoch in range(max_epochs):
        loss = trainer.cluster(encoder, centres, descent, table, targets)
        if loss < least - _LEAST_GAIN:
            least, last_gain = loss, epoch
        elif epoch - last_gain >= _PATIENCE:
            return


def adapt_to(encoder: list[Layer], centres: Floats, values: Floats, max_epochs: int, trainer: Trainer) -> None:
    """Move the centres to the query's cells, and sharpen the memberships until the labels settle."""
    codes = encode(encoder, values)
    labels = memberships(codes, centres).argmax(axis=1)
    for label in np.unique(labels):  # A type with no query cell keeps its reference centre.
        centres[label] = codes[labels == label].mean(axis=0)
    descent = MomentumSGD([*parameters_of(encoder), centres], _CLUSTERING_RATE)
    table, shares = sparse_if_quicker(values, len(encoder[0].biases)), memberships(codes, centres)
    for _ in range(0, max_epochs, _EPOCHS_PER_ROUND):
        targets = shares**2 / shares.sum(axis=0)
        targets /= targets.sum(axis=1, keepdims=True)
        for _ in range(_EPOCHS_PER_ROUND):
            trainer.cluster(encoder, centres, descent, table, targets)
        labels, shares = shares.argmax(axis=1), memberships(encode(encoder, values), centres)
        if np.mean(shares.argmax(axis=1) != labels) < _SETTLED:
            return
