"""Name the cells of a single-cell RNA-seq experiment, from marker genes or a labelled reference."""

import importlib
from typing import TYPE_CHECKING, Any

from sclabel._version import __version__ as __version__

if TYPE_CHECKING:
    from sclabel import datasets, get, methods, pl, pp, tl
    from sclabel._markers.markers import Markers
    from sclabel._markers.read import read_markers
    from sclabel._model.io import load_model
    from sclabel._model.model import Model
    from sclabel._report.write import write_report

__all__ = [
    "Markers",
    "Model",
    "datasets",
    "get",
    "load_model",
    "methods",
    "pl",
    "pp",
    "read_markers",
    "tl",
    "write_report",
]

_HOMES = {
    "Markers": "_markers.markers",
    "Model": "_model.model",
    "load_model": "_model.io",
    "read_markers": "_markers.read",
    "write_report": "_report.write",
}


def __getattr__(name: str) -> Any:
    """Import each part on first use, so that importing the package and ``sclabel --help`` cost nothing."""
    if name in _HOMES:
        return getattr(importlib.import_module(f"sclabel.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"sclabel.{name}")
    raise AttributeError(f"module 'sclabel' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
