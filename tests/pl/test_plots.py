import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from given_results import add_result, cells
from matplotlib.colors import to_hex
from sklearn.metrics import auc

import sclabel as sl
from sclabel._curation.marker_dots import marker_dots

ODD = r"_CD4/CD8 $\low$ effector memory alpha-beta T cell with a very long name"
NEED_ONLY_ADATA = ["roc", "pr", "scores", "confusion", "per_type", "correctness", "confidence", "calibration"]
NEED_ONLY_ADATA += ["robustness", "reference_sweep", "review"]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def adata():
    query, reference, markers = sl.datasets.pbmc()
    for side in (query, reference):
        side.obs["cell_type"] = side.obs["cell_type"].cat.rename_categories({"T cell": ODD})
    markers = {ODD if name == "T cell" else name: list(genes) for name, genes in markers.items()}
    sl.tl.transfer(query, reference, "cell_type", method="logistic")
    sl.tl.annotate(query, markers, groupby="louvain")
    sl.tl.evaluate(query, ["transfer", "annotate"], "cell_type")
    sl.tl.review(query, "transfer", "louvain", override={"0": ODD})
    sl.tl.robustness(query, markers, groupby="louvain", truth="cell_type", methods="gsva", n_repeats=9)
    options = {"methods": "singler", "max_cells": [5, 20], "n_repeats": 2}
    sl.tl.reference_sweep(query, reference, "cell_type", truth="cell_type", **options)
    return query


def names(labels):
    return [label.get_text() for label in labels]


def assert_fits(ax):
    ax.figure.canvas.draw()  # The odd name is no valid formula, so this fails unless it stays text.
    content, page = ax.figure.get_tightbbox(), ax.figure.bbox_inches
    assert (content.min >= page.min).all()
    assert (content.max <= page.max).all()
    for labels in (ax.get_xticklabels(), ax.get_yticklabels()):
        boxes = [label.get_window_extent() for label in labels]
        assert not any(first.overlaps(second) for first, second in itertools.pairwise(boxes))


@pytest.mark.parametrize("name", NEED_ONLY_ADATA)
def test_a_plot_fits_its_figure_or_draws_where_it_is_told(adata, name):
    settings = dict(plt.rcParams)
    assert_fits(getattr(sl.pl, name)(adata))
    figure, ax = plt.subplots(figsize=(3, 3))
    assert getattr(sl.pl, name)(adata, ax=ax) is ax
    assert ax.has_data()
    assert (len(plt.get_fignums()), *figure.get_size_inches()) == (2, 3, 3)
    assert dict(plt.rcParams) == settings


@pytest.mark.parametrize("name", ["confusion", "per_type"])
def test_forty_long_names_fit(name):
    types = [f"{ODD} {at}" for at in range(40)]
    many = cells(truth=types)
    add_result(many, "r", types, np.eye(40))
    assert_fits(getattr(sl.pl, name)(many, "r", "truth"))
    assert list(many.uns) == ["r", "r_colors", "r_best_colors"]


@pytest.mark.parametrize("name", ["roc", "pr"])
def test_curves_enclose_the_reported_areas(adata, name):
    lines = {line.get_label(): line for line in getattr(sl.pl, name)(adata).lines}
    for key, area in sl.get.metrics(adata)[f"{name}_auc"].items():
        assert auc(*lines[key].get_data()) == pytest.approx(area, abs=1e-3)


def test_confusion_counts_cells(adata):
    ax = sl.pl.confusion(adata, "annotate", "cell_type", normalize=False)
    counts = pd.crosstab(adata.obs["cell_type"].astype(str), adata.obs["annotate"].astype(str))
    counts = counts.reindex(index=names(ax.get_yticklabels()), columns=names(ax.get_xticklabels()), fill_value=0)
    np.testing.assert_array_equal(ax.images[0].get_array(), counts)
    assert counts.sum().sum() == adata.n_obs


