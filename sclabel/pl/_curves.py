"""One curve for each result in the unit square, with its summary figure in the legend."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sclabel.pl._evaluation import Evaluation
from sclabel.pl._style import GUIDE_COLOR, SIDE, canvas, caption, legend, method_line, title_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_curves(
    evaluation: Evaluation, which: str, x: str, y: str, summary: str, ax: Axes | None, *, diagonal: bool
) -> Axes:
    """Draw column `y` against `x` of the table `which`. Points that stand for cells grow with their number."""
    curves, figures = evaluation.rows(which), evaluation.read("metrics")[summary]
    with canvas(ax, SIDE, SIDE) as ax:
        entries = []
        for name, curve in curves.items():
            style = method_line(evaluation.results.index(name))
            [line] = ax.plot(curve[x], curve[y], label=name, **style)
            entries.append((line, f"{name} ({figures[name]:.3f})"))
            if "n_cells" in curve:
                line.set(linewidth=1, alpha=0.6)
                areas = 6 + 120 * curve["n_cells"] / curve["n_cells"].sum()
                ax.scatter(curve[x], curve[y], areas, color=style["color"], linewidth=0, clip_on=False)
        if diagonal:
            ax.plot([0, 1], [0, 1], color=GUIDE_COLOR, linestyle=":", linewidth=1, zorder=1)
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))  # Room for a line that runs along an edge.
        caption(ax, x=title_of(x), y=title_of(y))
        legend(ax, entries, title=title_of(summary))
    return ax
