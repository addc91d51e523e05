"""Turn whatever users pass as ``markers`` into `Markers`."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import pandas as pd

from sclabel._markers.markers import Markers

MarkersLike = Markers | Mapping[Any, Any] | pd.DataFrame | str | PathLike[str]


def as_markers(markers: MarkersLike) -> Markers:
    """Return `Markers` from a mapping, a table or the path of a marker file."""
    if isinstance(markers, Markers):
        return markers
    if isinstance(markers, pd.DataFrame):
        if markers.isin([0, 1]).all(axis=None):
            return Markers({name: column.index[column == 1] for name, column in markers.items()})
        return Markers.from_signature(markers)
    if not isinstance(markers, Mapping):
        raise TypeError(f"`markers` must be a dict, Markers, a DataFrame or a path, not a {type(markers).__name__}.")
    lists = {name: genes.split(",") if isinstance(genes, str) else genes for name, genes in markers.items()}
    return Markers(
        {name: [gene.removesuffix("+") for gene in genes if not gene.endswith("-")] for name, genes in lists.items()},
        {name: [gene[:-1] for gene in genes if gene.endswith("-")] for name, genes in lists.items()},
        {name: genes for name, genes in lists.items() if isinstance(genes, Mapping)},
    )
