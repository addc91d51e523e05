"""Tables in which a column names the type: one gene or a list of genes per row, or the results of a test."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from sclabel._markers.de_results import result_columns, top_rows
from sclabel._markers.genes import Signed, signed, split
from sclabel._markers.headings import Table, find, rank
from sclabel._markers.listings import Hints, Listing
from sclabel._markers.wide import are_ticks, holds_numbers, values_of
from sclabel._util.messages import logger, notify, quoted, warn
from sclabel._util.tables import NO_VALUE, is_blank

_FOR = {"positive", "pos", "+", "up", "upregulated"}
_AGAINST = {"negative", "neg", "-", "\N{MINUS SIGN}", "down", "downregulated"}
_LOW = {"-1", "-1.0", "low", "absent", "not expressed"}
"""These too speak against a type, in a column whose heading says that it holds directions."""


def read_long(table: Table, types: str, genes: Sequence[str], hints: Hints) -> list[Listing]:
    """Return each type's genes by species and tissue, given the headings of the types and the positive markers."""
    others = {name: cells for name, cells in table.items() if name != types and name not in genes}
    names = _one_spelling(_filled_down(table[types]))
    species, tissues = find(others, "species")[:1], find(others, "tissue")
    organisms = _filled_down(table[species[0]]) if species else [""] * len(names)
    keys = list(zip(names, organisms, *(_filled_down(table[name]) for name in tissues), strict=True))
    pooled: dict[tuple[str, ...], Signed] = {key: [] for key in keys}
    named = {key for key, name in zip(keys, table[types], strict=True) if name}
    used = {"types": [types], "genes": genes, "species": species, "tissues": tissues}
    if genes and (results := result_columns(others)):
        used["ranks"] = list(results.values())
        for row in top_rows(others, keys, table[genes[0]], hints):
            pooled[keys[row]].append((table[genes[0]][row], 1.0))
    else:
        negative = [name for name in find(others, "negative") if not holds_numbers(table[name], strictly=True)]
        used["negative markers"] = negative
        weights, used["weights and signs"] = _weights(others, len(names), hints)
        columns = [(_lists(table[name], alone=len(genes) == 1 and not negative), name) for name in (*genes, *negative)]
        for row, (key, weight) in enumerate(zip(keys, weights, strict=True)):
            for lists, name in columns:
                pooled[key] += signed(lists[row], -abs(weight) if name in negative else weight)
    said = ", ".join(f"{what} from {quoted(headings, 4)}" for what, headings in used.items() if headings)
    notify(f"Took {said}.")
    if orphans := [gene for key, listed in pooled.items() if is_blank(key[0]) for gene, _ in listed]:
        warn(f"Left out {quoted(dict.fromkeys(orphans))}, in rows that name no cell type.")
    return [
        Listing(name, listed, organism, tuple(tissue for tissue in where if not is_blank(tissue)))
        for (name, organism, *where), listed in pooled.items()
        if not is_blank(name) and (listed or (name, organism, *where) in named)
    ]


def holds_signs(cells: Sequence[str]) -> bool:
    """Tell whether a column says only "positive" or "negative", in any spelling."""
    words = {cell.lower() for cell in set(cells)}
    return words - {""} <= _FOR | _AGAINST and bool(words - NO_VALUE)


def _filled_down(cells: Sequence[str]) -> Sequence[str]:
    """Repeat values down a column that gives each only once, at the top of its block, as merged cells do."""
    # A few gaps are more likely oversights.
    if 4 * cells.count("") < len(cells) or not cells[0] or any(a == b != "" for a, b in pairwise(cells)):
        return cells
    filled: Iterator[str] = accumulate(cells, lambda above, cell: cell or above)
    return list(filled)


def _one_spelling(types: Sequence[str]) -> list[str]:
    """Give names that differ only in letter case or spacing their first spelling."""
    if all(not name or (name[:-2].isdigit() and name[-2:] in {".0", ",0"}) for name in set(types)):
        return [name[:-2] for name in types]  # Cluster numbers stored as decimals.
    first: dict[str, str] = {}
    spelling = {x: first.setdefault(" ".join(x.lower().split()), " ".join(x.split())) for x in dict.fromkeys(types)}
    if changed := {name: spelled for name, spelled in spelling.items() if name != spelled}:
        logger.info(f"Read {quoted(changed)} as {quoted(changed.values())}: only case or spacing differs.")
    return [spelling[name] for name in types]


def _lists(cells: Sequence[str], *, alone: bool) -> list[list[str]]:
    """Split each cell. A lone NA is a gene only where every row is there to give one gene."""
    distinct = {cell: split(cell) for cell in set(cells)}
    if not alone or any(len(genes) > 1 for genes in distinct.values()):
        distinct |= {cell: [] for cell in distinct if is_blank(cell)}
    return [distinct[cell] for cell in cells]


def _weights(table: Table, n_rows: int, hints: Hints) -> tuple[list[float], list[str]]:
    """Return each row's signed weight, and the columns of weights, directions and ticks that it comes from."""
    given = [name for name in find(table, "weight") if holds_numbers(table[name])][:1]
    ticks = [name for name in find(table, "negative") if holds_numbers(table[name], strictly=True)]
    directions = [name for name in table if find([name], "direction") or holds_signs(table[name])]
    weights = values_of(table, given, hints)[:, 0] if given else np.ones(n_rows)
    weights[np.isnan(weights)] = 1.0
    against = (values_of(table, ticks, hints) == 1).any(axis=1) if ticks else np.zeros(n_rows, dtype=bool)
    expressed = [name for name in table if rank(name, "gene") == 0]
    expressed = [name for name in expressed if are_ticks(table[name]) or {*table[name]} == {"0", "1"}]
    for name in expressed:
        against |= values_of(table, [name], hints)[:, 0] == 0
    for name in directions:
        against |= [cell.lower() in _AGAINST or cell.lower() in _LOW for cell in table[name]]
    used = [name for name in given + ticks + expressed + directions if any(table[name])]
    return np.where(against, -abs(weights), weights).tolist(), used
