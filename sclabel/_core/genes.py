"""Finding the genes of markers, a reference or a model among those of a matrix."""

import itertools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sclabel._core.calls import Ints
from sclabel._core.messages import notify, some, warn

Names = NDArray[Any]
Orthologs = Mapping[str, str] | pd.DataFrame | str | os.PathLike[str] | None

NOT_FOUND = -1
VAR_NAMES = "var_names"

_CLEARLY = 1.2
"""A later pair of columns must match this many times as many genes, since symbols and ids always differ in a few."""
_ENSEMBL_VERSION = re.compile(r"^(ENS[A-Z]*\d+)\.\d+$", re.MULTILINE)
_R_PREFIX = re.compile(r"^X(?=\d)", re.MULTILINE)
_PUNCTUATION = str.maketrans(dict.fromkeys("-_/:()+@ ", "."))


class TooFewGenesError(ValueError):
    """A matrix has too few of the genes that a method would need."""


@dataclass(frozen=True)
class Match:
    """Where wanted genes are among the features of a matrix."""

    names: Names
    """Every stored feature under the kind of identifier that matched, translated by any orthologue table."""
    found: Names
    """For each wanted gene, the one of `names` that stands for it, or None."""
    column: str
    """Where `names` came from: ``var_names``, or a column of ``var``."""
    wanted_column: str
    respelt: list[tuple[str, str]]
    """The pairs that matched only when letter case, punctuation or an Ensembl version was ignored."""

    @property
    def measured(self) -> Ints:
        """The positions of the wanted genes that were found."""
        return np.flatnonzero(pd.notna(self.found))

    def announce(self, what: str) -> None:
        """Say how names were matched, where that was not simply by ``var_names``."""
        if (self.column, self.wanted_column) != (VAR_NAMES, VAR_NAMES):
            notify(f"Matched genes by {self.column} of the data and {self.wanted_column} of {what}.")
        by_case = [pair for pair in self.respelt if pair[0].upper() == pair[1].upper()]
        examples = ", ".join(f"{wanted} = {stored}" for wanted, stored in (by_case or self.respelt)[:3])
        if 2 * len(by_case) > len(self.measured):
            warn(
                f"{len(by_case):,} genes of {what} match only when letter case is ignored ({examples}). Across species "
                "that finds most orthologues but is not orthology; orthologs= takes a table."
            )
        elif self.respelt:
            notify(f"Matched {len(self.respelt):,} genes of {what} despite their spelling ({examples}).")


def match_genes(var: pd.DataFrame, wanted: pd.DataFrame, pairs: Sequence[tuple[Names, ...]] = ()) -> Match:
    """Match the genes that `wanted` lists with those of `var`, by the identifiers on each side that agree most.

    `pairs` are the ways to read an orthologue table, each from one column to another.
    """
    best: Match | None = None
    columns = itertools.product(identifiers(wanted).items(), identifiers(var).items())
    for (wanted_column, theirs), (column, ours) in columns:
        spellings = [_translate(ours, *pair) for pair in pairs if len(pair[0])] or [ours]
        matches = (_match(names, theirs, column, wanted_column) for names in spellings)
        match = max(matches, key=lambda match: 2 * len(match.measured) - len(match.respelt))
        if best is None or len(match.measured) > _CLEARLY * _merit(best):
            best = match
        if _CLEARLY * _merit(best) > min(len(var), len(wanted)):
            break
    return best  # type: ignore[return-value]


def identifiers(var: pd.DataFrame) -> dict[str, Names]:
    """Return the index and every column that could name genes. Where a column has a gap, the index fills it."""
    index = np.asarray(var.index.astype(str), dtype=object)
    found = {VAR_NAMES: index}
    for name, column in var.items():
        if not pd.api.types.is_numeric_dtype(column) and pd.api.types.infer_dtype(column.to_numpy()) == "string":
            values = column.to_numpy(dtype=object, na_value="")
            if len(set(values)) > (values != "").sum() / 2:
                found[f"var[{name!r}]"] = np.where(values != "", values, index)
    return found


def identifier_kind(names: Names) -> str:
    """Say what most of the names look like."""
    sample = pd.Series(names[:: max(1, len(names) // 200)], dtype=object)
    if _are_positions(names):
        return "positions, not names"
    for kind, pattern in [("Ensembl ids", r"ENS[A-Z]*\d+(\.\d+)?"), ("numeric ids", r"\d+")]:
        if sample.str.fullmatch(pattern).mean() > 0.5:
            return kind
    return "symbols in upper case" if (sample == sample.str.upper()).mean() > 0.5 else "symbols in mixed case"


def describe_names(names: Names) -> str:
    """Show a few of the names, for a message on why two sides do not match."""
    return f"{identifier_kind(names)} such as {some(names[:: max(1, len(names) // 4)][:4])}"


def _merit(match: Match) -> int:
    return 0 if _are_positions(match.names) else len(match.measured)


def _are_positions(names: Names) -> bool:
    """Whether these are the numbers that AnnData gives to features without names."""
    return list(names[:3]) == ["0", "1", "2"] and names[-1] == str(len(names) - 1)


def _match(names: Names, wanted: Names, column: str, wanted_column: str) -> Match:
    distinct = pd.unique(names)
    positions = pd.Index(distinct, dtype=object).get_indexer(pd.Index(wanted, dtype=object))
    left = np.flatnonzero(positions == NOT_FOUND)
    if len(left):
        keys = _fold(distinct)
        unambiguous = np.flatnonzero(~keys.duplicated(keep=False))
        positions[left] = np.append(unambiguous, NOT_FOUND)[keys[unambiguous].get_indexer(_fold(wanted[left]))]
    found = np.where(positions == NOT_FOUND, np.array(None), distinct[positions])
    respelt = [(wanted[at], found[at]) for at in left[positions[left] != NOT_FOUND]]
    return Match(names, found, column, wanted_column, respelt)


def _fold(names: Names) -> pd.Index:
    """Remove what tools change in a name: case, Ensembl's version, and what R's ``make.names`` does."""
    text = "\n".join(name.strip().replace("\n", " ") for name in names).upper()
    text = _R_PREFIX.sub("", _ENSEMBL_VERSION.sub(r"\1", text)).translate(_PUNCTUATION)
    return pd.Index(text.split("\n"), dtype=object)


def _translate(names: Names, old: Names, new: Names) -> Names:
    """Rename by the table. A gene that it lacks keeps its name, unless the table gives that name to another."""
    listed = _match(old, names, "", "").found
    renamed = dict(zip(old[::-1], new[::-1], strict=True))  # Of several orthologues, the first counts.
    taken = set(_fold(np.array([renamed[name] for name in listed if name is not None], dtype=object)))
    return np.array(
        [
            renamed[entry] if entry is not None else f"{name} (no orthologue)" if key in taken else name
            for name, entry, key in zip(names, listed, _fold(names), strict=True)
        ],
        dtype=object,
    )
