"""Every name that a term goes by: the field's short ones, the ontology's own, and the built-in types'."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import NamedTuple

import pandas as pd

from sclabel._labels.ontology import current_id, lineage, terms
from sclabel._labels.words import read_table, words

FIELD, LABEL, BUILT_IN, SYNONYM, SHORTENED, LAST_WORD = range(6)
"""Where a name comes from. Of two names with the same words, the earlier source wins."""

_IMPLIED = frozenset({"alphabeta", "thymic-derived", "epithelial", "associated", "secreting", "gland", "region"})
"""Words of the ontology's names that people leave out."""
_IMPLIED_BY = {"cd4": {"t"}, "cd8": {"t"}, "gabaergic": {"neuron", "interneuron"}, "glutamatergic": {"neuron"}}
_ONE_CLADE = re.compile(r"\((Primate|Mmus|Hsap|Homo|Mus|sensu (?!Vertebrata|Mammalia))")
"""Marks a term that only some animals have. Its synonyms are as broad as "VIP interneuron"."""


class Name(NamedTuple):
    """One way to write a term."""

    words: frozenset[str]
    term: str
    source: int
    tissues: frozenset[str] = frozenset()
    """If any, the name means this term only in these, as "PT" does in the kidney."""


@dataclass(frozen=True)
class Vocabulary:
    """The names, and where the built-in types live."""

    by_word: Mapping[str, list[Name]]
    """Each name, under one of its words."""
    known: frozenset[str]
    labels: Mapping[str, str]
    """The id of each of the ontology's own names."""
    homes: Mapping[str, frozenset[str]]
    """The tissues of each built-in type; none for one that is found everywhere."""
    places: Mapping[str, frozenset[str]]
    """The tissues that each word for a place stands for."""

    def names_within(self, said: frozenset[str]) -> list[Name]:
        """Return the names that have no other words than these."""
        return [name for word in sorted(said) for name in self.by_word.get(word, ()) if name.words <= said]

    def home(self, term: str) -> frozenset[str]:
        """Return the tissues of a term, or of the narrowest built-in type above it; none if it may be anywhere."""
        above = [other for other in lineage(term) if other in self.homes]
        return self.homes[max(above, key=lambda other: (len(lineage(other)), other))] if above else frozenset()

    def is_in_tree(self, term: str) -> bool:
        """Whether a term is a built-in type or a kind of one."""
        return not lineage(term).isdisjoint(self.homes)


@functools.cache
def vocabulary() -> Vocabulary:
    """Gather the names, once."""
    types = _built_in("cell_types")
    places: dict[str, frozenset[str]] = defaultdict(frozenset)
    for tissue, others in _built_in("tissues")[["tissue", "words"]].to_numpy():
        for place in (tissue, *others.split(", ")):
            if len(said := words(place).all) == 1 and said[0] not in ("immune", "leukocyte", "thymocyte"):
                places[said[0]] |= {tissue}
    homes = {term: _tissues(text) for term, text in types[["ontology_id", "tissues"]].to_numpy() if term in terms()}
    by_word: dict[str, list[Name]] = defaultdict(list)
    known: set[str] = set()
    for full in _full_names(types):
        known |= full.words
        for name in _with_shorter(full, places):
            by_word[max(name.words, key=len)].append(name)
    labels = {term.label: key for key, term in terms().items()}
    return Vocabulary(dict(by_word), frozenset(known), labels, homes, dict(places))


def _built_in(table: str) -> pd.DataFrame:
    """Read a table of the built-in types as data, since their module is of a higher layer."""
    with (files("sclabel") / "_markers" / "builtin" / f"{table}.tsv").open("rb") as file:
        return pd.read_table(file, dtype=str, keep_default_na=False)


def _tissues(text: str) -> frozenset[str]:
    return frozenset(text.split(", ")) - {"all"}


def _full_names(types: pd.DataFrame) -> Iterator[Name]:
    for key, _, names, tissues in read_table("names").to_numpy():
        if term := current_id(key):
            yield from (Name(frozenset(words(name).all), term, FIELD, _tissues(tissues)) for name in names.split("; "))
    for name, key in types[["name", "ontology_id"]].to_numpy():
        if term := current_id(key):
            yield Name(frozenset(words(name).all), term, BUILT_IN)
    spelt = [words(name).all for name in types["name"]]
    uses = Counter(word for said in spelt for word in said)
    for said, key, home in zip(spelt, types["ontology_id"], map(_tissues, types["tissues"]), strict=True):
        if home and uses[said[-1]] == 1 and len(said[-1]) > 3 and (term := current_id(key)):
            yield Name(frozenset(said[-1:]), term, LAST_WORD, home)  # "Myoid" in the testis.
    for key, entry in terms().items():
        if entry.label.startswith("cycling ") or _ONE_CLADE.search(entry.label):  # A state leaves the type as it is.
            continue
        yield Name(frozenset(words(entry.label).all), key, LABEL)
        # The ontology's abbreviations are often one paper's own, and mean something else in the next.
        yield from (Name(frozenset(words(text).all), key, SYNONYM) for text in entry.synonyms if len(text) > 5)


def _with_shorter(name: Name, places: Mapping[str, frozenset[str]]) -> Iterator[Name]:
    """Yield a name, and the same without the words that go without saying, anywhere or in its own organ."""
    if name.words:
        yield name
    if name.source == LAST_WORD:
        return
    short = name.words - _IMPLIED
    organs = short.intersection(places)
    if short != name.words and not name.tissues and len(short - organs) > 1:
        yield Name(short, name.term, SHORTENED)
    bare = short.difference(*(implied for word, implied in _IMPLIED_BY.items() if word in short))
    if bare != short and not name.tissues and len(bare) > 1:
        yield Name(bare, name.term, SHORTENED)
    if organs and name.source != FIELD and (tissues := frozenset.intersection(*(places[word] for word in organs))):
        for rest in {name.words - organs, short - organs} - {frozenset()}:
            yield Name(rest, name.term, SHORTENED, tissues)
