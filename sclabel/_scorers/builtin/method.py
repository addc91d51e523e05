"""Naming the clusters or cells of one matrix: profiles, their chances, and the calls."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from sclabel._kernels.group_stats import group_stats
from sclabel._markers.builtin.tables import Species, cell_types, state_genes
from sclabel._matrix.cells import Cells
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._scorers.builtin.call_rule import CallRule, as_calls
from sclabel._scorers.builtin.naming import Naming, inflation_of, name_profiles
from sclabel._scorers.builtin.parameters import Parameters
from sclabel._scorers.builtin.pools import POOLINGS, SAMPLE, KMeansPools
from sclabel._scorers.builtin.states import STATES, second_lineages, state_of
from sclabel._scorers.builtin.tree import Tree
from sclabel._scorers.default.pools import are_cells
from sclabel._util.typing import Floats, Ints

_WORTH_A_COLUMN = 0.05
"""A type whose chance stays under this in every profile is left out of the scores, which would be 350 for each cell."""
_BLOCK_ROWS = 8192


@dataclass(frozen=True)
class TypeGenes:
    """The built-in types' genes in one matrix."""

    tree: Tree
    columns: Ints
    """The matrix's column for each of the tree's genes."""
    of_states: Mapping[str, Ints]
    """Each state's genes among the tree's."""

    @staticmethod
    def of(species: Species, found: Mapping[str, int], n_genes: int) -> "TypeGenes":
        """Build the tree on the genes that were `found`, by symbol, among the matrix's `n_genes` columns."""
        types, states = cell_types(species), state_genes(species)
        in_any_state = set().union(*states.values())
        used = {gene for kind in types for gene in kind.positive + kind.negative} | in_any_state
        symbols = sorted(used & set(found))
        of_states = {state: np.flatnonzero(np.isin(symbols, genes)) for state, genes in states.items()}
        columns = np.array([found[symbol] for symbol in symbols], dtype=np.intp)
        return TypeGenes(Tree.over(types, symbols, in_any_state, n_genes), columns, of_states)


@dataclass(frozen=True)
class Weighed:
    """The profiles of one matrix, which are its rows or pools of them, with their chances."""

    rows: Cells
    """On the tree's genes."""
    tree: Tree
    naming: Naming
    states: Ints
    """For each profile, as is `second`: a doublet's other lineage."""
    second: Ints
    pools: KMeansPools | None
    parameters: Parameters

    def calls(self, kept: Ints) -> tuple[Calls, Ints]:
        """Return each row's call among the `kept` types, and its state."""
        rule = CallRule.of(self.tree, kept, self.parameters)
        # What is left out still counts for its nearest ancestor that is kept.
        above = self.tree.paths[:, kept].toarray() * np.arange(1, len(kept) + 1)
        chances = self.naming.chances @ ((above > 0) & (above == above.max(axis=1, keepdims=True)))
        if self.pools is None:
            second = np.where(self.second == NO_TYPE, NO_TYPE, np.searchsorted(kept, self.second))
            return as_calls(*rule.decide(chances), second), self.states
        decide = functools.partial(_decide_cells, self.pools, rule, chances, np.eye(len(STATES))[self.states])
        *verdict, states = self.rows.stack(decide, max_rows=_BLOCK_ROWS)
        return as_calls(*verdict), states


def weigh(
    rows: Cells,
    genes: TypeGenes,
    tissues: list[int] | None,
    rng: np.random.Generator,
    *,
    deep: Ints | None = None,
    parameters: Parameters | None = None,
) -> Weighed:
    """Weigh the types for clusters' means or, given the `deep` rows that are fit to learn from, for any rows.

    `rows` are counts per 10,000 on all genes.
    """
    parameters, tree, markers = parameters or Parameters(), genes.tree, rows.select(genes.columns)
    chosen = np.arange(rows.n_cells) if deep is None else np.sort(rng.permutation(deep)[:SAMPLE])
    sample = rows.take(chosen)
    query = group_stats(sample, np.zeros(sample.n_cells, dtype=np.intp), 1)
    inflation, pools, sizes = inflation_of(query.means[0]), None, None
    if deep is not None and (rows.n_cells > SAMPLE or are_cells(query)):
        markers = markers.on("linear", np.float32)
        pools, means, sizes = KMeansPools.of(markers.take(chosen).sparse(), rng)
        if tissues is None:  # From one pooling, so that no cell counts twice.
            first = slice(len(means) // POOLINGS)
            tissues = name_profiles(means[first], inflation, tree, parameters, sizes=sizes[first]).tissues
    else:
        means = markers.dense()
    naming = name_profiles(means, inflation, tree, parameters, tissues, sizes)
    states = state_of({state: means[:, columns] for state, columns in genes.of_states.items()}, inflation)
    # A pool's cells are picked for being alike, so a pool between two lineages is no sign of doublets.
    second = second_lineages(means, naming.chances, tree, parameters) if pools is None else np.full(len(means), NO_TYPE)
    return Weighed(markers, tree, naming, states, second, pools, parameters)


def candidate_types(parts: Sequence[Weighed]) -> Ints:
    """Return the types that some profile may be, with their ancestors. The likeliest stands in if there is none."""
    reached = np.max([(part.naming.chances @ part.tree.paths).max(axis=0) for part in parts], axis=0)
    return np.flatnonzero(reached >= min(_WORTH_A_COLUMN, reached.max()))


def _decide_cells(
    pools: KMeansPools, rule: CallRule, chances: Floats, states: Floats, block: csr_array
) -> tuple[Any, ...]:
    membership = pools.membership(block)
    return *rule.decide(membership @ chances), (membership @ states).argmax(axis=1)
