"""The bundled example, labelled both ways."""

from pathlib import Path

from anndata import AnnData
from matplotlib.figure import Figure

import sclabel as sl
from sclabel._core.colors import type_colors
from sclabel._core.files import check_destination, replacing
from sclabel._core.keys import UNKNOWN

_PANELS = {"cell_type": "The study's labels", "transfer": "From a reference", "annotate": "From marker genes"}


def run(output: Path) -> None:
    """Print how right each way was, and save the figure."""
    check_destination(output)
    query, reference, markers = sl.datasets.pbmc()
    print(f"Labelling {query.n_obs} blood cells (Zheng et al. 2017). The first run compiles for a few seconds.")
    sl.tl.transfer(query, reference, "cell_type")
    sl.tl.annotate(query, markers, groupby="louvain")
    sl.tl.evaluate(query, ["transfer", "annotate"], "cell_type")
    metrics = sl.get.metrics(query)
    for key in ("transfer", "annotate"):
        accuracy, macro_f1 = metrics.loc[key, ["accuracy", "macro_f1"]]
        unknown = (query.obs[key] == UNKNOWN).mean()
        print(f"{_PANELS[key]:<18} accuracy {accuracy:.1%}, macro-F1 {macro_f1:.2f}, {UNKNOWN} {unknown:.1%}")
    with replacing(output) as draft:
        _figure(query, [*markers, UNKNOWN]).savefig(draft, dpi=130)
    print(f"Saved {output}")


def _figure(query: AnnData, names: list[str]) -> Figure:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for ax, (column, title) in zip(figure.subplots(1, len(_PANELS)), _PANELS.items(), strict=True):
        for name, color in zip(names, type_colors(query, names), strict=True):
            points = query.obsm["X_umap"][(query.obs[column] == name).to_numpy()]
            ax.scatter(*points.T, s=12, color=color, linewidths=0, label=name)
        ax.set(title=title, xticks=[], yticks=[])
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False, markerscale=2)
    return figure
