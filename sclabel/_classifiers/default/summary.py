"""What is kept of the reference: each type's mean, and a bounded sample of its cells."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.rows import affordable, averager
from sclabel._classifiers.learner import thin_large_types
from sclabel._classifiers.simulation import draw_cells
from sclabel._classifiers.spec import Reference, State, pack, unpack
from sclabel._core.calls import Bools, Floats, Ints
from sclabel._core.cells import Cells
from sclabel._kernels.group_stats import GroupStats, group_means, group_stats

_CELLS_PER_TYPE = 300
"""The sample only has to give the spread within types, as the means come from all cells."""
_MAX_VALUES = 5_000_000
"""Nonzero values in the sample, which makes it at most 40 MB."""
_SIMULATED_CELLS = 100
"""For each type of a bulk reference."""
_COUNTS_PER_GENE = (0.05, 0.3)
"""The depth of simulated cells: 1,000 to 6,000 counts on 20,000 genes, as droplet protocols give."""


@dataclass(frozen=True)
class Summary:
    """Log values, with each cell brought to 10,000 over the present genes."""

    means: Floats
    """Types x genes, of all the reference's cells."""
    examples: csr_array
    """Some cells of every type x genes."""
    labels: Ints
    sources: Ints
    bulk: bool

    @staticmethod
    def of(reference: Reference, rng: np.random.Generator) -> "Summary":
        """Summarise a reference in one pass."""
        cells, labels = reference.cells.renormalised(), reference.labels
        means = group_means(cells, labels, len(reference.types)).astype(np.float32)
        wanted = int(np.minimum(reference.sizes, _CELLS_PER_TYPE).sum())
        rows = thin_large_types(labels, min(wanted, affordable(cells, _MAX_VALUES)), rng)
        return Summary(means, cells.take(rows).sparse(), labels[rows], reference.sources[rows], reference.bulk)

    @staticmethod
    def from_state(state: State) -> "Summary":
        """Read what `to_state` wrote."""
        return Summary(
            state["means"], unpack("examples", state), state["labels"], state["sources"], bool(state["bulk"])
        )

    def to_state(self) -> State:
        """Return the summary as plain arrays."""
        arrays = {"means": self.means, "labels": self.labels, "sources": self.sources, "bulk": np.array(self.bulk)}
        return {**arrays, **pack("examples", self.examples)}

    @functools.cached_property
    def example_stats(self) -> GroupStats:
        """Each type's statistics among the examples."""
        return group_stats(Cells.of(self.examples), self.labels, len(self.means))

    def sampling_error(self) -> Floats:
        """Return types x genes: the means of all cells less those of the examples."""
        return self.means - self.example_stats.means.astype(np.float32)

    def on_genes(self, measured: Bools) -> "Summary":
        """Return the summary of a reference that had only these genes; exactly so if all its cells are examples."""
        examples = Cells.of(self.examples).on("log").select(np.flatnonzero(measured)).renormalised().sparse()
        # Cells that are now empty are left out, as they are from a reference, unless their type has no others.
        filled = np.diff(examples.indptr) > 0
        kept = np.flatnonzero(filled | ~np.isin(self.labels, self.labels[filled]))
        examples, labels = examples[kept], self.labels[kept]
        means = (averager(labels, len(self.means)) @ examples).toarray() + self.sampling_error()[:, measured]
        return Summary(np.maximum(means, 0), examples, labels, self.sources[kept], self.bulk)

    def as_single_cells(self, rng: np.random.Generator) -> "Summary":
        """Return simulated cells in place of bulk profiles."""
        if not self.bulk:
            return self
        n_types, n_genes = self.means.shape
        depths = n_genes * np.geomspace(*_COUNTS_PER_GENE, _SIMULATED_CELLS, dtype=np.float32)
        # Rounded at random. Unlike Poisson draws, one value's last bit cannot change all the draws after it.
        counts, drawn = draw_cells(
            self.examples, self.labels, depths, lambda means: np.floor(means + rng.random(means.shape, np.float32))
        )
        examples = Cells.of(counts.log1p()).on("log").renormalised().sparse()
        means = (averager(self.labels[drawn], n_types) @ examples).toarray()
        return Summary(means, examples, self.labels[drawn], self.sources[drawn], bulk=False)