def test_confusion_has_no_empty_column_and_pools_stray_labels():
    truth = ["absent"] * 10 + ["B"] * 100 + ["T"] * 100
    label = ["B"] * 107 + ["x", "y", "z"] + ["T"] * 99 + ["Unknown"]
    ax = sl.pl.confusion(cells(truth=truth, label=label), "label", "truth", normalize=False)
    assert names(ax.get_yticklabels()) == ["B", "T", "absent"]
    assert names(ax.get_xticklabels()) == ["B", "T", "3 other labels", "Unknown"]
    assert ax.images[0].get_array().tolist() == [[97, 0, 3, 0], [0, 99, 0, 1], [10, 0, 0, 0]]
    assert [patch.get_xy() for patch in ax.patches] == [(-0.5, -0.5), (0.5, 0.5)]


def test_review_gives_a_doubtful_clusters_size_guess_and_reason():
    few = cells(cluster=list("aaaabbbbcccc"))
    add_result(few, "r", ["B", "T"], [[0.9, 0.1]] * 4 + [[0.4, 0.6]] * 8, novel=range(4), ambiguous=range(4, 7))
    sl.tl.review(few, "r", "cluster")
    ax = sl.pl.review(few)
    assert names(ax.get_yticklabels()) == ["a: Unknown (4)", "b: Unknown (4)", "c: T (4)"]
    assert names(ax.texts) == ["100% unknown (novel); nearest: B", "75% unknown (ambiguous); best guess: T"]


@pytest.mark.parametrize("groupby", [None, "louvain"])
def test_markers_draws_the_dots_numbers(adata, groupby):
    settings, dots = dict(plt.rcParams), marker_dots(adata, "annotate", groupby=groupby, n_genes=2)
    ax = sl.pl.markers(adata, groupby=groupby, n_genes=2, standard_scale=False, ax=groupby and plt.subplots()[1])
    if groupby is None:
        assert_fits(ax)
    assert names(ax.get_xticklabels()) == list(dots.means)
    assert names(ax.get_yticklabels()) == [f"{name} ({size})" for name, size in dots.sizes.items()]
    sizes = ax.collections[0].get_sizes()
    np.testing.assert_allclose(
        sizes / sizes.max(), (dots.detection / dots.detection.max(axis=None)).values.ravel() ** 1.5
    )
    assert (len(plt.get_fignums()), dict(plt.rcParams)) == (1, settings)


def test_composition_groups_samples_by_condition():
    few = cells(label=[ODD, "B", "B", "B", ODD, "B"], sample=list("112233"), state=list("xxyyxx"))
    ax = sl.pl.composition(few, "label", "sample", "state")
    assert_fits(ax)
    assert (names(ax.get_yticklabels()), names(ax.texts)) == (["1 (2)", "3 (2)", "2 (2)"], ["x", "y"])
    assert [bar.datavalues.tolist() for bar in ax.containers] == [[0.5, 0.5, 1], [0.5, 0.5]]


def test_scores_are_the_results_own_or_their_means(adata):
    np.testing.assert_allclose(sl.pl.scores(adata).images[0].get_array(), sl.get.scores(adata, "annotate"))
    means = sl.get.scores(adata, "transfer").groupby(adata.obs["louvain"], observed=True).mean()
    np.testing.assert_allclose(sl.pl.scores(adata, "transfer", groupby="louvain").images[0].get_array(), means)
    assert sl.pl.scores(adata, max_types=2).images[0].get_array().shape == (11, 2)
    assert names(sl.pl.scores(adata).get_legend().texts)[0] == "Label of most cells"


def test_types_have_the_colours_of_scanpys_plots(adata):
    stored = dict(zip(adata.obs["transfer"].cat.categories, adata.uns["transfer_colors"], strict=True))
    bars = sl.pl.review(adata).containers
    assert {bar.get_label(): to_hex(bar[0].get_facecolor()) for bar in bars} == stored
    assert sum(patch.get_width() for bar in bars for patch in bar) == pytest.approx(11)
    table = sl.get.metrics(adata, which="per_type").query("result == 'transfer'")
    [bar] = sl.pl.per_type(adata, "transfer", metric="recall").containers
    assert [to_hex(patch.get_facecolor()) for patch in bar] == [stored[name] for name in table["type"]]
    np.testing.assert_allclose(bar.datavalues, table["recall"])


