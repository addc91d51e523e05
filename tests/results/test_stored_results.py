"""Results after the things that users do to an AnnData: each table is right for the cells, or refused."""

from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
import synthetic
from given_results import add_result, cells

import sclabel as sl

DATA = Path(__file__).parents[1] / "data"
TYPES = ["B", "CD4", "CD8"]
SCORES = np.array([[0.9, 0.06, 0.04], [0.05, 0.5, 0.45], [0.05, 0.5, 0.45]])
T_CELLS = {"CD4": "T", "CD8": "T"}
READERS = [sl.get.labels, sl.get.scores, sl.pl.scores, lambda adata, key: sl.tl.coarsen(adata, key, T_CELLS)]


def labelled(groupby=None, types=TYPES, scores=SCORES):
    adata = cells(leiden=list("001122"), truth=["B", "B", "CD4", "CD4", "CD8", "CD8"])
    add_result(adata, "given", types, scores if groupby else scores.repeat(2, axis=0), groupby=groupby)
    return adata


def edit(adata, rows, label):
    adata.obs["given"] = adata.obs["given"].astype(object)
    adata.obs.loc[adata.obs_names[rows], "given"] = label


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("clusters", ["002211", "001111", "001123", "001212", [*"00112", None]])
def test_new_clusters_are_refused_even_where_their_calls_are_alike(read, clusters):
    adata = labelled("leiden")
    adata.obs["leiden"] = list(clusters)
    with pytest.raises(ValueError, match=r"another cluster of adata.obs\['leiden'\]"):
        read(adata, "given")


@pytest.mark.parametrize("groupby", [None, "leiden"])
def test_subset_in_another_order(groupby):
    whole = labelled(groupby)
    part = whole[[5, 4, 0]]
    rows = ["0", "2"] if groupby else ["5", "4", "0"]
    for read in (sl.get.labels, sl.get.scores):
        pd.testing.assert_frame_equal(
            *(t.astype(object) for t in (read(part, "given"), read(whole, "given").loc[rows]))
        )
    part = part.copy()
    sl.tl.coarsen(part, "given", T_CELLS)
    assert list(part.obs["coarsen"]) == ["T", "T", "B"]


def test_renamed_clusters_and_types_are_followed():
    adata = synthetic.counts()
    sl.tl.annotate(adata, synthetic.MARKERS, groupby="cluster")
    before = sl.get.scores(adata, "annotate")
    for column in ("cluster", "annotate", "annotate_best"):
        adata.obs[column] = adata.obs[column].astype("category").cat.rename_categories(lambda name: f"my {name}")
    after, evidence = sl.get.scores(adata, "annotate"), sl.get.evidence(adata, "annotate")
    pd.testing.assert_frame_equal(after, before.add_prefix("my ", axis=0).add_prefix("my ", axis=1))
    assert list(sl.get.labels(adata, "annotate")["label"]) == list(after.idxmax(axis=1))
    assert (set(evidence["group"]), set(evidence["type"])) == (set(after.index), set(after.columns))


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("uns_merge", [None, "first", "same"])
@pytest.mark.parametrize(
    ("groupby", "other"),
    [(None, {"types": TYPES[::-1]}), ("leiden", {"scores": SCORES[::-1]})],
    ids=["types", "clusters"],
)
def test_concat_of_different_results_is_refused(read, uns_merge, groupby, other):
    joined = ad.concat([labelled(groupby), labelled(groupby, **other)], uns_merge=uns_merge, index_unique="-")
    with pytest.raises((ValueError, KeyError), match="concat"):
        read(joined, "given")
    sl.tl.evaluate(joined, "given", "truth")
    assert sl.get.metrics(joined).loc["given", ["n_cells", "n_scored"]].tolist() == [12, 0]
    add_result(joined, "given", TYPES, SCORES.repeat(4, axis=0))
    assert len(sl.get.labels(joined, "given")) == 12


def test_concat_with_unlabelled_cells_is_refused():
    joined = ad.concat([labelled(), cells(leiden=["0"])], join="outer", uns_merge="first", index_unique="-")
    with pytest.raises(ValueError, match="1 of 7 cells"):
        sl.get.scores(joined, "given")


def test_concat_of_runs_with_the_same_types_keeps_scores_but_not_evidence():
    joined = ad.concat([labelled(), labelled(scores=SCORES[::-1])], uns_merge="same", index_unique="-")
    assert list(sl.get.scores(joined, "given").idxmax(axis=1)) == list(joined.obs["given"])
    with pytest.raises(ValueError, match="several runs"):
        sl.get.evidence(joined, "given")


