"""The other names of a marker: its protein's, its older symbols, and those that a list gives in brackets."""

import functools
import re

from sclabel._markers.builtin.tables import SPECIES, known_genes

_BRACKETED = re.compile(r"([^()]+)\(([^()]+)\)")


def other_names(marker: str) -> list[str]:
    """Return the symbols under which a matrix may hold the marker, the likeliest first."""
    written = spellings(marker)
    names = [name for spelling in written for name in (spelling, *_symbols().get(plain(spelling), ()))]
    return [name for name in dict.fromkeys(names) if name != marker]


def spellings(marker: str) -> list[str]:
    """Return the names in ``PDCD1 (PD-1)``, or the one name of any other marker."""
    parts = _BRACKETED.fullmatch(marker.strip())
    return [marker] if parts is None else [name.strip() for name in (parts[1], *re.split("[,/]", parts[2]))]


def plain(name: str) -> str:
    """Return what ``PD-1``, ``PD1`` and ``pd 1`` have in common."""
    return re.sub(r"[\W_]", "", name).upper()


@functools.cache
def _symbols() -> dict[str, list[str]]:
    """Map each known name to the current and older symbols of its gene, in human and then in mouse."""
    symbols: dict[str, list[str]] = {}
    for gene in (gene for species in SPECIES for gene in known_genes(species)):
        own = (gene.symbol, *gene.older_symbols)
        for name in (*own, *gene.protein_names):
            symbols.setdefault(plain(name), []).extend(own)
    return symbols
