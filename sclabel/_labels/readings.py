"""Of all the names that fit inside a label, those that say what its cells are."""

from sclabel._labels.ontology import common_parent, lineage
from sclabel._labels.vocabulary import Name, vocabulary
from sclabel._labels.words import Words

_ADJECTIVE = ("al", "ic", "ar", "ory", "oid", "ous", "ed")
_AROUND_TUMOURS = frozenset({"CL:0000988", "CL:0000115", "CL:0002320", "CL:4033054"})
"""Blood, endothelial, connective tissue and perivascular cells, which may be in a tumour without being malignant."""


def widest(names: list[Name]) -> list[Name]:
    """Drop the readings that are part of a longer one, as "dendritic" is of "follicular dendritic"."""
    return [name for name in names if not any(name.words < other.words for other in names)]


def is_marker(word: str, said: Words) -> bool:
    """Whether a word is a gene, a number or, as in "Fibroblast B", a letter that counts clusters."""
    is_index = len(word) == 1 and word != said.all[0] and (word == said.all[-1] or word not in "tb")
    return word in said.markers or is_index or any(map(str.isdigit, word))


def heads(readings: list[Name], said: Words) -> list[Name]:
    """Keep the readings that name the type, and not those that only describe it."""
    malignant = [name for name in readings if "malignant" in name.words]
    if malignant and all(lineage(name.term).isdisjoint(_AROUND_TUMOURS) for name in readings):
        return malignant
    for gives_way in (_has_fewer_words, _is_stray_abbreviation, _is_adjective, _is_outside_tree, _needs_tissue):
        kept = [name for name in readings if not any(gives_way(name, other, said) for other in readings)]
        readings = kept or readings
    return readings


def _has_fewer_words(name: Name, other: Name, said: Words) -> bool:
    """Markers and numbers aside, as "CD4 T" has in "CD4 regulatory T"."""
    own, others = ({word for word in reading.words if not is_marker(word, said)} for reading in (name, other))
    return own < others


def _is_stray_abbreviation(name: Name, other: Name, said: Words) -> bool:
    """Whether it is a few letters after an unrelated type, and so a gene or a subtype, as in "Sst_Th"."""
    is_later = min(_places(name, said)) > max(_places(other, said))
    return name.words <= said.abbreviated and is_later and not common_parent([name.term, other.term])


def _is_adjective(name: Name, other: Name, said: Words) -> bool:
    """As "stromal" is in "stromal macrophage", and "neuron" in "neuron-like fibroblast"."""
    last = max(_places(name, said))
    if other.tissues or min(_places(other, said)) <= last or other.term in lineage(name.term):
        return False
    return (said.all[last].endswith(_ADJECTIVE) or said.all[last + 1] == "like") and vocabulary().is_in_tree(other.term)


def _is_outside_tree(name: Name, other: Name, said: Words) -> bool:
    """Such terms as "secretory cell" say what a cell does, and a built-in type says what it is."""
    return vocabulary().is_in_tree(other.term) and not vocabulary().is_in_tree(name.term)


def _needs_tissue(name: Name, other: Name, said: Words) -> bool:
    """Whether it needs a tissue to mean anything, and the name of another type does not."""
    is_apart = name.words.isdisjoint(other.words) and other.term not in lineage(name.term)
    return bool(name.tissues) and not other.tissues and is_apart


def _places(name: Name, said: Words) -> list[int]:
    return [said.all.index(word) for word in name.words]
