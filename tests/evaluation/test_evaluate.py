import anndata as ad
import numpy as np
import pytest
from given_results import add_result, cells
from sklearn import metrics as sk
from stores import save

import sclabel as sl

TREE = {"CD4": "T", "CD8": "T", "Treg": "CD4"}


def test_figures_equal_scikit_learn_on_real_cells(pbmc):
    query = pbmc.query
    sl.tl.transfer(query, pbmc.reference, "cell_type", method="logistic")
    sl.tl.evaluate(query, "transfer", "cell_type")
    row, scores = sl.get.metrics(query).loc["transfer"], sl.get.scores(query, "transfer")
    truth, label, best = (query.obs[name].to_numpy(str) for name in ("cell_type", "transfer", "transfer_best"))
    positive = (truth[:, None] == scores.columns.to_numpy(str)).ravel()
    expected = {
        "accuracy": sk.accuracy_score(truth, label),
        "macro_f1": sk.f1_score(truth, label, labels=np.unique(truth), average="macro"),
        "macro_f1_best": sk.f1_score(truth, best, average="macro"),
        "unknown": np.mean(label == "Unknown"),
        "confidence_auroc": sk.roc_auc_score(truth == best, query.obs["transfer_confidence"]),
        "roc_auc": sk.roc_auc_score(positive, scores.to_numpy(float).ravel()),
        "average_precision": sk.average_precision_score(positive, scores.to_numpy(float).ravel()),
        "top1_accuracy": np.mean(truth == best),
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected, abs=1e-12)
    per_type = sl.get.metrics(query, which="per_type")
    theirs = sk.precision_recall_fscore_support(truth, label, labels=per_type["type"], average=None, zero_division=0)
    np.testing.assert_allclose(per_type[["precision", "recall", "f1", "n_cells"]].T, theirs, atol=1e-12)


def test_abstaining_earns_nothing_and_cells_without_truth_are_not_judged():
    adata = cells(
        truth=["A", "A", "B", "B", None, "Unknown"],
        other=["A", "Unassigned", None, "B", "B", "Unknown"],
        silent=["Unknown"] * 6,
    )
    sl.tl.evaluate(adata, ["other", "silent"], "truth")
    table = sl.get.metrics(adata)
    assert table[["n_cells", "accuracy", "unknown"]].to_numpy().tolist() == [[4, 0.5, 0.5], [4, 0, 1]]
    assert table[["roc_auc", "calibration_error"]].isna().all(axis=None)


def test_clusters_are_scored_once_each_and_labelled_cell_by_cell():
    adata = cells(cluster=[*"000011", "2", None], truth=[*"AAABBB", None, "A"])
    add_result(adata, "r", ["A", "B"], [[0.9, 0.1], [0.6, 0.4], [0.0, 1.0]], groupby="cluster")
    sl.tl.evaluate(adata, "r", "truth")
    row = sl.get.metrics(adata).loc["r"]
    assert row[["n_cells", "accuracy", "n_scored", "top1_accuracy", "truth_rank", "roc_auc"]].tolist() == pytest.approx(
        [7, 3 / 7, 2, 0.5, 1.5, 0.75]
    )
    adata.obs["cluster"] = [*"11110022"]
    sl.tl.evaluate(adata, "r", "truth")
    assert np.isnan(sl.get.metrics(adata).loc["r", "roc_auc"])


def test_a_finer_call_is_right_and_a_coarser_one_earns_a_share():
    adata = cells(truth=["CD4", "CD4", "CD8", "CD8", "B"], call=["Treg", "T", "Treg", "CD8", "T"])
    sl.tl.evaluate(adata, "call", "truth", hierarchy=TREE)
    assert sl.get.metrics(adata).loc["call", "accuracy"] == pytest.approx(2.5 / 5)
    cd4 = sl.get.metrics(adata, which="per_type").set_index("type").loc["CD4"]
    assert (cd4["recall"], cd4["precision"]) == pytest.approx((1.5 / 2, 1.5 / 2.5))


@pytest.mark.parametrize("relation", [{"hierarchy": TREE}, {"rename": {"CD4": "T", "CD8": "T"}}])
def test_scores_of_finer_types_count_for_the_true_one(relation):
    adata = cells(truth=["T", "T", "B"])
    add_result(adata, "r", ["B", "CD4", "CD8"], [[0.1, 0.5, 0.4], [0.2, 0.1, 0.7], [0.8, 0.1, 0.1]])
    sl.tl.evaluate(adata, "r", "truth", **relation)
    assert sl.get.metrics(adata).loc["r", ["accuracy", "roc_auc", "top1_accuracy"]].tolist() == [1, 1, 1]


def test_novelty_is_judged_on_types_that_the_result_lacks():
    adata = cells(truth=["A", "B", "New", "New"])
    add_result(adata, "r", ["A", "B"], [[1, 0], [0, 1], [1, 0], [1, 0]], novelty=[0, 2, 1, 3], novel=[3])
    sl.tl.evaluate(adata, "r", "truth")
    assert sl.get.metrics(adata).loc["r", ["accuracy", "novelty_auroc"]].tolist() == [0.5, 0.75]


def test_names_that_never_match_are_pointed_out():
    adata = cells(truth=["B cell", "T cell"], call=["B", "T"])
    with pytest.warns(UserWarning, match="no type in common"):
        sl.tl.evaluate(adata, "call", "truth")
    assert sl.get.metrics(adata).loc["call", "accuracy"] == 0


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"keys": ["call", "cal"]}, KeyError, "Did you mean 'call'"),
        ({"keys": []}, TypeError, "keys must"),
        ({"truth": "blank"}, ValueError, "nothing to judge"),
        ({"hierarchy": {"X": "Y"}}, ValueError, "none of the types"),
        ({"rename": {"A": ["B"]}}, TypeError, "rename must"),
        ({"key_added": "a/b"}, ValueError, "cannot be saved"),
    ],
)
def test_a_failed_call_writes_nothing(arguments, error, message):
    adata = cells(truth=["A", "B"], call=["A", "A"], blank=[None, "Unknown"])
    with pytest.raises(error, match=message):
        sl.tl.evaluate(adata, **{"keys": "call", "truth": "truth"} | arguments)
    assert not adata.uns


def test_results_in_a_lazily_read_file_can_be_judged(tmp_path):
    adata = cells(cluster=[*"0011"], truth=[*"AAAB"])
    add_result(adata, "r", ["A", "B"], [[0.9, 0.1], [0.4, 0.6]], groupby="cluster")
    lazy = ad.experimental.read_lazy(save(adata, tmp_path / "lazy.zarr"))
    for each in (adata, lazy):
        sl.tl.evaluate(each, "r", "truth")
    assert sl.get.metrics(lazy).equals(sl.get.metrics(adata))
