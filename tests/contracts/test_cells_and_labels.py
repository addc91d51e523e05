"""Odd cells, clusters and labels."""

import numpy as np
import pandas as pd
import pytest
import synthetic

from sclabel._scorers.registry import SCORERS

pytestmark = pytest.mark.filterwarnings("ignore:.*anchor")


def share_right(query, truth=None):
    truth = query.obs["cell_type"] if truth is None else truth
    return np.mean(query.obs["result_best"].to_numpy(dtype=str) == np.asarray(truth, dtype=str))


def test_empty_and_nearly_empty_cells_keep_their_row(method, query):
    matrix = query.X.toarray()
    matrix[:2] = 0
    matrix[1, [3, 200]] = 1
    query = synthetic.with_matrix(query, matrix)
    result = method.run(query)
    assert list(result["result"][:2]) == ["Unknown"] * 2
    assert list(result["result_status"] == "too_few_genes") == [True] * 2 + [False] * 58
    assert method.groupby or pd.isna(result["result_best"].iloc[0])
    assert result["result_confidence"].between(0, 1).all()
    assert share_right(query[2:]) > 0.9


def test_one_cell_or_cluster(method, query):
    one = query[query.obs["cluster"] == "1"].copy() if method.groupby else query[[1]].copy()
    if not method.has_reference and SCORERS[method.name].relative:
        with pytest.raises(ValueError, match="there is only one"):
            method.run(one)
    else:
        assert set(method.run(one)["result_best"]) == {"CD4/CD8"}


def test_cells_without_a_cluster(method, query):
    query.obs.loc[query.obs_names[:2], "cluster"] = np.nan
    query.obs["cluster"] = query.obs["cluster"].cat.add_categories("unused")
    result = method.run(query, groupby="cluster")
    assert list(result["result"][:2]) == ["Unknown"] * 2
    assert result["result_best"][:2].isna().all()
    assert share_right(query[2:]) > 0.9


def test_missing_unknown_and_unused_labels_are_no_types(transfer, query, reference):
    labels = reference.obs["cell_type"].cat.add_categories(["Unknown", "unused"])
    labels.iloc[:3], labels.iloc[3:6] = np.nan, "Unknown"
    reference.obs["cell_type"] = labels
    with pytest.warns(UserWarning, match="Left out 6 of 60 cells"):
        transfer.run(query, reference)
    assert list(query.uns["result"]["types"]) == synthetic.TYPES
    assert share_right(query) > 0.9


def test_numbers_as_labels(transfer, query, reference):
    reference.obs["cell_type"] = reference.obs["cell_type"].cat.codes.astype(float)
    transfer.run(query, reference)
    assert share_right(query, query.obs["cell_type"].cat.codes) > 0.9


def test_type_of_one_cell_is_named(transfer, query, reference):
    keep = (reference.obs["cell_type"] != "CD4/CD8") | (np.arange(reference.n_obs) == 1)
    with pytest.warns(UserWarning, match="fewer than 3 cells of 'CD4/CD8'"):
        transfer.run(query, reference[keep].copy())
    assert share_right(query[query.obs["cell_type"] != "CD4/CD8"]) > 0.9


@pytest.mark.filterwarnings("ignore:The reference does not fit")
def test_one_type_reference(transfer, query, reference):
    result = transfer.run(query, reference[reference.obs["cell_type"] == "CD4/CD8"].copy())
    assert set(result["result_best"][query.obs["cell_type"] == "CD4/CD8"]) == {"CD4/CD8"}
    assert result["result_confidence"].between(0, 1).all()


def test_several_references_on_different_scales(transfer, query, reference):
    other = synthetic.normalised(synthetic.counts(seed=2), 1e6, 2)[:, 5:]
    first = reference[reference.obs["cell_type"] != "CD4/CD8"].copy()
    transfer.run(query, [first, other])
    assert share_right(query) > 0.9


def test_batches(transfer, query):
    transfer.run(query, batch_key="donor")
    assert share_right(query) > 0.9


def test_set_called_unknown_stays_apart(annotation, query):
    markers = {"Unknown" if name == "CD4/CD8" else name: genes for name, genes in synthetic.MARKERS.items()}
    result = annotation.run(query, markers=markers)
    assert "Unknown (marker set)" in set(result["result_best"])
    assert ((result["result"] == "Unknown") == (result["result_status"] != "assigned")).all()
