"""One colour for each type, shared with scanpy's plots through ``uns``."""

import colorsys
import itertools
from collections.abc import Iterable, Iterator

import pandas as pd
from anndata import AnnData

from sclabel._results.keys import UNKNOWN

UNKNOWN_COLOR = "#b3b3b3"

# Matplotlib's tab20, strong colours first, without its greys.
_FIRST_COLORS = (
    "#1f77b4 #ff7f0e #2ca02c #d62728 #9467bd #8c564b #e377c2 #bcbd22 #17becf "
    "#aec7e8 #ffbb78 #98df8a #ff9896 #c5b0d5 #c49c94 #f7b6d2 #dbdb8d #9edae5"
)
_GOLDEN = 0.618033988749895


def type_colors(adata: AnnData, names: Iterable[str], *, prefer: str | None = None) -> list[str]:
    """Return each name's colour: grey for Unknown, the one that a column of `adata` already gives it, or a new one.

    Where columns disagree, the one named by `prefer` decides, and otherwise the first.
    """
    names = list(names)
    known = _stored_colors(adata, prefer)
    colors = {UNKNOWN: UNKNOWN_COLOR}
    taken = {UNKNOWN_COLOR}
    for name in names:
        if name in known and name not in colors and known[name] not in taken:
            colors[name] = known[name]
            taken.add(known[name])
    fresh = (color for color in _palette() if color not in taken)
    return [colors.get(name) or next(fresh) for name in names]


def _stored_colors(adata: AnnData, prefer: str | None) -> dict[str, str]:
    known: dict[str, str] = {}
    if isinstance(adata.obs, pd.DataFrame):
        for name, column in sorted(adata.obs.items(), key=lambda item: item[0] != prefer):
            if isinstance(column.dtype, pd.CategoricalDtype) and f"{name}_colors" in adata.uns:
                stored = zip(column.cat.categories, adata.uns[f"{name}_colors"], strict=False)
                known = {str(category): color for category, color in stored if isinstance(color, str)} | known
    return known


def _palette() -> Iterator[str]:
    yield from _FIRST_COLORS.split()
    for step in itertools.count():
        rgb = colorsys.hsv_to_rgb(step * _GOLDEN % 1, (0.85, 0.55)[step % 2], (0.55, 0.95, 0.75)[step % 3])
        yield "#" + "".join(f"{round(255 * channel):02x}" for channel in rgb)
