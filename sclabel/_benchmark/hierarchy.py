"""Hierarchies of types: a user's child-to-parent table, or the Cell Ontology."""

import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from sclabel._core.calls import Bools
from sclabel._core.messages import some, warn
from sclabel._core.options import parents_first
from sclabel._markers.source import rows_of

HierarchyLike: TypeAlias = Mapping[str, str | None] | pd.Series | pd.DataFrame | str | os.PathLike[str]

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
    is_ontology = isinstance(source, str) and source == CELL_ONTOLOGY
    hierarchy = _cell_ontology() if is_ontology else Hierarchy(_ancestors(_edges(source)))
    names = sorted(set(names))
    absent = [name for name in names if hierarchy.node(name) not in hierarchy.above]
    if len(absent) == len(names):
        raise ValueError(
            f"hierarchy has none of the types {some(names)}. It has {some(hierarchy.above)}. "
            "Give a child-to-parent table that spells the types as the labels do."
        )
    # A table may leave out the types that have no parent; the ontology has a place for every type.
    if absent and is_ontology:
        warn(f"The Cell Ontology has no term named {some(absent)}, so these stand alone. Use its names or identifiers.")
    return hierarchy


def _edges(source: HierarchyLike) -> list[tuple[Any, Any]]:
    if isinstance(source, str | os.PathLike):
        source = _read_table(Path(source).expanduser())
    if isinstance(source, pd.DataFrame):
        return _table_edges(source)
    if not isinstance(source, Mapping | pd.Series):
        raise TypeError(
            f"hierarchy must be a child-to-parent mapping, table or file, or {CELL_ONTOLOGY!r}, "
            f"not {type(source).__name__}."
        )
    for child, parent in source.items():
        if not pd.api.types.is_scalar(parent):
            raise TypeError(
                f"hierarchy[{child!r}] is a {type(parent).__name__}. Map each child to its parent, "
                "as in {'CD4 T': 'T cell', 'CD8 T': 'T cell'}."
            )
    return list(source.items())


def _read_table(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise FileNotFoundError(f"hierarchy={str(path)!r} is neither a file nor {CELL_ONTOLOGY!r}.")
    rows = rows_of(path)
    # Without a header, the first row would be lost unnoticed. Rows above it are titles.
    start = next((at for at, row in enumerate(rows) if "parent" in map(str.lower, row)), None)
    if start is None:
        raise ValueError(f"{path} has the columns {some(rows[0])}. Give it the header 'child,parent'.")
    return pd.DataFrame(rows[start + 1 :], columns=rows[start])


def _table_edges(table: pd.DataFrame) -> list[tuple[Any, Any]]:
    columns = {str(name).strip().lower(): table[name] for name in table.columns}
    if len(columns) != 2 and not {"child", "parent"} <= set(columns):
        raise ValueError(f"hierarchy has the columns {some(table.columns)}. It needs two: 'child' and 'parent'.")
    parents = columns.pop("parent", None)
    children = columns.pop("child" if "child" in columns else next(iter(columns)))
    return list(zip(children, columns.popitem()[1] if parents is None else parents, strict=True))


def _ancestors(edges: list[tuple[Any, Any]]) -> dict[str, frozenset[str]]:
    parents: dict[str, set[str]] = {}
    for edge in dict.fromkeys(edges):
        child, parent = ("" if pd.isna(name) else str(name) for name in edge)
        if child:
            parents.setdefault(child, set()).update({parent} - {"", child})
    above: dict[str, frozenset[str]] = {}
    for node in parents_first("hierarchy", parents):
        direct = parents.get(node, set())
        above[node] = frozenset(direct.union(*(above[parent] for parent in direct)))
    return above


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