@pytest.mark.parametrize("groupby", [None, "leiden"])
def test_edits_show_in_tables_and_survive_coarsening(groupby):
    adata = labelled(groupby)
    edit(adata, [0, 1], "Unknown")
    edit(adata, [2, 3], "Treg")
    table = sl.get.labels(adata, "given")[["label", "best", "status"]].drop_duplicates()
    expected = [["Unknown", "B", "ambiguous"], ["Treg", "CD4", "assigned"], ["CD4", "CD4", "assigned"]]
    assert table.to_numpy().tolist() == expected
    edit(adata, [4], "CD8")
    sl.tl.coarsen(adata, "given", T_CELLS)
    assert list(adata.obs["coarsen"]) == ["Unknown", "Unknown", "Treg", "Treg", "CD8", "T"]
    assert list(adata.obs["coarsen_status"] == "assigned") == [False] * 2 + [True] * 4


@pytest.mark.parametrize("read", [sl.get.review, sl.pl.review, sl.get.metrics, sl.pl.confusion])
@pytest.mark.parametrize(
    "change",
    [
        lambda adata: edit(adata, [0], "CD4"),
        lambda adata: adata.obs.update(adata.obs[["leiden", "truth"]][::-1].set_axis(adata.obs_names)),
        lambda adata: add_result(adata, "given", TYPES, SCORES.repeat(2, axis=0) / 2),
    ],
    ids=["edit", "new groups", "new run"],
)
def test_summaries_of_changed_columns_are_refused(read, change):
    adata = labelled()
    sl.tl.review(adata, "given", "leiden")
    sl.tl.evaluate(adata, "given", "truth")
    change(adata)
    with pytest.raises(ValueError, match="has changed since"):
        read(adata)


def test_review_of_a_subset_counts_its_cells():
    adata = labelled()
    sl.tl.review(adata, "given", "leiden", override={"2": "CD8"})
    part = adata[[5, 1, 0]].copy()
    sl.tl.review(part, "given", "leiden", override={"2": "CD8"}, key_added="fresh")
    for which in ("clusters", "composition"):
        pd.testing.assert_frame_equal(sl.get.review(part, which=which), sl.get.review(part, "fresh", which=which))


def test_format_1_is_checked_too():
    adata = ad.read_h5ad(DATA / "format_1" / "result.h5ad")
    edited = (adata.obs["default"] == synthetic.TYPES[0]).to_numpy()
    adata.obs.loc[edited, "default"] = synthetic.TYPES[1]
    assert list(sl.get.labels(adata, "default")["label"]) == list(adata.obs["default"])
    adata.obs["cluster"] = np.roll(adata.obs["cluster"], 1)
    with pytest.raises(ValueError, match=r"clusters in adata.obs\['cluster'\] have changed"):
        sl.get.labels(adata, "annotate")


def test_format_2_opens_whole():
    adata = ad.read_h5ad(DATA / "format_2" / "result.h5ad")
    for key in ("cells", "clusters"):
        table = sl.get.labels(adata, key)[["label", "best", "runner_up", "status"]].drop_duplicates()
        assert table.to_numpy().tolist() == [["B", "B", "CD4", "assigned"], ["Unknown", "CD4", "B", "doublet"]]
        assert list(sl.get.scores(adata, key).iloc[-1]) == [0.1, 0.5, 0.4]
    assert list(sl.get.review(adata).index) == ["b", "a"]
    assert list(sl.get.metrics(adata)["accuracy"]) == [0.5, 0.5]


def test_a_saved_result_has_no_null_which_old_anndata_cannot_read(tmp_path):
    adata = synthetic.counts()
    sl.tl.transfer(adata, synthetic.counts(seed=1), "cell_type")
    sl.tl.annotate(adata, synthetic.MARKERS, groupby="cluster")
    sl.tl.consensus(adata, ["transfer", "annotate"])
    sl.tl.review(adata, "transfer", "cluster")
    sl.tl.evaluate(adata, "transfer", "cell_type")
    adata.write_h5ad(tmp_path / "result.h5ad")
    encodings = set()
    with h5py.File(tmp_path / "result.h5ad") as file:
        file["uns"].visititems(lambda _, element: encodings.add(element.attrs.get("encoding-type")))
    assert "dataframe" in encodings
    assert "null" not in encodings
    saved = ad.read_h5ad(tmp_path / "result.h5ad")
    assert (len(sl.get.review(saved)), len(sl.get.metrics(saved))) == (6, 1)
