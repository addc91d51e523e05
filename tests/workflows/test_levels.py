"""Labels at several levels, and labelling some cells again."""

import numpy as np
import pandas as pd
import pytest
from stores import STORES, round_trip
from synthetic import MARKERS, TYPES, counts

import sclabel as sl
from sclabel._results.calls import Calls
from sclabel._results.levels import at_levels
from sclabel._results.read import StaleResultError
from sclabel._results.write import Result

B, T, NK = TYPES
LEVELS = ["transfer_cell_type", "transfer_lineage"]


@pytest.fixture
def reference():
    """The two halves of the T cells cannot be told apart."""
    adata = counts(60, seed=1)
    types = adata.obs["cell_type"].astype(str)
    adata.obs["fine"] = types.where(types != T, "T " + adata.obs["donor"].astype(str))
    adata.obs["lineage"] = np.where(types == B, "B/plasma", "T/NK")
    return adata


@pytest.fixture
def query():
    return counts(40)


def text(table):
    return table.astype(object)


@pytest.mark.parametrize("method", ["default", "logistic"])
@pytest.mark.parametrize("groupby", [None, "cluster"])
def test_levels_agree_and_unclear_cells_keep_the_finest_sure_name(query, reference, method, groupby):
    sl.tl.transfer(query, reference, "fine", method=method, groupby=groupby, key_added="plain")
    sl.tl.transfer(query, reference, "fine", method=method, groupby=groupby, hierarchy=["lineage", "cell_type"])
    obs = text(query.obs)
    assert obs["transfer"].equals(obs["plain"])
    for finer, broader in [("", "_cell_type"), ("_cell_type", "_lineage")]:
        parents = dict(zip(reference.obs[finer[1:] or "fine"], reference.obs[broader[1:]], strict=True))
        named = obs[obs[f"transfer{finer}"] != "Unknown"]
        assert list(named[f"transfer{finer}"].map(parents)) == list(named[f"transfer{broader}"])
        assert (obs[f"transfer{broader}_confidence"] >= obs[f"transfer{finer}_confidence"]).all()
    names = obs[["transfer", *LEVELS]]
    assert list(obs["transfer_finest"]) == [next((n for n in row if n != "Unknown"), "Unknown") for row in names.values]
    if method == "default":
        unclear = (obs["transfer"] == "Unknown") & (obs["cell_type"] == T)
        assert unclear.any()
        assert (obs["transfer_finest"][unclear] == T).mean() > 0.9


def test_novel_cells_and_doublets_get_no_name_at_any_level():

    yes, halves = np.ones(3, dtype=bool), np.full(3, 0.5)
    pairs = np.array([[-1, -1], [0, 1], [-1, -1]])
    calls = Calls(np.full((3, 2), 0.5), np.zeros(3, int), halves, halves, yes, np.arange(3) == 0, doublet=pairs)
    for level in at_levels(Result(calls, ["a", "b"], {}), "key", {"broad": ["ab", "ab"]}, 0.75).values():
        assert list(level.calls.abstains) == [True, True, False]


@pytest.mark.parametrize("suffix", [".h5ad", ".zarr"])
def test_levels_are_results_that_survive_saving_also_in_a_model(query, reference, tmp_path, suffix):
    sl.tl.fit(reference, "fine", hierarchy=["cell_type", "lineage"]).save(tmp_path / "model.sclabel")
    other = query.copy()
    sl.tl.transfer(other, tmp_path / "model.sclabel")
    sl.tl.transfer(query, reference, "fine", hierarchy=["cell_type", "lineage"])
    other = round_trip(other, tmp_path / f"cells{suffix}")
    for key in [*LEVELS, "transfer_finest"]:
        pd.testing.assert_frame_equal(text(sl.get.labels(other, key)), text(sl.get.labels(query, key)), atol=1e-5)
    sl.tl.coarsen(other, "transfer_cell_type", {T: "T/NK", NK: "T/NK"})
    assert (other.obs["coarsen"].astype(str) == other.obs["cell_type"]).mean() > 0.9
    sl.tl.transfer(other, reference, "fine")
    assert not [name for name in [*other.obs, *other.obsm, *other.uns] if "lineage" in name or "finest" in name]


def test_bad_levels_are_refused_before_anything_is_written(query, reference):
    reference.obs["crossed"] = np.where(reference.obs["fine"].isin([B, "T a"]), "x", "y")
    reference.obs["best"] = "all"
    for hierarchy, error, message in [
        (["donor"], ValueError, "does not group the types"),
        (["cell_type", "crossed"], ValueError, "do not nest"),
        (["linage"], KeyError, "lineage"),
        (["best"], ValueError, "Rename"),
        ({T: "T"}, TypeError, "coarsen"),
    ]:
        with pytest.raises(error, match=message):
            sl.tl.transfer(query, reference, "fine", hierarchy=hierarchy)
    with pytest.raises(ValueError, match="no level 'lineage'"):
        sl.tl.transfer(query, sl.tl.fit(reference, "fine"), hierarchy="lineage")
    assert not query.uns


def test_a_type_without_a_broader_label_keeps_its_name(query, reference):
    reference.obs["lineage"] = reference.obs["lineage"].replace("B/plasma", None)
    sl.tl.transfer(query, reference, "fine", hierarchy=["lineage", "cell_type"])
    assert set(query.obs["transfer_lineage_best"]) == {B, "T/NK"}


RUNS = {
    "transfer": lambda adata, reference, **options: sl.tl.transfer(adata, reference, "fine", **options),
    "annotate": lambda adata, _, **options: sl.tl.annotate(adata, {"x": MARKERS[T], NK: MARKERS[NK]}, **options),
}


