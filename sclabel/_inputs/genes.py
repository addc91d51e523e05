"""Finding the genes of markers, a reference or a model among those of a matrix."""

import functools
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sclabel._util.messages import notify, quoted, warn
from sclabel._util.typing import Ints, Names

NOT_FOUND = -1
VAR_NAMES = "var_names"


_JOINERS = "|_:; -"
"""What joins a symbol to a genome or an id, as in ``GRCh38_CD3E`` or ``ENSG00000198851|CD3E``."""
_ENSEMBL_VERSION = re.compile(r"(\nENS[A-Z]*\d+)\.\d+(?=\n)")
_R_PREFIX = re.compile(r"\nX(?=\d)")
_PUNCTUATION = str.maketrans(dict.fromkeys("-_/:()+@ ", "."))


class TooFewGenesError(ValueError):
    """A matrix has too few of the genes that a method would need."""


@dataclass(frozen=True)
class GeneMatch:
    """Where wanted genes are among the features of a matrix."""

    names: Names
    """Every stored feature under the kind of identifier that matched, translated by any orthologue table."""
    found: Names
    """For each wanted gene, the one of `names` that stands for it, or None."""
    features: Ints
    """For each wanted gene, the first position of that name in `names`, or ``NOT_FOUND``."""
    column: str
    """Where `names` came from: ``var_names``, or a column of ``var``."""
    wanted_column: str
    respelt: list[tuple[str, str]]
    """The pairs that matched only when letter case, punctuation or an Ensembl version was ignored."""

    @functools.cached_property
    def measured(self) -> Ints:
        """The positions of the wanted genes that were found."""
        return np.flatnonzero(self.features != NOT_FOUND)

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


def match_genes(var: pd.DataFrame, wanted: pd.DataFrame, pairs: Sequence[tuple[Names, ...]] = ()) -> GeneMatch:
    """Match the genes that `wanted` lists with those of `var`, by the identifiers on each side that agree most.

    `pairs` are the ways to read an orthologue table, each from one column to another.
    """
    ours, theirs = _spellings(var), _spellings(wanted)
    best = _best_match(ours, theirs, pairs)
    if not pairs or _translates(best, ours[best.column]):
        return best
    # Among several references, one may be of the data's own species.
    plain = _best_match(ours, theirs, ())
    listed = any(len(_match(old, plain.names, "", "").measured) for old, _ in pairs if len(old))
    if not listed or 2 * len(plain.respelt) >= len(plain.measured):
        example = next((f"{old[-1]!r} to {new[-1]!r}" for old, new in pairs if len(old)), "nothing")
        raise ValueError(
            f"orthologs translates no gene of the data into one that is wanted. It maps, for one, {example}; the data "
            f"has {describe_names(plain.names)}, and the other side {describe_names(theirs[VAR_NAMES])}. "
            "Pass a table with a column for each of these, or leave orthologs= out."
        )
    return plain


def _best_match(ours: dict[str, Names], theirs: dict[str, Names], pairs: Sequence[tuple[Names, ...]]) -> GeneMatch:
    """Try each pair of identifiers. Of those that match equally many genes, the first counts."""
    best: GeneMatch | None = None
    most = -1
    for (wanted_column, wanted), (column, names) in itertools.product(theirs.items(), ours.items()):
        translations = [_translate(names, *pair) for pair in pairs if len(pair[0])] or [names]
        matches = (_match(translated, wanted, column, wanted_column) for translated in translations)
        match = max(matches, key=lambda match: 2 * len(match.measured) - len(match.respelt))
        if (quality := _match_quality(match)) > most:
            best, most = match, quality
        if most == min(len(names), len(wanted)):
            break
    return best  # type: ignore[return-value]


def _translates(match: GeneMatch, stored: Names) -> bool:
    """Whether the table gave any matched gene its name, rather than leaving it as it was."""
    matched = pd.Index(match.names, dtype=object).isin(match.found[match.measured])
    return bool((match.names != stored)[matched].any())


