"""Tables in which a column names the type: one gene or a list of genes per row, or the results of a test."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from sclabel._core.messages import logger, some, warn
from sclabel._markers import roles
from sclabel._markers.genes import GENE_LIKE, NO_VALUE, SAMPLE, Signed, is_blank, likeness, signed, split
from sclabel._markers.listings import Hints, Listing
from sclabel._markers.ranked import holds_test_results, top_rows
from sclabel._markers.table import Table, is_numeric

_SIGNS = dict.fromkeys(["positive", "pos", "+", "up", "upregulated"], 1.0)
_SIGNS |= dict.fromkeys(["negative", "neg", "-", "\N{MINUS SIGN}", "down", "downregulated"], -1.0)
_AGAINST = {word for word, sign in _SIGNS.items() if sign < 0} | {"-1", "-1.0", "low", "absent", "not expressed"}
"""The wider vocabulary of a column whose name says that it holds directions."""


def gene_columns(table: Table, hints: Hints) -> list[int]:
    """Return the columns that list positive markers, going by their names."""
    if hints.gene_columns:
        return [table.position(name, "gene_column") for name in hints.gene_columns]
    taken = table.position(hints.type_column, "type_column") if hints.type_column is not None else None
    found = [i for i in roles.find(table.names, "gene") if i != taken and _may_hold_genes(table.columns[i])]
    if any(likeness(table.columns[i]) >= GENE_LIKE and not _is_ensembl(table.columns[i]) for i in found):
        found = [i for i in found if not _is_ensembl(table.columns[i])]  # As under "Gene", beside "Gene name".
    numbered = [
        i for i, name in enumerate(table.names) if roles.NUMBERED_GENE.fullmatch(name) and likeness(table.columns[i])
    ]
    # Names such as "name" and "signature" fit both roles, and mean genes only where nothing else does.
    only_genes = [i for i in found if roles.rank(table.names[i], "type") is None]
    columns = _best(table, only_genes, "gene") + numbered or _best(table, found, "gene")
    # Cells past the last heading continue a list that was typed without quotes.
    last = max((i for i, name in enumerate(table.names) if name), default=0)
    unnamed = range(last + 1, len(table.names)) if last in columns else ()
    return columns + [i for i in unnamed if likeness(table.columns[i])]


def type_names(table: Table, genes: Sequence[int], hints: Hints) -> Sequence[str] | None:
    """Return each row's type, or None if no column's name says that it holds types."""
    if hints.type_column is not None:
        return table.columns[table.position(hints.type_column, "type_column")]
    if levels := [table.columns[i] for i, name in enumerate(table.names) if roles.TYPE_LEVEL.fullmatch(name)]:
        return [next(filter(None, reversed(path)), "") for path in zip(*levels, strict=True)]
    found = [i for i in roles.find(table.names, "type") if i not in genes and any(table.columns[i])]
    found = [i for i in found if not _signs(table.columns[i])]
    if len(found) > 1 and all(is_numeric(table.columns[i]) for i in found) and not holds_test_results(table):
        return None  # "celltype1", "celltype2": the columns of a matrix.
    best = _best(table, found, "type")
    return table.columns[best[0]] if best else None


def read_long(table: Table, types: Sequence[str], genes: Sequence[int], hints: Hints) -> list[Listing]:
    """Return each type's genes by species and tissue; of test results, only the top ones."""
    types = _one_spelling(_filled_down(types))
    species = [_filled_down(table.columns[i]) for i in roles.find(table.names, "species")[:1]]
    tissues = [_filled_down(table.columns[i]) for i in roles.find(table.names, "tissue")]
    keys = list(zip(types, *(species or [[""] * len(types)]), *tissues, strict=True))
    if genes and holds_test_results(table):
        top = top_rows(table, keys, table.columns[genes[0]], hints)
        pooled = {key: [(gene, 1.0) for gene in best] for key, best in top.items()}
    else:
        pooled = defaultdict(list)
        for key, listed in zip(keys, _genes_by_row(table, genes, hints), strict=True):
            pooled[key] += listed
    listings = [
        Listing(name, listed, organism, tuple(tissue for tissue in where if not is_blank(tissue)))
        for (name, organism, *where), listed in pooled.items()
    ]
    if orphans := [gene for listing in listings if not listing.type for gene, _ in listing.genes]:
        warn(f"Left out {some(dict.fromkeys(orphans))}, in rows that name no cell type.")
    return [listing for listing in listings if listing.type]


def _is_ensembl(cells: Sequence[str]) -> bool:
    return all(re.fullmatch(r"(ENS[A-Z]+\d{5,}[.\d]*)?", cell) for cell in cells[:SAMPLE])


def _may_hold_genes(cells: Sequence[str]) -> bool:
    """Rule out ticks and counts, as under "positive" or "genes", and prose, as under CellMarker's "Genename"."""
    if is_numeric(cells):
        return max(map(len, cells), default=0) > 2 and not any(cell.isalpha() or "." in cell for cell in cells[:9])
    return likeness(cells) > 0 or not any(" " in cell for cell in cells)


