"""From the lists that a file holds to `Markers`: choose species and tissue, and name the types."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from sclabel._markers.genes import Signed, restore_dates
from sclabel._markers.headings import simplified
from sclabel._markers.markers import Markers, check_n_sets
from sclabel._util.messages import logger, notify, quoted, suggest, warn
from sclabel._util.tables import is_blank

_SPECIES = {
    "human": r"humans?|hs|hsa|h(omo)?\W*sapiens|9606",
    "mouse": r"mouse|mice|murine|mm|mmu|m(us)?\W*musculus|10090",
    "rat": r"rats?|rn|r(attus)?\W*norvegicus|10116",
    "zebrafish": r"zebrafish|dr|d(anio)?\W*rerio|7955",
}
_CATCH_ALL = frozenset({"other", "others", "unknown", "unassigned"})
"""CellAssign's tables end in a catch-all type that has no markers."""
_BODY_SYSTEMS = frozenset({"immune", "immunesystem", "vasculature", "vascular", "vascularsystem", "stroma", "stromal"})
"""Headings in a database's column of tissues that hold the cells of every organ."""
_SYSTEMS_OR_SAMPLES = frozenset({"blood", "connectivetissue", "smoothmuscle"})
"""These do too, beside one of the above. In another database they say where a sample was taken."""

N_TOP = 30
"""Genes per cluster: enough that dropouts and unmeasured genes matter little, few enough to stay specific."""


class Listing(NamedTuple):
    """Some genes of one type, as one row or entry of a file gives them."""

    type: str
    genes: Signed
    species: str = ""
    tissues: tuple[str, ...] = ()
    """From broad to narrow."""


Found = list[Listing] | Markers
"""What a reader finds: lists of genes, or a continuous signature."""


@dataclass(frozen=True, kw_only=True)
class Hints:
    """The arguments of `read_markers` that say how to read a table."""

    type_column: str | None = None
    gene_columns: tuple[str, ...] = ()
    layout: str | None = None
    decimal: str | None = None
    n_top: int | None = N_TOP


def known_species(text: str) -> list[str]:
    """Return the common names of the usual species that a cell mentions, such as both for PanglaoDB's "Mm Hs"."""
    words = text.replace("_", " ")
    return [name for name, pattern in _SPECIES.items() if re.search(rf"\b({pattern})\b", words, re.IGNORECASE)]


def select(listings: list[Listing], species: Sequence[str], tissues: Sequence[str]) -> list[Listing]:
    """Keep the listings of the given species and tissues, with those that every tissue has. None given keeps all."""
    if species:
        present = {name for listing in listings for name in _species(listing.species)}
        wanted = {name for given in species for name in _species(given) or [given]}
        _require(wanted, present, "species")
        listings = [
            listing._replace(species=", ".join(found))
            for listing in listings
            if (found := [name for name in _species(listing.species) if name in wanted])
        ]
    if tissues:
        spelling = {_tissue(name): name for listing in listings for name in listing.tissues}
        asked = [spelling.get(_tissue(name), name) for name in tissues]
        _require(asked, spelling.values(), "tissue")
        # Assign the requested tissue, so that the listings of its parts are pooled.
        own = [
            listing._replace(tissues=(name,))
            for name in dict.fromkeys(asked)
            for listing in listings
            if _tissue(name) in map(_tissue, listing.tissues)
        ]
        listings = own + _of_every_tissue(listings, {_type(listing.type) for listing in own})
    return listings


def _of_every_tissue(listings: list[Listing], present: set[str]) -> list[Listing]:
    """Return the types, other than those `present`, that a database files under a body system and not under organs."""
    if _BODY_SYSTEMS.isdisjoint(_tissue(name) for listing in listings for name in listing.tissues):
        return []
    shared = _BODY_SYSTEMS | _SYSTEMS_OR_SAMPLES
    kept = [x for x in listings if not shared.isdisjoint(map(_tissue, x.tissues)) and _type(x.type) not in present]
    if kept:
        headings = quoted(dict.fromkeys(listing.tissues[0] for listing in kept))
        notify(f"Also kept {len({listing.type for listing in kept}):,} types of {headings}, which every tissue has.")
    return kept


