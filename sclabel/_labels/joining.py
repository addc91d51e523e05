"""Telling that several sources mean the same type by differently spelt names."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

from sclabel._labels.terms import match_terms
from sclabel._labels.words import words
from sclabel._util.messages import notify

_MOST_LISTED = 20


def join_names(sources: Sequence[Sequence[str]]) -> dict[str, str]:
    """Return the earliest source's spelling for each name that a later one spells otherwise, and report the pairs.

    Names are one type if they mean exactly one term, or have the same words. Types that any source keeps apart stay
    apart, whatever their names mean.
    """
    lists = [list(dict.fromkeys(names)) for names in sources]
    every = list(dict.fromkeys(name for names in lists for name in names))
    if len(every) == len(lists[0]):
        return {}
    terms = match_terms(every, exact=True)
    meaning: dict[str, Hashable] = {name: terms.get(name) or tuple(sorted(words(name).all)) or name for name in every}
    split = {key for names in lists for key, count in Counter(map(meaning.get, names)).items() if count > 1}
    first = {meaning[name]: name for name in reversed(every)}
    joined = {
        name: first[meaning[name]] for name in every if meaning[name] not in split and first[meaning[name]] != name
    }
    if joined:
        notify(f"Joined as one type: {listed_pairs(joined, 'with')}.")
    return joined


def listed_pairs(pairs: Mapping[str, str], word: str) -> str:
    """List the first pairs with a word between the two, and count the rest."""
    listed = [f"{name!r} {word} {other!r}" for name, other in pairs.items()]
    rest = f" and {len(listed) - _MOST_LISTED:,} more" if listed[_MOST_LISTED:] else ""
    return ", ".join(listed[:_MOST_LISTED]) + rest