def _spellings(var: pd.DataFrame) -> dict[str, Names]:
    """Return the `identifiers` and then, of those that join two things, each part that could name genes."""
    whole = identifiers(var)
    return whole | {f"the {side} part of {column}": part for column in whole for side, part in _parts(whole[column])}


def _parts(names: Names) -> list[tuple[str, Names]]:
    sample = names[:: max(1, len(names) // 200)]
    joiner = next((joiner for joiner in _JOINERS if np.mean([joiner in name for name in sample]) > 0.8), None)
    if joiner is None:
        return []
    halves = [(head, tail.strip(f"{joiner}()") or head) for head, _, tail in (name.partition(joiner) for name in names)]
    parts = zip(("first", "last"), np.array(halves, dtype=object).T, strict=True)
    found = [(side, part) for side, part in parts if _could_name_genes(part) and not part[0].isdigit()]
    return found + [(f"{inner} part of the {side}", piece) for side, part in found for inner, piece in _parts(part)]


def _could_name_genes(values: Names) -> bool:
    return bool(len(set(values)) > (values != "").sum() / 2)


def identifiers(var: pd.DataFrame) -> dict[str, Names]:
    """Return the index and every column that could name genes. Where a column has a gap, the index fills it."""
    index = np.asarray(var.index.astype(str), dtype=object)
    found = {VAR_NAMES: index}
    for name, column in var.items():
        if not pd.api.types.is_numeric_dtype(column) and pd.api.types.infer_dtype(column.to_numpy()) == "string":
            values = column.to_numpy(dtype=object, na_value="")
            if _could_name_genes(values):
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
    return f"{identifier_kind(names)} such as {quoted(names[:: max(1, len(names) // 4)][:4])}"


def _match_quality(match: GeneMatch) -> int:
    return 0 if _are_positions(match.names) else int(np.count_nonzero(np.bincount(match.features[match.measured])))


def _are_positions(names: Names) -> bool:
    """Whether these are the numbers that AnnData gives to features without names."""
    return list(names[:3]) == ["0", "1", "2"] and names[-1] == str(len(names) - 1)


def _match(names: Names, wanted: Names, column: str, wanted_column: str) -> GeneMatch:
    stored = pd.Index(names, dtype=object)
    first = np.arange(len(names)) if stored.is_unique else np.flatnonzero(~stored.duplicated())
    distinct = names[first]
    positions = (stored if stored.is_unique else stored[first]).get_indexer(pd.Index(wanted, dtype=object))
    left = np.flatnonzero(positions == NOT_FOUND)
    if len(left):
        keys = _normalised(distinct)
        unambiguous = np.flatnonzero(~keys.duplicated(keep=False))
        positions[left] = np.append(unambiguous, NOT_FOUND)[keys[unambiguous].get_indexer(_normalised(wanted[left]))]
    found = np.where(positions == NOT_FOUND, np.array(None), distinct[positions])
    respelt = [(wanted[at], found[at]) for at in left[positions[left] != NOT_FOUND]]
    return GeneMatch(names, found, np.append(first, NOT_FOUND)[positions], column, wanted_column, respelt)


def _normalised(names: Names) -> pd.Index:
    """Remove what tools change in a name: case, Ensembl's version, and what R's ``make.names`` does."""
    text = "\n".join(["", *[name.strip().replace("\n", " ") for name in names.tolist()], ""]).upper()
    text = _R_PREFIX.sub("\n", _ENSEMBL_VERSION.sub(r"\1", text)).translate(_PUNCTUATION)
    return pd.Index(text.split("\n")[1:-1], dtype=object)


def _translate(names: Names, old: Names, new: Names) -> Names:
    """Rename by the table. A gene that it lacks keeps its name, unless the table gives that name to another."""
    listed = _match(old, names, "", "").found
    renamed = dict(zip(old[::-1], new[::-1], strict=True))  # Of several orthologues, the first counts.
    taken = set(_normalised(np.array([renamed[name] for name in listed if name is not None], dtype=object)))
    return np.array(
        [
            renamed[entry] if entry is not None else f"{name} (no orthologue)" if key in taken else name
            for name, entry, key in zip(names, listed, _normalised(names), strict=True)
        ],
        dtype=object,
    )