def assemble(listings: list[Listing], *, keep_empty: bool = False) -> Markers:
    """Pool each type's listings."""
    pooled: dict[str, Signed] = {}
    for name, listing in zip(_distinct_names(listings), listings, strict=True):
        pooled.setdefault(name, []).extend(listing.genes)
    check_n_sets(len(pooled))
    dates = restore_dates(map(itemgetter(0), chain.from_iterable(pooled.values())))
    weights = {name: _first_weights(genes, dates) for name, genes in pooled.items()}
    empty = [name for name, genes in weights.items() if not genes]
    if len(empty) == len(pooled):
        raise ValueError("Found no marker genes. Give at least one cell type with a gene.")
    if empty and not keep_empty:
        report = logger.info if all(name.lower() in _CATCH_ALL for name in empty) else warn
        report(f"Left out {quoted(empty)}, for which there are no markers.")
        weights = {name: genes for name, genes in weights.items() if genes}
    return Markers(weights, weights={name: genes for name, genes in weights.items() if set(genes.values()) != {1}})


def _first_weights(genes: Signed, renamed: dict[str, str]) -> dict[str, float]:
    """Give each gene its first weight or, if it is listed both ways, its first negative one."""
    weights = dict(genes)
    if len(weights) == len(genes) and not renamed and all(weights.values()):
        return weights
    weights = {}
    for spelled, weight in genes:
        gene = renamed.get(spelled, spelled)
        # ScType lists CD20 for plasma cells both ways: as a gene to look at, and as one that must be absent.
        if weight and (gene not in weights or weight < 0 < weights[gene]):
            weights[gene] = weight
    return weights


@lru_cache(maxsize=1024)
def _species(cell: str) -> tuple[str, ...]:
    others = (name.strip().lower() for name in re.split(r"[,;|/]", cell))
    if cell.lower() == "both":
        return ("human", "mouse")
    return tuple(known_species(cell) or (name for name in others if not is_blank(name) and not name.isdigit()))


@lru_cache(maxsize=4096)
def _tissue(name: str) -> str:
    return simplified(name).removesuffix("s")  # One database's "Lung" is another's "Lungs".


def _type(name: str) -> str:
    return simplified(name).removesuffix("s").removesuffix("cell")


def _require(wanted: Iterable[str], present: Iterable[str], argument: str) -> None:
    valid = sorted(present)
    if not valid:
        raise ValueError(f"These markers do not say which {argument} they are for. Leave out `{argument}=`.")
    for name in wanted:
        if name not in valid:
            raise ValueError(f"There are no markers for {argument}={name!r}. {suggest(name, valid)}")


def _distinct_names(listings: list[Listing]) -> list[str]:
    """Name each listing's type, adding the species or tissue where the type occurs under several."""
    if not any(listing.species or listing.tissues for listing in listings):
        return [listing.type for listing in listings]
    # Where rows serve several species at once, as in PanglaoDB, a type has one list with a few exceptions.
    shared = any(len(_species(listing.species)) > 1 for listing in listings)
    spelling: dict[str, str] = {}
    species = ["" if shared else "".join(_species(listing.species)) for listing in listings]
    tissues = [spelling.setdefault(_tissue(x.tissues[0]), x.tissues[0]) if x.tissues else "" for x in listings]
    types = [listing.type for listing in listings]
    added = []
    for context in (species, tissues):
        n_contexts = Counter(name for name, _ in set(zip(types, context, strict=True)))
        added.append([value if n_contexts[name] > 1 else "" for name, value in zip(types, context, strict=True)])
    return [
        f"{name} ({', '.join(filter(None, context))})" if any(context) else name
        for name, *context in zip(types, *added, strict=True)
    ]
