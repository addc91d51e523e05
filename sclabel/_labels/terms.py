"""Matching type names, as people write them, to terms of the Cell Ontology.

A label is a set of words, and every name in the vocabulary that has no other words is a reading of it. The readings
that account for the most words win. What is left over, such as a marker, a state or a number, does not change the type.
"""

import difflib
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from sclabel._labels.groups import is_placeholder
from sclabel._labels.ontology import common_parent, current_id, has_lineage, kinds, lineage, terms
from sclabel._labels.readings import heads, is_marker, widest
from sclabel._labels.vocabulary import BUILT_IN, FIELD, SHORTENED, Name, vocabulary
from sclabel._labels.words import Words, words

_ID = re.compile(r"\bCL[:_](\d{7})\b", re.IGNORECASE)
_EITHER = re.compile(r"(?<![+-])/|&|\||\s\+\s|[\s_.](?:and|or)[\s_.]")
_INDEX = re.compile(r"(?<!type)[\s_.#-]+\d$", re.IGNORECASE)
_BLOOD, _BLOOD_PROGENITOR = "CL:0000988", "CL:0008001"
_LONG_WORD = re.compile(r"[A-Za-z]{8,}")
_SLIP = 0.88
"""The share of letters that a mistyped word has in common with the right one."""
_FEW = 3
"""A type of more tissues than this says nothing about which it is."""
_NO_TYPE = frozenset({"doublet", "multiplet", "debri", "debris", "ambient", "empty", "not"})
_STATES = frozenset({"cycling", "activated", "resting", "quiescent", "early", "late", "mature", "immature", "like"})
_OTHER_TYPE = frozenset({"progenitor", "stem", "malignant"})
"""Words that make another type of the one they stand beside: a neutrophil progenitor is no neutrophil."""


class TermMatch(NamedTuple):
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


def matches(names: Iterable[str], tissues: Collection[str] = ()) -> dict[str, TermMatch]:
    """Return what each name means in these tissues or, without any, in those that the names suggest."""
    labels = list(dict.fromkeys(names))
    context = frozenset(tissues or tissues_of(labels))
    return {label: _match(label, context) for label in labels}


def completed(label: str, by_markers: str, tissues: Collection[str]) -> str | None:
    """Return the term of a label that leaves the type itself unsaid, given the type that its cells' markers show.

    Such a label is a few genes, as "RSPO3+" is, or the first half of a name, as "Follicular" is among B cells.
    """
    said = words(label, vocabulary().known)
    if said.markers and all(is_marker(word, said) for word in said.all):
        return by_markers
    for term in sorted(filter(has_lineage, lineage(by_markers)), key=lambda term: (len(kinds(term)), term)):
        whole = _match_words(words(f"{label} {terms()[term].label}", vocabulary().known), frozenset(tissues))
        if whole.term and whole.exact and term in terms()[whole.term].ancestors:
            return whole.term
    return None


def tissues_of(names: Iterable[str], seen: Collection[str] = ()) -> frozenset[str]:
    """Return the tissues that these names suggest: again and again, the one whose own types explain most of the rest.

    A name that needs a tissue, such as "PT", counts only together with another. Beside a tissue that was `seen` in
    the cells, or found before, a further one needs two names.
    """
    known, hints = vocabulary(), []
    for name in names:
        said = words(name, known.known)
        readings = widest(known.names_within(frozenset(said.all) - said.markers))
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


def _match(label: str, tissues: frozenset[str]) -> TermMatch:
    if is_placeholder(label):
        return TermMatch(None)
    if written := _ID.search(label):
        return TermMatch(current_id(f"CL:{written[1]}"), exact=True)
    if term := vocabulary().labels.get(label):
        return TermMatch(term, exact=True)
    if (stem := _INDEX.sub("", label)) != label and (term := _match(stem, tissues).term):
        return TermMatch(term)  # "B cells 1" is a cluster of B cells, and no B-1 cell.
    whole = _match_words(words(label, vocabulary().known), tissues)
    if len(parts := _EITHER.split(label)) > 1:
        either = [_match_words(words(part, vocabulary().known), tissues) for part in parts]
        options = tuple(dict.fromkeys(part.term for part in either if part.term))
        # "Mono/Mac" has a name of its own, but "B/Plasma" is not the "plasma B cell" that its words spell.
        if all(part.term for part in either) and (
            not whole.exact or (all(part.exact for part in either) and any(whole.term in kinds(o) for o in options))
        ):
            return TermMatch(common_parent(options), options=options)
    if whole == TermMatch(None) and (mended := _LONG_WORD.sub(_respelt, label)) != label:
        return _match_words(words(mended, vocabulary().known), tissues)._replace(exact=False)
    return whole