def test_correctness_marks_the_wrong_cells_and_the_difference(adata):
    first, second = (adata.obs[key].astype(str) == adata.obs["cell_type"] for key in ("transfer", "annotate"))
    wrong = ~first & (adata.obs["transfer"] != "Unknown")
    for keys, marked in [("transfer", wrong), (["transfer", "annotate"], ~first & second)]:
        on_top = sl.pl.correctness(adata, keys).collections[-1]
        np.testing.assert_array_equal(on_top.get_offsets(), adata.obsm["X_umap"][marked])


def test_confidence_and_calibration_show_the_cells(adata):
    right = adata.obs["transfer_best"].astype(str) == adata.obs["cell_type"]
    confidence = adata.obs["transfer_confidence"]
    box = sl.pl.confidence(adata).containers[1][0]
    assert [box.get_x(), box.get_x() + box.get_width()] == pytest.approx(
        confidence[~right].quantile([0.25, 0.75]).tolist()
    )
    sure = confidence >= 0.9
    assert sl.pl.calibration(adata).lines[0].get_xydata()[-1] == pytest.approx(
        [confidence[sure].mean(), right[sure].mean()]
    )


def test_experiments_show_their_medians(adata):
    medians = sl.get.metrics(adata, "robustness").groupby("percent")["pr_auc"].median()
    np.testing.assert_allclose(sl.pl.robustness(adata, metric="pr_auc").lines[0].get_ydata(), medians)
    runs = sl.get.metrics(adata, "reference_sweep", which="per_type").query("type == @ODD")
    curve, own_size = sl.pl.reference_sweep(adata, cell_type=ODD).lines
    np.testing.assert_allclose(curve.get_xydata(), runs.groupby("max_cells")["f1"].median().reset_index())
    assert own_size.get_xdata()[0] == runs["n_reference"].max()
    [full] = sl.pl.reference_sweep(adata, cell_type=ODD, x="design").lines
    assert full.get_xdata().tolist() == runs.query("design == 'full'")["f1"].tolist()


def test_benchmark_shows_each_method_and_says_which_failed(pbmc):
    table = sl.tl.benchmark(pbmc[:2], "cell_type", methods="logistic", genes=100)
    table = table.reindex(["logistic", ODD])
    ax = sl.pl.benchmark(table)
    assert_fits(ax)
    assert ax.containers[0].datavalues.tolist() == [table["macro_f1"].iloc[0], 0]
    assert names(ax.texts)[1] == "failed"
    [points] = sl.pl.benchmark(table, metric="recall").lines
    np.testing.assert_allclose(points.get_xdata(), table.filter(like="recall").iloc[0])


@pytest.mark.parametrize(
    ("draw", "error", "message"),
    [
        (lambda adata: sl.pl.roc(adata, "louvain"), KeyError, "Run sl.tl.evaluate"),
        (lambda adata: sl.pl.roc(adata, "cell_type", "cell_type"), ValueError, "no scores"),
        (lambda adata: sl.pl.per_type(adata, metric="recal"), ValueError, "Did you mean 'recall'"),
        (lambda adata: sl.pl.correctness(adata, basis="tsne"), KeyError, "X_umap"),
        (lambda adata: sl.pl.robustness(adata, "evaluate"), KeyError, "sl.tl.robustness"),
        (sl.pl.benchmark, TypeError, "sl.tl.benchmark"),
    ],
)
def test_a_mistake_is_explained_and_leaves_no_figure(adata, draw, error, message):
    with pytest.raises(error, match=message):
        draw(adata)
    assert not plt.get_fignums()
