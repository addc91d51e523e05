"""Tables of orthologues: MGI's homology reports, HCOP's tables, and any with a column for each species."""

import os
import re
from itertools import combinations, permutations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sclabel._markers.headings import simplified
from sclabel._util.messages import quoted
from sclabel._util.tables import NO_VALUE, SAMPLE, as_text, read_rows
from sclabel._util.typing import Names, Orthologs

_MAX_COLUMNS = 8
"""Exports often hold ids beside names, and the kind of homology. Every pair of columns is tried."""
_MGI_CLASS = ("dbclasskey", "homologeneid")
_HCOP_NAMES = re.compile(r"(\w+?)(symbol|ensemblgene|entrezgene)")


def ortholog_pairs(orthologs: Orthologs) -> list[tuple[Names, ...]]:
    """Return each way to read the table as from one column to another, without the rows that lack a name."""
    if orthologs is None:
        return []
    table = _as_table(orthologs)
    headings = set(table.columns)
    if {"commonorganismname", "symbol"} <= headings and (keys := [key for key in _MGI_CLASS if key in headings]):
        pairs = _mgi_pairs(table, keys[0])
    elif "support" in headings and any(map(_HCOP_NAMES.fullmatch, headings)):
        pairs = _hcop_pairs(table)
    elif 2 <= table.shape[1] <= _MAX_COLUMNS:
        pairs = [_namesakes_first(table.iloc[:, list(pair)]) for pair in combinations(range(table.shape[1]), 2)]
    else:
        raise ValueError(
            f"orthologs has {table.shape[1]} columns: {quoted(table.columns)}. Give it one for each species, "
            f"or at most {_MAX_COLUMNS} in all."
        )
    names = [pair[(pair != "").all(axis=1)].to_numpy(dtype=object).T for pair in pairs]
    return [way for pair in names for way in permutations(pair)]


def _as_table(orthologs: Any) -> pd.DataFrame:
    """Return text under simplified headings, empty where a name is missing."""
    if isinstance(orthologs, str | os.PathLike):
        rows = read_rows(Path(orthologs).expanduser())
        known = {*_MGI_CLASS, "support"}
        header = next((row for row in rows[:SAMPLE] if known.intersection(map(simplified, row))), rows[0])
        # A header or a title is a pair of names that no gene has, so it can stay.
        table = pd.DataFrame(rows, columns=header, dtype=object)
    else:
        given = orthologs if isinstance(orthologs, pd.DataFrame) else pd.DataFrame(list(dict(orthologs).items()))
        table = given.astype(object).map(as_text).astype(object)
    table = table.mask(table.isin([*NO_VALUE, "NA", "N/A", "None", "NULL"]), "")
    return table.set_axis([simplified(str(name)) for name in table.columns], axis=1)


def _mgi_pairs(table: pd.DataFrame, key: str) -> list[pd.DataFrame]:
    """Pair the genes of a homology class, which has a row for each gene of each species."""
    kinds = [name for name in ("symbol", "entrezgeneid") if name in table]
    species = [rows for _, rows in table[table[key] != ""].groupby("commonorganismname", sort=False)]
    pairs = []
    for first, second in combinations(species, 2):
        both = first[[key, *kinds]].merge(second[[key, *kinds]], on=key)
        both = both.iloc[np.argsort(_differ(both["symbol_x"], both["symbol_y"]), kind="stable")]
        pairs += [both[[f"{kind}_x", f"{kind}_y"]] for kind in kinds]
    return pairs


def _hcop_pairs(table: pd.DataFrame) -> list[pd.DataFrame]:
    """Pair the two species' names, with the orthologue that most databases support first."""
    names = {name: found[1] for name in table.columns if (found := _HCOP_NAMES.fullmatch(name))}
    symbols = [table[name] for name in names if name.endswith("symbol")]
    support = np.array([len(set(cell.split(","))) for cell in table["support"]])
    table = table.iloc[np.lexsort([*([_differ(*symbols)] if len(symbols) == 2 else []), -support])]
    return [table[[first, second]] for first, second in combinations(names, 2) if names[first] != names[second]]


def _namesakes_first(pair: pd.DataFrame) -> pd.DataFrame:
    return pair.iloc[np.argsort(_differ(pair.iloc[:, 0], pair.iloc[:, 1]), kind="stable")]


def _differ(first: pd.Series, second: pd.Series) -> Names:
    """Of several orthologues the first counts, and that should be the namesake where there is one."""
    return (first.str.upper() != second.str.upper()).to_numpy(dtype=bool)
