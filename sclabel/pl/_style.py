"""What all plots share: a figure that fits its labels, users' names as plain text, and the colours of methods."""

from __future__ import annotations

import contextlib
import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

RIGHT_COLOR, WRONG_COLOR, GUIDE_COLOR = "#0072b2", "#d55e00", "0.45"
# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
_METHOD_COLORS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000", "#999933")
LINE_STYLES = ("-", "--", "-.", ":")
_MARKERS = "osD^vP*X"

ROW = 1.5
"""The height of a row that has a name. Sizes are in font sizes, so that plots follow the user's rcParams."""
SIDE = 24
"""The side of a plot whose size does not depend on the data."""
_MARGIN_INCHES = 0.1
_LEGEND_ROWS = 24
_TITLE_LETTERS = 42

_TITLES = {
    "average_precision": "Average precision",
    "confidence_auroc": "AUROC of the confidence",
    "f1": "F1",
    "macro_f1": "Macro-F1",
    "pr_auc": "PR area",
    "roc_auc": "ROC area",
    "unknown": "Share unknown",
}


@contextlib.contextmanager
def canvas(ax: Axes | None, width: float, height: float) -> Iterator[Axes]:
    """Yield `ax`, or new Axes of this size whose figure afterwards grows to hold the names and the legend."""
    import matplotlib.pyplot as plt

    if ax is not None:
        if not isinstance(ax, plt.Axes):  # type: ignore[attr-defined]
            raise TypeError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
        yield ax
        return
    inches = np.array([width, height]) * plt.rcParams["font.size"] / 72
    figure, ax = plt.subplots(figsize=tuple(inches), layout="none")
    figure.subplots_adjust(0, 0, 1, 1)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(False)
    yield ax
    box = figure.get_tightbbox()
    size, corner = np.add(box.size, 2 * _MARGIN_INCHES), np.subtract(_MARGIN_INCHES, box.min)
    figure.set_size_inches(*size)
    (left, bottom), (right, top) = corner / size, (corner + inches) / size
    figure.subplots_adjust(left, bottom, right, top)


def name_axis(ax: Axes, axis: Literal["x", "y"], names: Sequence[str], *, first: float = 0) -> float:
    """Put names one apart, from `first` at the top or the left. Return their font size, which lets them all fit."""
    from matplotlib.font_manager import FontProperties

    box = ax.get_window_extent()
    pitch = (box.width if axis == "x" else box.height) * 72 / ax.figure.dpi / len(names)
    size = min(FontProperties(size="small").get_size_in_points(), 0.8 * pitch)
    text: dict[str, Any] = {"parse_math": False, "fontsize": size}
    ax.grid(False, axis=axis)
    ax.set_axisbelow(True)
    if axis == "y":
        ax.set_yticks(first + np.arange(len(names)), names, **text)
        ax.set_ylim(len(names) - 0.5, -0.5)
    else:
        upright = max(map(len, names)) * 0.7 * size > pitch
        ax.set_xticks(first + np.arange(len(names)), names, rotation=90 * upright, **text)
        ax.set_xlim(-0.5, len(names) - 0.5)
    return size


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]], **options: Any) -> None:
    """Put a legend to the right of the Axes and of any notes or colour bar beside them, where it hides nothing."""
    from matplotlib import rcParams
    from matplotlib.transforms import ScaledTranslation

    handles, names = [handle for handle, _ in entries], [name for _, name in entries]
    box = ax.get_window_extent()
    # In inches rather than in the Axes' width, which a layout engine may still change.
    beside = [part.get_tightbbox() for part in (*ax.texts, *ax.child_axes)]
    beyond = (max([box.x1, *(extent.x1 for extent in beside if extent)]) - box.x1) / ax.figure.dpi
    anchor = ax.transAxes + ScaledTranslation(beyond + _MARGIN_INCHES, 0, ax.figure.dpi_scale_trans)
    n_rows = max(_LEGEND_ROWS, int(box.height * 72 / ax.figure.dpi / (ROW * rcParams["font.size"])))
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "bbox_transform": anchor}
    place |= {"ncols": max(1, -(-len(names) // n_rows)), "alignment": "left", "title_fontsize": "small"}
    # Matplotlib leaves out a name that starts with an underscore, so the names go in afterwards.
    drawn = ax.legend(handles, ["."] * len(names), frameon=False, fontsize="small", borderaxespad=0, **place | options)
    for text, name in zip(drawn.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)


def caption(ax: Axes, *, x: str = "", y: str = "", title: str = "") -> None:
    """Name the axes and the plot."""
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    if title:
        ax.set_title(textwrap.fill(title, _TITLE_LETTERS), parse_math=False, fontsize="medium")


def title_of(metric: str) -> str:
    """Return a column's name as an axis shows it."""
    base = metric.removesuffix("_best")
    return _TITLES.get(base, base.replace("_", " ").capitalize()) + " of the best type" * (base != metric)


def method_color(at: int) -> str:
    """Return the colour of the method or result at this position."""
    return _METHOD_COLORS[at % len(_METHOD_COLORS)]


def method_line(at: int) -> dict[str, Any]:
    """Return its colour, and a kind of line that tells it apart once the colours repeat."""
    return {"color": method_color(at), "linestyle": LINE_STYLES[at // len(_METHOD_COLORS) % len(LINE_STYLES)]}


def method_marker(at: int) -> dict[str, Any]:
    """Return its colour and the shape of its points."""
    return {"color": method_color(at), "marker": _MARKERS[(at + at // len(_METHOD_COLORS)) % len(_MARKERS)]}


def dodged(n: int) -> list[float]:
    """Return the offsets that put `n` things side by side in one row or column."""
    return [(at - (n - 1) / 2) * 0.8 / n for at in range(n)]