@pytest.mark.parametrize("second", [("transfer", None), ("annotate", None), ("annotate", "cluster")], ids=str)
@pytest.mark.parametrize("first", [("transfer", None), ("transfer", "cluster"), ("annotate", "cluster")], ids=str)
def test_masked_cells_are_labelled_as_if_alone_and_the_others_keep_their_result(
    query, reference, tmp_path, first, second
):
    if first[0] == "transfer":
        sl.tl.transfer(query, reference, "cell_type", groupby=first[1], key_added="key")
    else:
        sl.tl.annotate(query, MARKERS, groupby=first[1], key_added="key")
    mask = (query.obs["cell_type"] != B).to_numpy()
    query.obs["key"] = query.obs["key"].cat.add_categories("mine")
    query.obs.loc[query.obs_names[:2], "key"] = "mine"
    before, alone = query.obs.copy(), query[mask].copy()
    RUNS[second[0]](alone, reference, groupby=second[1], key_added="key")
    RUNS[second[0]](query, reference, groupby=second[1], key_added="key", mask_obs=mask)
    query = round_trip(query, tmp_path / ("cells.zarr" if first == second else "cells.h5ad"))
    pd.testing.assert_frame_equal(text(query.obs[~mask]), text(before[~mask]))
    pd.testing.assert_frame_equal(text(query.obs[mask]), text(alone.obs), atol=1e-5)
    by_cluster = first[1] and second[1]
    assert len(sl.get.labels(query, "key")) == len(sl.get.scores(query, "key")) == (6 if by_cluster else query.n_obs)
    assert NK in set(sl.get.evidence(query, "key")["type"])
    assert (B in set(sl.get.evidence(query, "key")["type"])) == (first[0] == second[0])
    sl.tl.coarsen(query, "key", {NK: "lymphocyte", B: "lymphocyte"})
    assert list(query.obs["coarsen"][~mask]) == list(before["key"][~mask])
    sl.tl.evaluate(query, "key", "cell_type", rename={"x": T, "T a": T, "T b": T})
    assert sl.get.metrics(query).loc["key", "top1_accuracy"] > 0.9


def test_a_mask_under_a_new_key_leaves_the_other_cells_unknown_even_within_a_cluster(query):
    query.obs["mine"] = query.obs["donor"] == "a"
    sl.tl.annotate(query, MARKERS, groupby="cluster", mask_obs="mine")
    sl.tl.coarsen(query, "annotate", {T: "T/NK", NK: "T/NK"})
    assert len(sl.get.labels(query, "coarsen")) == 6
    assert list(query.obs["coarsen"]) == list(query.obs["cell_type"].astype(str).where(query.obs["mine"], "Unknown"))
    assert "too_few_genes" not in set(query.obs["annotate_status"])
    sl.tl.annotate(query, MARKERS, groupby="cluster", mask_obs=~query.obs["mine"][::-1])
    assert list(sl.get.labels(query, "annotate")["label"]) == list(query.obs["cell_type"])


def test_a_mask_keeps_the_levels_consistent(query, reference):
    sl.tl.transfer(query, reference, "fine", hierarchy=["lineage"])
    before, mask = text(query.obs), query.obs["cell_type"] == T
    sl.tl.annotate(query, {"x": MARKERS[T], "y": MARKERS[B]}, mask_obs=mask, key_added="transfer")
    pd.testing.assert_frame_equal(text(query.obs)[~mask][list(before)], before[~mask])
    assert set(sl.get.labels(query, "transfer_lineage")["label"][mask]) == {"Unknown"}
    assert set(sl.get.labels(query, "transfer_finest")["label"][mask]) == {"x"}
    sl.tl.transfer(query, reference, "fine", hierarchy=["lineage"], mask_obs=mask)
    assert set(query.obs["transfer_lineage_best"][mask]) == {"T/NK"}


@pytest.mark.parametrize("store", ["backed", "lazy-zarr"])
def test_a_mask_reads_cells_on_disk(query, reference, tmp_path, store):
    mask, adata = np.arange(query.n_obs) % 4 > 0, STORES[store](query, tmp_path)
    sl.tl.transfer(adata, reference, "cell_type", mask_obs=mask)
    assert list(adata.obs["transfer_best"].dropna()) == list(query.obs["cell_type"][mask])


def test_bad_masks_are_refused(query):
    for mask, message in [("donor", "True or False"), ([True], "120 cells"), (np.zeros(120, bool), "no cell")]:
        with pytest.raises((TypeError, ValueError), match=message):
            sl.tl.annotate(query, MARKERS, mask_obs=mask)
    sl.tl.annotate(query, MARKERS, groupby="cluster")
    query.obs["cluster"] = query.obs["donor"]
    with pytest.raises(StaleResultError):
        sl.tl.annotate(query, MARKERS, mask_obs=query.obs["donor"] == "a")


def test_the_built_in_types_take_a_mask_and_keep_their_terms():
    query, _, markers = sl.datasets.pbmc()
    mask = query.obs["louvain"] == "4"
    sl.tl.annotate(query, groupby="louvain", mask_obs=~mask)
    before = text(query.obs)
    assert set(before["annotate"][mask]) == {"Unknown"}
    sl.tl.annotate(query, markers, groupby="louvain", mask_obs=mask)
    assert set(query.obs["annotate"][mask]) == {"B cell"}
    pd.testing.assert_frame_equal(text(query.obs)[~mask], before[~mask])
    assert len(sl.get.labels(query, "annotate")) == query.obs["louvain"].nunique()
