"""Matching type names, as people write them, to terms of the Cell Ontology.

A label is a set of words, and every name in the vocabulary that has no other words is a reading of it. The readings
that account for the most words win. What is left over, such as a marker, a state or a number, does not change the type.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from sclabel._labels.groups import is_placeholder
from sclabel._labels.ontology import common_parent, current_id, has_lineage, kinds, lineage, terms
from sclabel._labels.vocabulary import FIELD, SHORTENED, Name, vocabulary
from sclabel._labels.words import Words, words

_ID = re.compile(r"\bCL[:_](\d{7})\b", re.IGNORECASE)
_EITHER = re.compile(r"(?<![+-])/|&|\||\s\+\s|[\s_.](?:and|or)[\s_.]")
_INDEX = re.compile(r"(?<!type)[\s_.#-]+\d$", re.IGNORECASE)
_BLOOD, _BLOOD_PROGENITOR = "CL:0000988", "CL:0008001"
_FEW = 3
"""A type of more tissues than this says nothing about which it is."""
_ADJECTIVE = ("al", "ic", "ar", "ory", "oid", "ous", "ed")
_NO_TYPE = frozenset({"doublet", "multiplet", "debri", "debris", "ambient", "empty", "not"})
_OTHER_TYPE = frozenset({"progenitor", "stem", "malignant"})
"""Words that make another type of the one they stand beside: a neutrophil progenitor is no neutrophil."""


class Match(NamedTuple):
    """What a label means."""

    term: str | None
    """Its id, or ``None`` where that is unsure."""
    exact: bool = False
    """Whether the term says all that the label does. "NK cells" is exact; "NK_2" and "NK Gzma high" are not."""
    options: tuple[str, ...] = ()
    """The terms that an unsure label could mean."""


def match_terms(names: Iterable[str], tissues: Collection[str] = (), *, exact: bool = False) -> dict[str, str]:
    """Return the id of each name whose meaning is clear; with `exact`, of those that say no more than their term.

    Pass all of a data set's names at once: without `tissues` (as the built-in types spell them), they tell the tissue.
    """
    found = matches(names, tissues)
    return {name: match.term for name, match in found.items() if match.term and (match.exact or not exact)}


def matches(names: Iterable[str], tissues: Collection[str] = ()) -> dict[str, Match]:
    """Return what each name means in these tissues or, without any, in those that the names suggest."""
    labels = list(dict.fromkeys(names))
    context = frozenset(tissues or tissues_of(labels))
    return {label: _match(label, context) for label in labels}


def tissues_of(names: Iterable[str], seen: Collection[str] = ()) -> frozenset[str]:
    """Return the tissues that these names suggest: again and again, the one whose own types explain most of the rest.

    A name that needs a tissue, such as "PT", counts only together with another. Beside a tissue that was `seen` in
    the cells, or found before, a further one needs two names.
    """
    known, hints = vocabulary(), []
    for name in names:
        said = words(name, known.known)
        readings = _widest(known.names_within(frozenset(said.all) - said.markers))
        free = [reading for reading in readings if not reading.tissues]
        homes = [known.home(reading.term) for reading in _best_source(free) if len("".join(reading.words)) > 1]
        hint = dict.fromkeys((t for reading in readings if reading.source == FIELD for t in reading.tissues), 0.5)
        hints.append(hint | dict.fromkeys((tissue for home in homes if len(home) <= _FEW for tissue in home), 1.0))
    found = set(seen)
    while True:
        votes: Counter[str] = Counter()
        for hint in hints:
            if found.isdisjoint(hint):
                votes.update(hint)
        if (most := max(votes.values(), default=0)) < (2 if found else 1):
            return frozenset(found)
        found |= {tissue for tissue, count in votes.items() if count == most}


def _match(label: str, tissues: frozenset[str]) -> Match:
    if is_placeholder(label):
        return Match(None)
    if written := _ID.search(label):
        return Match(current_id(f"CL:{written[1]}"), exact=True)
    if term := vocabulary().labels.get(label):
        return Match(term, exact=True)
    if (stem := _INDEX.sub("", label)) != label and (term := _match(stem, tissues).term):
        return Match(term)  # "B cells 1" is a cluster of B cells, and no B-1 cell.
    whole = _match_words(words(label, vocabulary().known), tissues)
    if len(parts := _EITHER.split(label)) > 1:
        either = [_match_words(words(part, vocabulary().known), tissues) for part in parts]
        options = tuple(dict.fromkeys(part.term for part in either if part.term))
        # "Mono/Mac" has a name of its own, but "B/Plasma" is not the "plasma B cell" that its words spell.
        if all(part.term for part in either) and (
            not whole.exact or (all(part.exact for part in either) and any(whole.term in kinds(o) for o in options))
        ):
            return Match(common_parent(options), options=options)
    return whole


def _match_words(said: Words, tissues: frozenset[str]) -> Match:
    known = vocabulary()
    negated = {after for before, after in zip(said.all, said.all[1:], strict=False) if before == "non"}
    present = frozenset(said.all)
    if present & _NO_TYPE or (len(present) == 2 and "cluster" in present and min(map(len, present)) == 1):
        return Match(None)
    tissues = tissues.union(*(known.places.get(word, ()) for word in present))
    names = [name for name in known.names_within(present) if "non" in name.words or not name.words & negated]
    readings = _widest([name for name in names if not name.tissues or name.tissues & tissues])
    if not readings:  # Only another organ's types have this name, or the organ is not known.
        options = tuple(sorted({name.term for name in _widest(names)}))
        return Match(None, options=options)
    readings = _heads(readings, said)
    meant = {
        reading.words: _meaning([r for r in readings if r.words == reading.words], tissues) for reading in readings
    }
    options = tuple(sorted({term for found in meant.values() for term in found}))
    used = frozenset().union(*meant)
    term, rest = _combined(meant), {word for word in present - used if not _is_marker(word, said)}
    if term and "progenitor" in rest and _BLOOD in lineage(term):
        return Match(term if _BLOOD_PROGENITOR in lineage(term) else _BLOOD_PROGENITOR)
    is_vague = term and not (has_lineage(term) or known.is_in_tree(term) or "malignant" in used)
    if rest & _OTHER_TYPE or (rest and is_vague):
        return Match(None)
    return Match(term, exact=len(meant) == 1 and used == present and options == (term,), options=options)


def _widest(names: list[Name]) -> list[Name]:
    """Drop the readings that are part of a longer one, as "dendritic" is of "follicular dendritic"."""
    return [name for name in names if not any(name.words < other.words for other in names)]


def _best_source(names: list[Name]) -> list[Name]:
    return [name for name in names if name.source == min(other.source for other in names)]


def _is_marker(word: str, said: Words) -> bool:
    """Whether a word is a gene, a number or, as in "Fibroblast B", a letter that counts clusters."""
    return (
        word in said.markers or any(map(str.isdigit, word)) or (len(word) == 1 and word == said.all[-1] != said.all[0])
    )


def _heads(readings: list[Name], said: Words) -> list[Name]:
    """Keep the readings that name the type, and not those that only describe it."""
    known = vocabulary()

    def is_adjective(name: Name) -> bool:
        last = max(map(said.all.index, name.words))
        nouns = [other for other in readings if not other.tissues and min(map(said.all.index, other.words)) > last]
        describes = said.all[last].endswith(_ADJECTIVE) or said.all[last + 1 : last + 2] == ("like",)
        return describes and any(
            known.is_in_tree(other.term) and other.term not in lineage(name.term) for other in nouns
        )

    plain = [frozenset(word for word in name.words if not _is_marker(word, said)) for name in readings]
    readings = [name for name, own in zip(readings, plain, strict=True) if not any(own < other for other in plain)]
    if malignant := [name for name in readings if "malignant" in name.words and said.all[0] != "malignant"]:
        return malignant
    readings = [name for name in readings if not is_adjective(name)]
    readings = [name for name in readings if known.is_in_tree(name.term)] or readings
    # A name that needs a tissue to mean anything gives way to another type's name that does not.
    free = [name for name in readings if not name.tissues]
    return [
        name
        for name in readings
        if not (name.tissues and free)
        or any(name.words & other.words or other.term in lineage(name.term) for other in free)
    ]


def _meaning(names: list[Name], tissues: frozenset[str]) -> list[str]:
    """Return the terms that the same words may mean in these tissues."""
    known = vocabulary()

    def is_at_home(name: Name) -> bool:
        home = known.home(name.term)
        return bool(name.tissues) or not (home and tissues) or bool(home & tissues)

    names = [name for name in names if is_at_home(name)] or names
    local, free = [name for name in names if name.tissues], _best_source([name for name in names if not name.tissues])
    chosen = [name for name in local if name.source == FIELD]
    # "Goblet" in the colon is the colon's goblet cell, but a macrophage is a macrophage anywhere.
    if not chosen and not any(name.term in known.homes or name.source == FIELD for name in free):
        chosen = [name for name in local if name.source == SHORTENED and name.term in known.homes]
        if free:
            own = {term for name in free for term in kinds(name.term) if known.homes.get(term, frozenset()) & tissues}
            own |= {name.term for name in chosen}
            if broadest := [term for term in own if own <= kinds(term)]:
                return broadest if chosen or not has_lineage(free[0].term) else sorted({name.term for name in free})
            chosen = []
    ids = sorted({name.term for name in chosen or free or local})
    broadest = [term for term in ids if kinds(term).issuperset(ids)]
    return broadest or [term for term in ids if term in known.homes] or ids


def _combined(meant: Mapping[frozenset[str], list[str]]) -> str | None:
    """Return the one term for all readings: the narrowest if a cell can be all of them, and else their parent."""
    ids = [common_parent(found) for found in meant.values()]
    sure = [term for term in ids if term]
    if len(sure) < len(ids):
        return None
    narrowest = [term for term in sure if not any(term in terms()[other].ancestors for other in sure)]
    if frozenset.intersection(*meant) or len(set(narrowest)) == 1:
        homes = vocabulary().homes
        return min(narrowest, key=lambda term: (term not in homes, len(kinds(term)), term))
    return common_parent(narrowest)
