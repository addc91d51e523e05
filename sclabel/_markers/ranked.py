"""Results of differential-expression tests, from which each cluster's top up-regulated genes are its markers."""

import re
from collections.abc import Hashable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from sclabel._markers import roles
from sclabel._markers.genes import NO_VALUE
from sclabel._markers.listings import Hints
from sclabel._markers.table import Table, is_numeric

Group = TypeVar("Group", bound=Hashable)

MAX_ADJUSTED_P = 0.05
"""Tools that report every gene would otherwise fill a weak cluster's list with noise."""

_INITIALS = {"n": "names", "l": "logfoldchanges", "s": "scores", "p": "pvals"}
"""scanpy's tutorials shorten the names of the columns to these."""
_MAX_WORDS = 4
"""In the name of a result, as in "Log2 fold change"."""


def holds_test_results(table: Table) -> bool:
    """Tell whether the rows are tested genes rather than chosen markers."""
    # decoupler's weighted networks carry a p-value too; there the weight says what the gene does.
    weighted = any(roles.rank(name, "weight") == 0 for name in table.names)
    return not weighted and any(_result(table, role) is not None for role in roles.TEST_RESULTS)


def top_rows(table: Table, groups: Sequence[Group], genes: Sequence[str], hints: Hints) -> dict[Group, list[str]]:
    """Return each group's best up-regulated genes: by the test's statistic, else its p-value, then by fold change."""
    found = {role: i for role in roles.TEST_RESULTS if (i := _result(table, role)) is not None}
    values = dict(zip(found, table.numbers(list(found.values()), hints.decimal).T, strict=True))
    keep = np.full(len(genes), not {"effect", "statistic"} & found.keys())
    for role in ("statistic", "effect"):  # The fold change decides where there is one: on scaled values it is NaN.
        if role in found:
            is_up = values[role] > _no_change(table.names[found[role]], values[role])
            keep = np.where(np.isnan(values[role]), keep, is_up)
    if "adjusted" in values:
        keep &= ~(values["adjusted"] > MAX_ADJUSTED_P)
    order: list[tuple[roles.Role, int]] = [("effect", -1), ("adjusted", 1), ("p", 1), ("statistic", -1)]
    ranking = np.lexsort([sign * values[role] for role, sign in order if role in values])
    top: dict[Group, dict[str, None]] = {group: {} for group in groups}
    for row in ranking[keep[ranking]].tolist():
        best = top[groups[row]]
        if (hints.n_top is None or len(best) < hints.n_top) and genes[row].lower() not in NO_VALUE:
            best[genes[row]] = None
    return {group: list(best) for group, best in top.items()}


def stacked(table: Table, genes: Sequence[int]) -> Table | None:
    """Stack a table with a block of columns per cluster, as scanpy's "0_names" or Cell Ranger's "Cluster 1 p value".

    Returns None for any other table. `genes` is the column of genes that the blocks share, if there is one.
    """
    blocks: dict[str, dict[str, int]] = {}
    for position, name in enumerate(table.names):
        if position not in genes and (parts := _cluster_and_result(name, {} if genes else _INITIALS)):
            blocks.setdefault(parts[0], {}).setdefault(parts[1], position)
    results = list(next(iter(blocks.values()), {}))
    own_genes = roles.find(results, "gene")
    if not blocks or any(block.keys() != set(results) for block in blocks.values()):
        return None
    if not (roles.find(results, *roles.TEST_RESULTS) if own_genes else genes and roles.find(results, "effect")):
        return None
    n_rows = len(table.columns[0])
    columns = {"cluster": [cluster for cluster in blocks for _ in range(n_rows)]}
    if not own_genes:
        columns["gene"] = list(table.columns[genes[0]]) * len(blocks)
    for result in results:
        columns[result] = [cell for block in blocks.values() for cell in table.columns[block[result]]]
    return Table(list(columns), list(columns.values()))


def _result(table: Table, role: roles.Role) -> int | None:
    found = roles.find(table.names, role)
    if role == "effect":  # Seurat's FindConservedMarkers puts the condition in front.
        found += [i for i, name in enumerate(table.names) if re.search(r"_avg_log2?FC$", name)]
    return next((i for i in found if any(table.columns[i]) and is_numeric(table.columns[i])), None)


def _no_change(name: str, values: NDArray[np.float64]) -> float:
    """Return the value that a gene has in this column if it is neither up nor down."""
    plain = roles.simplified(name)
    if "auc" in plain or "auroc" in plain:
        return 0.5
    is_ratio = re.fullmatch(r"(avg|average|mean)?(fc|foldchanges?)", plain) and not (values < 0).any()
    return 1.0 if is_ratio else 0.0


def _cluster_and_result(name: str, short: dict[str, str]) -> tuple[str, str] | None:
    if roles.find([name], "gene", *roles.TEST_RESULTS):  # "avg_log2FC" is not about a cluster called "avg".
        return None
    for gap in list(re.finditer(r"[ _.:]+", name))[-_MAX_WORDS:]:
        cluster, result = name[: gap.start()], name[gap.end() :]
        result = short.get(result.lower(), result)
        # A lone letter is part of a name, as in "CD4 T".
        if cluster and len(result) > 1 and roles.find([result], "gene", *roles.TEST_RESULTS):
            return cluster, result
    return None
