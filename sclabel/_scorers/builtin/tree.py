"""Cell types as a tree with markers, over the genes of one query."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from sclabel._markers.builtin.tables import CellType, tissue_names
from sclabel._results.calls import NO_TYPE
from sclabel._util.typing import Bools, Floats, Ints

FEWEST_MARKERS = 3
"""Of a type and its ancestors together. Two must be its own."""
TRANSCRIPTOME = 15_000
"""About the number of genes that a whole transcriptome keeps once the undetected ones are removed."""


@dataclass(frozen=True)
class Tree:
    """Types, each after its parent.

    A type shows its parent's markers as well as its own. One without measured markers only groups its children.
    """

    parents: Ints
    positive: csr_array
    """Types x genes."""
    negative: csr_array
    lacking: Ints
    """How many of each type's positive markers are not among the query's genes."""
    wholeness: float
    """From 0 for a panel, whose lacking genes may be on, to 1 for a transcriptome, whose lacking genes are off."""
    complete: Bools
    """Whether every cell of a type is of one of its subtypes."""
    by_state: Bools
    """Whether a type is marked mostly by the genes of a state, such as cycling, which any lineage can be in."""
    tissues: Bools
    """Tissues x types."""

    @staticmethod
    def over(types: Sequence[CellType], symbols: Sequence[str], of_states: set[str], n_query_genes: int) -> "Tree":
        """Build the tree on the markers in `symbols`, which are some of the query's `n_query_genes`."""
        columns = {symbol: at for at, symbol in enumerate(symbols)}
        rows = {None: NO_TYPE} | {kind.name: at for at, kind in enumerate(types)}

        def members(lists: Sequence[Sequence[str]]) -> csr_array:
            found = [sorted(columns[gene] for gene in genes if gene in columns) for genes in lists]
            starts = np.cumsum([0, *map(len, found)])
            indices = np.array([column for row in found for column in row], dtype=np.intp)
            return csr_array((np.ones(len(indices)), indices, starts), shape=(len(lists), len(columns)))

        return Tree(
            parents=np.array([rows[kind.parent] for kind in types]),
            positive=members([kind.positive for kind in types]),
            negative=members([kind.negative for kind in types]),
            lacking=np.array([sum(gene not in columns for gene in kind.positive) for kind in types]),
            wholeness=min(n_query_genes / TRANSCRIPTOME, 1),
            complete=np.array([kind.subtypes_complete for kind in types]),
            by_state=np.array([2 * len(of_states.intersection(kind.positive)) > len(kind.positive) for kind in types]),
            tissues=np.array([[kind.is_in([tissue]) for kind in types] for tissue in tissue_names()]),
        )

    def allowed(self, tissues: Sequence[int]) -> Bools:
        """Return whether each type belongs to one of these tissues, or to all."""
        return np.logical_or(self.tissues[list(tissues)].any(axis=0), self.tissues.all(axis=0))

    @cached_property
    def marked(self) -> Bools:
        """Whether each type has a measured positive marker."""
        return np.diff(self.positive.indptr) > 0

    @cached_property
    def measured(self) -> Floats:
        """The share of the markers of each type and its ancestors that the query has; of a mere group, its members'."""
        sizes = np.diff(self.positive.indptr)
        listed = sizes + self.lacking
        above, below = ((lines @ sizes + 1) / (lines @ listed + 1) for lines in (self.paths, self.paths.T))
        return np.where(listed > 0, above, below)

    @cached_property
    def nameable(self) -> Bools:
        """Whether the query has enough of each type's markers to tell it from types whose markers it lacks."""
        sizes = np.diff(self.positive.indptr)
        return self.marked & (self.paths @ sizes >= FEWEST_MARKERS) & ((sizes > 1) | (self.lacking == 0))

    @cached_property
    def leads_to_name(self) -> Bools:
        """Whether a marked type, or one of its subtypes, is `nameable`."""
        return self.marked & (self.nameable @ self.paths > 0)

    @cached_property
    def completeness(self) -> Floats:
        """For a complete type, the share of its subtypes that the query's genes can show. Otherwise 0."""
        seen, listed = ((self.choices @ types)[:-1] for types in (self.marked, self.marked | (self.lacking > 0)))
        return self.complete * seen / np.maximum(listed, 1)

    @cached_property
    def above(self) -> Ints:
        """Each type's nearest marked ancestor, or `NO_TYPE`."""
        above = self.parents.copy()
        for child, parent in enumerate(self.parents):
            if parent != NO_TYPE and not self.marked[parent]:
                above[child] = above[parent]
        return above

    @cached_property
    def paths(self) -> csr_array:
        """Types x types: 1 for each type itself and for its ancestors."""
        paths: list[list[int]] = []
        for child, parent in enumerate(self.parents):
            paths.append([child] if parent == NO_TYPE else [*paths[parent], child])
        starts = np.cumsum([0, *map(len, paths)])
        return csr_array((np.ones(starts[-1]), np.concatenate(paths), starts), shape=(len(paths),) * 2)

    @cached_property
    def choices(self) -> csr_array:
        """Types x types: 1 where the column is a choice below the row. A last row holds the lineages."""
        n_types = len(self.parents)
        return csr_array((np.ones(n_types), (self.above % (n_types + 1), np.arange(n_types))), (n_types + 1, n_types))

    @cached_property
    def generations(self) -> list[Ints]:
        """The marked types that have a marked ancestor, by depth, the deepest first."""
        depths = np.where(self.marked, self.paths @ self.marked, 0)
        return [np.flatnonzero(depths == depth) for depth in range(int(depths.max()), 1, -1)]