def _respelt(found: re.Match[str]) -> str:
    """Return the known word that a long one is a slip for, as "Eosinophill" is."""
    word = found[0].lower()
    if set(words(word).all) <= vocabulary().known | _NO_TYPE:
        return found[0]
    alike = sorted(other for other in vocabulary().known if other[:2] == word[:2])
    return next(iter(difflib.get_close_matches(word.removesuffix("s"), alike, 1, _SLIP)), found[0])


def _match_words(said: Words, tissues: frozenset[str]) -> TermMatch:
    known = vocabulary()
    negated = {after for before, after in itertools.pairwise(said.all) if before == "non"}
    likened = {before for before, after in itertools.pairwise(said.all) if after == "like"}
    present = frozenset(said.all) - (likened & _OTHER_TYPE if len(said.all) > 2 else set())  # As in "stem-like T".
    if present & _NO_TYPE or (len(present) == 2 and "cluster" in present and min(map(len, present)) == 1):
        return TermMatch(None)
    tissues = tissues.union(*(known.places.get(word, ()) for word in present))
    names = [name for name in known.names_within(present) if "non" in name.words or not name.words & negated]
    readings = widest([name for name in names if not name.tissues or name.tissues & tissues])
    if not readings:  # Only another organ's types have this name, or the organ is not known.
        options = tuple(sorted({name.term for name in widest(names)}))
        return TermMatch(None, options=options)
    readings = heads(readings, said)
    spellings = dict.fromkeys(reading.words for reading in readings)
    meant = {own: _meaning([reading for reading in readings if reading.words == own], tissues) for own in spellings}
    options = tuple(sorted({term for found in meant.values() for term in found}))
    if not options:
        return TermMatch(None, options=tuple(sorted({reading.term for reading in readings})))
    meant = {own: found for own, found in meant.items() if found}
    used = frozenset().union(*meant)
    term, rest = _combined(meant), {word for word in present - used - _STATES if not is_marker(word, said)}
    if term and "progenitor" in rest and _BLOOD in lineage(term):
        return TermMatch(term if _BLOOD_PROGENITOR in lineage(term) else _BLOOD_PROGENITOR)
    is_vague = term and not (has_lineage(term) or known.is_in_tree(term) or "malignant" in used)
    is_vague = is_vague or used <= {"progenitor", "stem"}
    is_letter = len("".join(used)) == 1 and used.isdisjoint("tb")  # The C of "C. plexus" is no C cell.
    if rest and (is_vague or is_letter):
        return TermMatch(None)
    if rest & _OTHER_TYPE and "malignant" not in used:
        return TermMatch(None, options=options)
    return TermMatch(term, exact=len(meant) == 1 and used == present and options == (term,), options=options)


def _best_source(names: list[Name]) -> list[Name]:
    return [name for name in names if name.source == min(other.source for other in names)]


def _meaning(names: list[Name], tissues: frozenset[str]) -> list[str]:
    """Return the terms that the same words may mean in these tissues."""
    known = vocabulary()

    def is_at_home(name: Name) -> bool:
        home = known.home(name.term)
        return bool(name.tissues) or not (home and tissues) or bool(home & tissues)

    # One word, such as "alpha" or "chief", means a built-in type only in that type's organ.
    abroad = [name for name in names if name.source != BUILT_IN or len(name.words) > 1]
    names = [name for name in names if is_at_home(name)] or abroad
    if not names:
        return []
    local, free = [name for name in names if name.tissues], _best_source([name for name in names if not name.tissues])
    chosen = [name for name in local if name.source == FIELD]
    # "Goblet" in the colon is the colon's goblet cell, but a macrophage is a macrophage anywhere.
    is_settled = any(name.term in known.homes or name.source == FIELD for name in names if not name.tissues)
    if not chosen and not is_settled and names[0].words.isdisjoint(known.places):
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