def _best(table: Table, found: list[int], role: roles.Role) -> list[int]:
    """Return the first of the columns found, if any, unless another with other values has as good a name."""
    ranks = [roles.rank(table.names[i], role) for i in found]
    tied = [i for i, rank in zip(found, ranks, strict=True) if rank == ranks[0]]
    if any(table.columns[i] != table.columns[tied[0]] for i in tied):
        raise table.ambiguous(
            f"Each of {some(table.names[i] for i in tied)} may hold the {role}s.", f"Name one with `{role}_column=`."
        )
    return tied[:1]


def _filled_down(cells: Sequence[str]) -> Sequence[str]:
    """Repeat values down a column that gives each only once, at the top of its block, as merged cells do."""
    # A few gaps are more likely oversights.
    if (
        4 * cells.count("") < len(cells)
        or not cells[0]
        or any(above == below != "" for above, below in pairwise(cells))
    ):
        return cells
    filled: Iterator[str] = accumulate(cells, lambda above, cell: cell or above)
    return list(filled)


def _one_spelling(types: Sequence[str]) -> list[str]:
    """Give names that differ only in letter case or spacing their first spelling."""
    if all(re.fullmatch(r"(\d+[.,]0)?", name) for name in set(types)):  # Cluster numbers stored as decimals.
        return [name[:-2] for name in types]
    first: dict[str, str] = {}
    spelling = {
        name: first.setdefault(" ".join(name.lower().split()), " ".join(name.split())) for name in dict.fromkeys(types)
    }
    if changed := [name for name, spelled in spelling.items() if name != spelled]:
        logger.info(
            f"Read {some(changed)} as {some(spelling[name] for name in changed)}: only case or spacing differs."
        )
    return [spelling[name] for name in types]


def _genes_by_row(table: Table, genes: Sequence[int], hints: Hints) -> Iterator[Signed]:
    weights = _weights(table, hints)
    negative = [i for i in roles.find(table.names, "negative") if i not in genes and not is_numeric(table.columns[i])]
    columns = [(_lists(table.columns[i], alone=len(genes) == 1 and not negative), False) for i in genes]
    columns += [(_lists(table.columns[i], alone=False), True) for i in negative]
    if len(genes) == 1 and not hints.gene_columns and (spare := _published_names(table, genes[0])):
        columns[0] = (_completed(table.columns[genes[0]], spare), False)
    return (
        [pair for lists, against in columns for pair in signed(lists[row], -abs(weight) if against else weight)]
        for row, weight in enumerate(weights)
    )


def _lists(cells: Sequence[str], *, alone: bool) -> list[list[str]]:
    """Split each cell. A lone NA is a gene only where every row is there to give one gene."""
    distinct = {cell: split(cell) for cell in set(cells)}
    lists = [distinct[cell] for cell in cells]
    if alone and all(len(genes) <= 1 for genes in distinct.values()):
        return lists
    return [[] if is_blank(cell) else genes for cell, genes in zip(cells, lists, strict=True)]


def _published_names(table: Table, symbols: int) -> Sequence[str] | None:
    """Return the column in which a database gives markers as their paper spelled them, beside the official symbols."""
    names = [roles.simplified(name) for name in table.names]
    spare = [i for i, name in enumerate(names) if name in {"marker", "cellmarker"}]
    return table.columns[spare[0]] if spare and "symbol" in names[symbols] else None


def _completed(symbols: Sequence[str], published: Sequence[str]) -> list[list[str]]:
    """Return the symbols or, in rows without any, the published names, which are often symbols in another case."""
    lists = [[gene for gene in split(cell) if not is_blank(gene)] for cell in symbols]
    official = {gene.upper(): gene for genes in lists for gene in genes}
    return [
        genes or [official.get(name.upper(), name) for name in split(cell) if not is_blank(name)]
        for genes, cell in zip(lists, published, strict=True)
    ]


def _signs(cells: Sequence[str]) -> bool:
    """Tell whether a column says only "positive" or "negative", in any spelling."""
    words = {cell.lower() for cell in set(cells)}
    return words - {""} <= _SIGNS.keys() and bool(words - NO_VALUE)


def _weights(table: Table, hints: Hints) -> list[float]:
    """Return each row's signed weight, from columns of weights, of directions and of ticks for negative markers."""
    weights = np.ones(len(table.columns[0]))
    if given := [i for i in roles.find(table.names, "weight") if is_numeric(table.columns[i])][:1]:
        weights = table.numbers(given, hints.decimal)[:, 0]
        weights[np.isnan(weights)] = 1.0
    against = np.zeros(len(weights), dtype=bool)
    directions = roles.find(table.names, "direction")
    for i, cells in enumerate(table.columns):
        if i in directions or _signs(cells):
            against |= [cell.lower() in _AGAINST for cell in cells]
    if ticks := [i for i in roles.find(table.names, "negative") if is_numeric(table.columns[i])]:
        against |= (table.numbers(ticks, hints.decimal) == 1).any(axis=1)
    return np.where(against, -abs(weights), weights).tolist()
