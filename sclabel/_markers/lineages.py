"""The types that marker sets are kinds of: by their own hierarchy, or among the built-in types by their names."""

from collections.abc import Mapping, Sequence

from sclabel._labels.ontology import lineage
from sclabel._labels.terms import matches
from sclabel._markers.builtin.tables import cell_types


def lineages_in(parents: Mapping[str, str], names: Sequence[str]) -> list[list[str]]:
    """Return each name, followed by its ancestors in a child-to-parent mapping."""
    lineages = [[name] for name in names]
    for own in lineages:
        while (parent := parents.get(own[-1])) and parent not in own:
            own.append(parent)
    return lineages


def lineages_of(names: Sequence[str]) -> list[list[str]]:
    """Return for each name the types that it is, or is a kind of, the narrowest first. There are none if it is unclear.

    A type that is itself among the names goes by that name. A mere group, such as immune cells, is left out.
    """
    types = {kind.name: kind for kind in cell_types()}
    paths: dict[str, list[str]] = {}
    for kind in types.values():
        paths[kind.name] = [kind.name, *(paths[kind.parent] if kind.parent else ())]
    by_term = {kind.ontology_id: kind.name for kind in types.values()}
    found = matches(names)
    own_names = {match.term: name for name, match in reversed(found.items()) if match.exact}

    def above(term: str) -> list[str]:
        shared = {name for other in lineage(term) & by_term.keys() for name in paths[by_term[other]]}
        ordered = (types[name] for name in sorted(shared, key=lambda name: (-len(paths[name]), name)))
        return [own_names.get(kind.ontology_id, kind.name) for kind in ordered if kind.positive]

    return [above(term) if (term := found[name].term) else [] for name in names]
