"""Hierarchies of types: a user's child-to-parent table, or the Cell Ontology."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from sclabel._labels.parents import HierarchyLike as HierarchyLike
from sclabel._labels.parents import check_types, read_parents
from sclabel._util.messages import quoted, warn
from sclabel._util.typing import Bools

CELL_ONTOLOGY = "cell_ontology"

_EMPTY_TERMS = frozenset({"cell", "eukaryotic cell", "motile cell", "nucleate cell", "single nucleate cell"})
"""Terms of the Cell Ontology that unrelated lineages share, and that nobody would take for a label."""


@dataclass(frozen=True)
class Hierarchy:
    """Which types are kinds of which. A type may have several parents. The empty hierarchy relates nothing."""

    above: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """All ancestors of each node."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """The node for each other spelling, in lower case."""

    def node(self, name: str) -> str:
        """Return the hierarchy's own spelling of a name, or the name itself where it has none."""
        return name if name in self.above else self.aliases.get(name.lower(), name)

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
    """Return the hierarchy that `source` describes, having checked that it speaks of these type `names`."""
    types = sorted(set(names))
    if isinstance(source, str) and source == CELL_ONTOLOGY:
        hierarchy = _cell_ontology()
        absent = [name for name in types if hierarchy.node(name) not in hierarchy.above]
        if absent == types:
            check_types("hierarchy", hierarchy.above, types)
        if absent:  # The ontology has a place for every type.
            warn(f"The Cell Ontology has no term named {quoted(absent)}, so these stand alone. Use its names or ids.")
        return hierarchy
    above: dict[str, frozenset[str]] = {}
    for node, parents in read_parents("hierarchy", source, types).items():
        above[node] = frozenset(parents.union(*(above[parent] for parent in parents)))
    check_types("hierarchy", above, types)
    return Hierarchy(above)


@functools.cache
def _cell_ontology() -> Hierarchy:
    try:
        from cellxgene_ontology_guide.supported_versions import CXGSchema
    except ImportError as error:
        raise ImportError("The Cell Ontology needs an extra: pip install 'sclabel[ontology]'.") from error

    terms = {key: term for key, term in CXGSchema().ontology("CL").items() if not term["deprecated"]}
    above = {
        term["label"]: frozenset(terms[key]["label"] for key in term["ancestors"] if key in terms) - _EMPTY_TERMS
        for term in terms.values()
    }
    meanings: dict[str, set[str]] = {}
    for term in terms.values():
        for synonym in term.get("synonyms", ()):
            meanings.setdefault(synonym.lower(), set()).add(term["label"])
    aliases = {synonym: labels.pop() for synonym, labels in meanings.items() if len(labels) == 1}
    for key, term in terms.items():
        aliases[key.lower()] = aliases[term["label"].lower()] = term["label"]
    return Hierarchy(above, aliases)
