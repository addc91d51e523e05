"""What a marker method is given, and what it must provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sclabel._matrix.cells import Cells
from sclabel._matrix.scale import Scale
from sclabel._results.calls import Calls
from sclabel._util.options import Options
from sclabel._util.typing import Bools, Floats, Ints

UNMEASURED = -1
_DENSE_VALUES = 2**19
"""In a block's tables of rows x listed genes and rows x sets, so that they stay near the processor."""


@dataclass(frozen=True)
class GeneSets:
    """Marker sets, matched to the columns of a matrix."""

    weights: csr_array
    """Sets x listed genes: a member's weight, 1 unless given, and below 0 for a negative marker."""
    columns: Ints
    """Each listed gene's column in the matrix, or ``UNMEASURED``. No column occurs twice."""
    signature: Floats | None = None
    """Listed genes x sets, where the markers are continuous profiles; the members are then each profile's top genes."""
    antibodies: tuple[int, ...] = ()
    """The columns that hold antibody counts. There are some only if the scorer `uses_antibodies`."""

    @property
    def n_sets(self) -> int:
        """The number of sets."""
        return self.weights.shape[0]

    def members(self, n_genes: int, *, negative: bool = False) -> csr_array:
        """Return sets x matrix columns, holding the absolute weights of the measured positive or negative markers."""
        entries = self.weights.tocoo()
        columns = self.columns[entries.col]
        keep = (columns != UNMEASURED) & (entries.data < 0 if negative else entries.data > 0)
        return csr_array((abs(entries.data[keep]), (entries.row[keep], columns[keep])), shape=(self.n_sets, n_genes))


@dataclass(frozen=True)
class Replicates:
    """Copies of the same sets, each with some of its markers removed."""

    sets: GeneSets
    """The complete sets."""
    kept: Bools
    """Replicates x entries of ``sets.weights.data``: whether the marker stays."""

    def __len__(self) -> int:
        return len(self.kept)

    def one(self, replicate: int) -> GeneSets:
        """Return a replicate as if the user had given it: genes that are in none of its sets are no longer listed.

        Continuous profiles keep all their genes; a removed marker takes its profile's lowest value.
        """
        weights = Replicates(self.sets, self.kept[[replicate]]).stacked().weights
        if self.sets.signature is None:
            listed, places = np.unique(weights.indices, return_inverse=True)
            weights = csr_array((weights.data, places, weights.indptr), shape=(self.sets.n_sets, len(listed)))
            return GeneSets(weights, self.sets.columns[listed])
        entries = self.sets.weights.tocoo()
        removed = ~self.kept[replicate]
        signature = self.sets.signature.copy()
        signature[entries.col[removed], entries.row[removed]] = signature.min(axis=0)[entries.row[removed]]
        return GeneSets(weights, self.sets.columns, signature)

    def stacked(self) -> GeneSets:
        """Return all replicates as one list of sets, replicate after replicate, over the same listed genes."""
        weights = self.sets.weights
        flat = np.flatnonzero(self.kept)
        entries = flat % weights.nnz
        starts = weights.nnz * np.arange(len(self))[:, None] + weights.indptr[:-1]
        indptr = np.append(np.searchsorted(flat, starts.ravel()), len(flat))
        shape = (len(self) * self.sets.n_sets, weights.shape[1])
        return GeneSets(csr_array((weights.data[entries], weights.indices[entries], indptr), shape), self.sets.columns)

    def unstack(self, values: Floats) -> Floats:
        """Turn rows x `stacked` sets into replicates x rows x sets."""
        return values.reshape(len(values), len(self), self.sets.n_sets).swapaxes(0, 1)


ReplicateScorer = Callable[[Replicates, np.random.Generator], Floats]
"""Returns replicates x rows x sets: what `Scorer.score` gives as `values` for each replicate on its own."""


@dataclass(frozen=True)
class Scores:
    """A scorer's numbers for each row, which is a cell or a cluster."""

    values: Floats
    """Rows x sets; higher is better. NaN where undefined, as for a set without a measured gene."""
    tiebreak: Floats | None = None
    """Rows x sets; decides between equal values."""
    details: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Other numbers, such as p-values, each with one entry or row per row."""
    calls: Calls | None = None
    """The scorer's own verdict on `values`, if it can say how sure it is. Otherwise a generic rule makes one."""


@dataclass(frozen=True, kw_only=True)
class Scorer(Options, ABC):
    """A marker method. Its fields are its options, each a value that JSON can hold."""

    name: ClassVar[str]
    scale: ClassVar[Scale] = "log"
    """The scale to which `annotate` brings values. The scorer's own function keeps them as given."""
    relative: ClassVar[bool] = False
    """Scores compare rows with each other, so they need at least two and change when rows are left out."""
    adapts: ClassVar[bool] = False
    """Scores use the other rows where there are any, though one row is enough."""
    max_rows: ClassVar[int | None] = None
    """Set where the method is defined for clusters only."""
    uses_negative: ClassVar[bool] = False
    """Negative markers count against a set. Otherwise the user is told that they are left out."""
    uses_antibodies: ClassVar[bool] = False
    """Antibody features that a marker names are added to the genes. Otherwise they are left out."""
    tie_odds: ClassVar[float | None] = None
    """Set where scores are probabilities. Sets within these odds of the best are tied, and give way to their parent."""
    ties_follow_gene_order: ClassVar[bool] = False
    """The scorer's own function passes genes in the matrix's order, as the original breaks ties by it.

    Otherwise, and always through `annotate`, they are sorted by name.
    """

    @abstractmethod
    def score(self, rows: Cells, sets: GeneSets, rng: np.random.Generator) -> Scores:
        """Score every row, given in float64 on all genes, against every set. Rows may be empty."""

    def replicate_scorer(self, rows: Cells, sets: GeneSets) -> ReplicateScorer:
        """Return a function that scores replicates of `sets` on a few rows in memory.

        It is called on batch after batch, from several threads. Override this to do here, once, the work that all
        replicates share, and to score a batch at a time.
        """

        def score_each(replicates: Replicates, rng: np.random.Generator) -> Floats:
            return np.array([self.score(rows, replicates.one(at), rng).values for at in range(len(replicates))])

        return score_each


BlockScorer = Callable[[csr_array], tuple[NDArray[Any], ...]]
"""Returns a block's values and then its details, and leaves the block as it is. The block may be float32."""


@dataclass(frozen=True, kw_only=True)
class RowScorer(Scorer):
    """A method that scores block after block, so that one pass can both score and call the rows.

    Its own function passes genes in the matrix's order, which must change nothing unless `ties_follow_gene_order`.
    """

    detail_names: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def block_scorer(self, rows: Cells, sets: GeneSets) -> BlockScorer:
        """Return the function to run on each block of `rows`."""

    def rows_at_once(self, rows: Cells, sets: GeneSets) -> int:
        """Return the most rows that a block may have."""
        return block_rows(sets.n_sets)

    def finish(self, values: Floats, *details: NDArray[Any]) -> Scores:
        """Return the scores from those of all blocks. It may scale `values`, in place, as that changes no call."""
        return Scores(values, details=dict(zip(self.detail_names, details, strict=True)))

    def score(self, rows: Cells, sets: GeneSets, rng: np.random.Generator) -> Scores:
        """Score block by block."""
        return self.finish(*rows.stack(self.block_scorer(rows, sets), max_rows=self.rows_at_once(rows, sets)))


def block_rows(width: int) -> int:
    """Return the most rows to score at a time, where each needs a dense table with `width` entries."""
    return max(1, _DENSE_VALUES // width)
