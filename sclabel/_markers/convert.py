"""Turn whatever users pass as ``markers`` into `Markers`."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, TypeAlias

import pandas as pd

from sclabel._markers.genes import are_plain, symbol_of_date
from sclabel._markers.listings import assemble
from sclabel._markers.mappings import read_mapping
from sclabel._markers.markers import Markers, type_names
from sclabel._markers.read import read_markers

MarkersLike: TypeAlias = Markers | Mapping[Any, Any] | pd.DataFrame | str | PathLike[str]


def as_markers(markers: MarkersLike) -> Markers:
    """Return `Markers` from a mapping, a table or the path of a marker file.

    A mapping's types without genes are kept, so that the caller names them along with those that lose all genes.
    """
    if isinstance(markers, Markers):
        return markers
    if isinstance(markers, pd.DataFrame | str | PathLike):
        return read_markers(markers)
    if not isinstance(markers, Mapping | pd.Series):
        raise TypeError(
            f"`markers` must be a dict from cell type to genes, such as {{'B cell': ['CD19', 'MS4A1']}}, a DataFrame "
            f"or the path of a marker file, not of type {type(markers).__name__}."
        )
    names = type_names(name for name, _ in markers.items())
    by_name = dict(zip(names, (genes for _, genes in markers.items()), strict=True))
    if _are_bare_lists(by_name):
        return Markers(by_name)
    return assemble(read_mapping(by_name), keep_empty=True)


def _are_bare_lists(by_name: dict[str, Any]) -> bool:
    """Whether there is nothing to parse, which is found on the distinct genes and spares large collections the work."""
    if not all(isinstance(genes, list | tuple) for genes in by_name.values()):
        return False
    try:
        distinct = list(set().union(*by_name.values()))
    except TypeError:  # A list within a list.
        return False
    return are_plain(distinct) and not any(symbol_of_date(gene) for gene in distinct if not gene.isalnum())
