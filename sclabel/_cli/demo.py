"""The bundled example, labelled both ways."""

from pathlib import Path

from anndata import AnnData
from matplotlib.figure import Figure

import sclabel as sl
from sclabel._cli.writing import check_output
from sclabel._report.write import holds_report
from sclabel._results.colors import type_colors
from sclabel._results.keys import UNKNOWN
from sclabel._util.files import replacing

_TITLE = "sclabel-demo"
_PANELS = {"cell_type": "The study's labels", "transfer": "From a reference", "annotate": "From marker genes"}


def run_demo(output: Path, *, force: bool) -> None:
    """Print how right each way was, and save the figure and the report."""
    check_output(output, [], _is_own, force=force)
    report = output.with_suffix(".html")
    if report == output:
        raise ValueError(f"The output {output} is the figure, such as demo.png. The report goes beside it.")
    check_output(report, [], holds_report, force=force)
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
    metadata = {"Title": _TITLE} if output.suffix.lower() in (".png", ".pdf", ".svg") else None
    with replacing(output) as draft:
        _figure(query, [*markers, UNKNOWN]).savefig(draft, dpi=130, metadata=metadata)
    sl.write_report(query, report, "transfer", "louvain", title="Blood cells")
    print(f"Saved {output}, and a report to open in a browser: {report}")


def _is_own(path: Path) -> bool:
    with path.open("rb") as file:
        return path.stem == _TITLE or _TITLE.encode() in file.read(2**22)


def _figure(query: AnnData, names: list[str]) -> Figure:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for ax, (column, title) in zip(figure.subplots(1, len(_PANELS)), _PANELS.items(), strict=True):
        for name, color in zip(names, type_colors(query, names), strict=True):
            points = query.obsm["X_umap"][(query.obs[column] == name).to_numpy()]
            ax.scatter(*points.T, s=12, color=color, linewidths=0, label=name)
        ax.set(title=title, xticks=[], yticks=[])
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False, markerscale=2)
    return figure
