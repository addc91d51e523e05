"""Hierarchies of types: a user's child-to-parent table, or the Cell Ontology."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from sclabel._labels.joining import join_names, listed_pairs
from sclabel._labels.ontology import terms
from sclabel._labels.parents import HierarchyLike as HierarchyLike
from sclabel._labels.parents import check_types, read_parents
from sclabel._labels.terms import matches
from sclabel._util.messages import notify, quoted, warn
from sclabel._util.typing import Bools

CELL_ONTOLOGY = "cell_ontology"


@dataclass(frozen=True)
class Hierarchy:
    """Which types are kinds of which. A type may have several parents. The empty hierarchy relates nothing."""

    above: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """All ancestors of each node."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """The node for each other spelling."""

    def node(self, name: str) -> str:
        """Return the hierarchy's own spelling of a name, or the name itself where it has none."""
        return name if name in self.above else self.aliases.get(name, name)

    def ancestors(self, name: str) -> frozenset[str]:
        """Return the nodes above a name."""
        return self.above.get(self.node(name), frozenset())

    def within(self, names: Sequence[str], groups: Sequence[str]) -> Bools:
        """Return names x groups: whether the name is that group, or a kind of it."""
        nodes = [self.node(group) for group in groups]
        lineages = (self.ancestors(name) | {self.node(name)} for name in names)
        inside = [[node in lineage for node in nodes] for lineage in lineages]
        return np.array(inside, dtype=bool).reshape(len(names), len(groups))


def read_hierarchy(source: HierarchyLike, names: Iterable[str]) -> Hierarchy:
    """Return the hierarchy that `source` describes, having checked that it covers these type `names`."""
    types = sorted(set(names))
    if isinstance(source, str) and source == CELL_ONTOLOGY:
        return _cell_ontology(types)
    above: dict[str, frozenset[str]] = {}
    for node, parents in read_parents("hierarchy", source, types).items():
        above[node] = frozenset(parents.union(*(above[parent] for parent in parents)))
    aliases = join_names([list(above), types]) if set(types) - set(above) else {}
    check_types("hierarchy", above, [aliases.get(name, name) for name in types])
    return Hierarchy(above, aliases)


def _cell_ontology(types: list[str]) -> Hierarchy:
    """Return the ontology with the types in it. One that says more than its term, as "NK_2" does, is a kind of it."""
    labels = {key: term.label for key, term in terms().items()}
    above = {term.label: frozenset(labels[key] for key in term.ancestors) for term in terms().values()}
    aliases, read = {}, {}
    for name, match in matches(types).items():
        if match.term and name not in above:
            read[name] = labels[match.term]
            if match.exact:
                aliases[name] = read[name]
            else:
                above[name] = above[read[name]] | {read[name]}
    absent = [name for name in types if name not in above and name not in aliases]
    if absent == types:
        check_types("hierarchy", above, types)
    if respelt := {name: label for name, label in read.items() if name.lower() != label.lower()}:
        notify(f"In the Cell Ontology, {listed_pairs(respelt, 'is')}.")
    if absent:  # The ontology has a place for every type.
        warn(f"The Cell Ontology has no term named {quoted(absent)}, so these stand alone. Use its names or ids.")
    return Hierarchy(above, aliases)
