"""The Cell Ontology, offline: its terms, and which are kinds of which."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

_EMPTY_TERMS = frozenset({"cell", "eukaryotic cell", "motile cell", "nucleate cell", "single nucleate cell"})
"""Terms that unrelated lineages share, and that nobody would take for a label."""
_LINEAGES = frozenset(
    {
        "CL:0000988",  # hematopoietic cell
        "CL:0000066",  # epithelial cell
        "CL:0000115",  # endothelial cell
        "CL:0002320",  # connective tissue cell
        "CL:4033054",  # perivascular cell
        "CL:0000187",  # muscle cell
        "CL:0000188",  # cell of skeletal muscle
        "CL:0000540",  # neuron
        "CL:0000125",  # glial cell
        "CL:0000039",  # germ line cell
        "CL:0000351",  # trophoblast cell
    }
)


class Term(NamedTuple):
    """A cell type of the ontology."""

    label: str
    synonyms: tuple[str, ...]
    ancestors: frozenset[str]
    """The ids of all terms above it, but for those that say nothing, such as "cell"."""


@functools.cache
def terms() -> Mapping[str, Term]:
    """Return the current terms by id."""
    current = {key: term for key, term in _release().items() if not term["deprecated"]}
    telling = {key for key, term in current.items() if term["label"] not in _EMPTY_TERMS}
    return {
        key: Term(term["label"], tuple(term.get("synonyms", ())), frozenset(telling.intersection(term["ancestors"])))
        for key, term in current.items()
    }


def current_id(term: str) -> str | None:
    """Return an id itself or, if it is obsolete, the one that replaced it. ``None`` where there is neither."""
    while term not in terms():
        if not (term := _release().get(term, {}).get("replaced_by", "")):
            return None
    return term


def lineage(term: str) -> frozenset[str]:
    """Return a term and all that are above it."""
    return terms()[term].ancestors | {term}


@functools.cache
def kinds(term: str) -> frozenset[str]:
    """Return a term and all that are below it."""
    return frozenset(key for key, other in terms().items() if term in other.ancestors) | {term}


def has_lineage(term: str) -> bool:
    """Whether a term is of one of the great lineages, unlike "secretory cell" or "precursor cell"."""
    return not lineage(term).isdisjoint(_LINEAGES)


def common_parent(ids: Iterable[str]) -> str | None:
    """Return the narrowest term that all of these are, or are kinds of. ``None`` if they are of unrelated lineages.

    The ontology also groups by what cells do, so a neuron and a beta cell are both "secretory cell". No such
    group counts as a parent.
    """
    lineages = [lineage(term) for term in ids]
    shared = frozenset.intersection(*lineages) if lineages else frozenset()
    if given := [term for term in shared if lineage(term) in lineages]:
        return given[0]
    types = [term for term in shared if has_lineage(term)]
    return min(types, key=lambda term: (len(kinds(term)), term), default=None)


@functools.cache
def _release() -> Mapping[str, Any]:
    from cellxgene_ontology_guide.supported_versions import CXGSchema

    return dict(CXGSchema().ontology("CL"))
