"""A type's name as the words that carry its meaning, however it was spelt."""

import functools
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

import pandas as pd

_GREEK = str.maketrans(
    {"\N{GREEK SMALL LETTER PHI}": "phi", "\N{MINUS SIGN}": "-", "\N{EN DASH}": "-"}
    | {
        unicodedata.lookup(f"GREEK SMALL LETTER {name}"): f" {name} "
        for name in ("alpha", "beta", "gamma", "delta", "epsilon")
    }
)
_MINUS = re.compile(r"(?<=[a-z0-9])-(?![a-z0-9-])|(?<=\d)-(?=cd\d)")
_JOINED_SIGN = re.compile(r"(?<=\d)(hi|lo)\b|(?<=[a-z0-9]{3})(?<!hy)(pos|neg|high|low|bright|dim)\b")
_WORD = re.compile(r"\w+|/")
_ACCENT = re.compile("[\u0300-\u036f]")
_CAMEL = re.compile(r"(?<=[a-z]{3})(?=[A-Z])|(?<=[A-Z])(?=Cells?\b)")
_NUMBERED = re.compile(r"([a-z]+)(\d)")
_LONGEST_PHRASE = 4
_FEW_LETTERS = 3
_PREFIX = ("o", "pre", "peri", "sub", "supra", "intra", "inter", "meta")


class Words(NamedTuple):
    """The words of a name, in order. A marker that the cells lack ends in a minus."""

    all: tuple[str, ...]
    markers: frozenset[str]
    """Those that came with a sign, as in "CD4+" or "Dcn high"."""
    abbreviated: frozenset[str]
    """Those that were spelt out from a few letters."""


def words(name: str, known: frozenset[str] = frozenset()) -> Words:
    """Split a name, make its words singular, and spell out what the field abbreviates.

    A number that is joined to one of the `known` words or to an abbreviation, as in "Fibro2", is split off.
    """
    text = unicodedata.normalize("NFKD", _CAMEL.sub(" ", name).lower().translate(_GREEK))
    text = re.sub(r"[_.]", " ", _ACCENT.sub("", text)).replace("+", " positive ")
    text = _JOINED_SIGN.sub(r" \g<0>", _MINUS.sub(" negative ", text))
    split = _WORD.findall(text)
    written = [
        part
        for word, after in zip(split, [*split[1:], ""], strict=False)
        for part in (
            [word] if _is_sign(after) and word[-1].isdigit() else _singular(word, known)
        )  # A gene stays as it is.
    ]
    found: list[str] = []
    markers = set()
    spelt, abbreviated = _spelt_out(written)
    for word in spelt:
        if word in ("positive", "negative") and found:
            found[-1] += "-" * (word == "negative")
            markers.add(found[-1])
        elif found and found[-1].endswith(_PREFIX) and len(word) > 3 and found[-1] + word in known:  # "Pro-monocyte".
            found[-1] += word
        elif word != "/":
            found.append(word)
    return Words(tuple(found), frozenset(markers), frozenset(abbreviated))


def read_table(name: str) -> pd.DataFrame:
    """Return one of the tables of this folder."""
    return pd.read_table(Path(__file__).with_name(f"{name}.tsv"), dtype=str, keep_default_na=False)


@functools.cache
def _meanings() -> dict[tuple[str, ...], list[str]]:
    rows = read_table("words").to_numpy()
    return {tuple(phrase.split()): meaning.split() for meaning, written in rows for phrase in written.split(", ")}


def _is_sign(word: str) -> bool:
    return _meanings().get((word,), [word]) in (["positive"], ["negative"])


def _singular(word: str, known: frozenset[str]) -> list[str]:
    if (word,) in _meanings() or word in known:
        return [word]
    if (numbered := _NUMBERED.fullmatch(word)) and (
        (numbered[1],) in _meanings() or (len(numbered[1]) > 2 and numbered[1] in known)
    ):
        return [numbered[1], numbered[2]]
    if word.endswith("oma") and len(word) > 5:  # Melanoma, glioma, carcinoma.
        return ["tumor"]
    if len(word) > 2 and word.endswith("s") and not word.endswith(("ss", "us", "is", "pancreas")):
        return [word[:-3] + "y" if word.endswith("ies") else word[:-1]]
    return [word]


def _spelt_out(written: list[str]) -> tuple[list[str], set[str]]:
    meanings, found, at = _meanings(), [], 0
    abbreviated: set[str] = set()
    while at < len(written):
        for end in range(min(at + _LONGEST_PHRASE, len(written)), at, -1):
            if (meaning := meanings.get(tuple(written[at:end]))) is not None:
                break
        found += [written[at]] if meaning is None else meaning
        abbreviated.update(meaning if meaning and len("".join(written[at:end])) <= _FEW_LETTERS else ())
        at = end
    return found, abbreviated
