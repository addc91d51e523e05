"""Results of differential-expression tests, from which each cluster's top up-regulated genes are its markers."""

import re
from collections.abc import Hashable, Sequence

import numpy as np

from sclabel._markers.headings import TEST_RESULTS, Table, find, rank, simplified
from sclabel._markers.listings import Hints
from sclabel._util.tables import NO_VALUE, decimal_mark, is_numeric, numbers

MAX_ADJUSTED_P = 0.05
"""Tools that report every gene would otherwise fill a weak cluster's list with noise."""

_INITIALS = {"n": "names", "l": "logfoldchanges", "s": "scores", "p": "pvals"}
"""scanpy's tutorials shorten the headings to these."""


def result_columns(table: Table) -> dict[str, str]:
    """Return the heading of each kind of test result. There are none where rows are chosen markers."""
    if any(rank(name, "weight") == 0 for name in table):  # decoupler's weighted networks carry a p-value too.
        return {}
    found = ((meaning, name) for meaning in TEST_RESULTS for name in reversed(find(table, meaning)))
    return {meaning: name for meaning, name in found if any(table[name]) and is_numeric(table[name])}


def top_rows(table: Table, groups: Sequence[Hashable], genes: Sequence[str], hints: Hints) -> list[int]:
    """Return each group's best up-regulated rows: by the test's statistic, else its p-value, then by fold change."""
    found = result_columns(table)
    decimal = hints.decimal or decimal_mark(cell for name in found.values() for cell in table[name])
    values = {meaning: numbers(table[name], name, decimal) for meaning, name in found.items()}
    keep = np.full(len(genes), not {"effect", "statistic"} & found.keys())
    for meaning in ("statistic", "effect"):  # The fold change decides where there is one: on scaled values it is NaN.
        if meaning in found:
            name = simplified(found[meaning])
            is_ratio = re.fullmatch(r"(avg|average|mean)?(fc|foldchanges?)", name) and not (values[meaning] < 0).any()
            unchanged = 0.5 if re.search("auc|auroc", name) else 1 if is_ratio else 0
            keep = np.where(np.isnan(values[meaning]), keep, values[meaning] > unchanged)
    if "adjusted" in values:
        keep &= ~(values["adjusted"] > MAX_ADJUSTED_P)
    signs = {"effect": -1, "adjusted": 1, "p": 1, "statistic": -1}
    ranking = np.lexsort([sign * values[meaning] for meaning, sign in signs.items() if meaning in values])
    top: dict[Hashable, dict[str, int]] = {group: {} for group in groups}
    for row in ranking[keep[ranking]].tolist():
        if len(top[groups[row]]) < (hints.n_top or len(genes)) and genes[row].lower() not in NO_VALUE:
            top[groups[row]].setdefault(genes[row], row)
    return [row for rows in top.values() for row in rows.values()]


def stacked(table: Table, genes: Sequence[str]) -> Table | None:
    """Stack a block of columns per cluster, as scanpy's "0_names", or Cell Ranger's beside a column of `genes`."""
    blocks: dict[str, Table] = {}
    for name in table:
        # "avg_log2FC" is not about a cluster called "avg".
        whole = name in genes or (find([name], "gene", *TEST_RESULTS) and rank(name, "effect") != 2)
        for gap in [] if whole else list(re.finditer(r"[ _.:]+", name))[-4:]:
            cluster, result = name[: gap.start()], name[gap.end() :]
            result = result if genes else _INITIALS.get(result.lower(), result)
            if cluster and len(result) > 1 and find([result], "gene", *TEST_RESULTS):
                blocks.setdefault(cluster, {"gene": table[genes[0]]} if genes else {}).setdefault(result, table[name])
                break
    first = next(iter(blocks.values()), {})
    needed = find(first, "gene") and find(first, *(["effect"] if genes else TEST_RESULTS))
    if not needed or any(block.keys() != first.keys() for block in blocks.values()):
        return None
    clusters = [cluster for cluster in blocks for _ in next(iter(first.values()))]
    return {"cluster": clusters} | {name: [cell for block in blocks.values() for cell in block[name]] for name in first}
