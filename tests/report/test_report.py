import json
import re

import numpy as np
import pandas as pd
import pytest
import synthetic

import sclabel as sl
from sclabel._report import cell_map, expression
from sclabel._report.subject import find_subject
from sclabel._report.write import gather


@pytest.fixture
def adata():
    adata = synthetic.counts()
    adata.obsm["X_umap"] = np.random.default_rng(0).normal(size=(adata.n_obs, 2))
    sl.tl.annotate(adata, synthetic.MARKERS, groupby="cluster")
    return adata


def variables(adata, key=None, groupby=None, sample_key=None):
    return gather(find_subject(adata, key, groupby, sample_key), title=None, n_jobs=1)


def written(adata, tmp_path, *arguments):
    sl.write_report(adata, tmp_path / "report.html", *arguments)
    return (tmp_path / "report.html").read_text(encoding="utf-8")


def test_cards_give_each_cluster_its_label_and_genes(adata):
    cards = variables(adata)["cards"]
    assert {card.cluster: card.label for card in cards} == {str(at): synthetic.TYPES[at % 3] for at in range(6)}
    for card in cards:
        assert card.n_cells == 10
        assert card.genes.supporting
        assert set(card.genes.supporting) <= set(synthetic.MARKERS[card.label])
        assert card.runner_up in set(synthetic.TYPES) - {card.label}
        assert not card.flags


def test_a_type_that_the_reference_lacks_comes_first():
    adata, reference = synthetic.counts(), synthetic.counts(seed=1)
    sl.tl.transfer(adata, reference[reference.obs["cell_type"] != synthetic.TYPES[2]].copy(), "cell_type")
    page = variables(adata)
    assert {card.cluster for card in page["cards"][:2]} == {"2", "5"}
    assert [bool(card.flags) for card in page["cards"]] == [True] * 2 + [False] * 4
    assert "like none of the known types" in page["cards"][0].reason
    assert page["fit"].level == "warn"
    assert page["map"].n_cells == adata.n_obs


def test_the_file_holds_no_more_than_it_says(adata, tmp_path):
    adata.obs["donor"] = adata.obs["donor"].cat.rename_categories(["Ann Secret", "Bob Secret"])
    before = adata.copy()
    page = written(adata, tmp_path)
    assert "Secret" not in page
    assert adata.obs_names[7] not in page
    data = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page, re.DOTALL)[1])
    assert set(data["groups"]) == {"label", "status", "cluster"}
    assert list(variables(adata)["map"].columns) == ["x", "y", "label", "cluster", "confidence", "status"]
    assert "its position, label, cluster, confidence, status." in page
    pd.testing.assert_frame_equal(adata.obs, before.obs)
    assert (set(adata.uns), set(adata.obsm)) == (set(before.uns), set(before.obsm))

    adata.obs["sample"] = adata.obs["donor"]
    assert "Ann Secret" in written(adata, tmp_path)
    assert "Secret" not in written(adata, tmp_path, None, None, False)


def test_composition_counts_every_cell(adata):
    table = variables(adata, sample_key="donor")["composition"]
    expected = pd.crosstab(adata.obs["donor"], adata.obs["cell_type"])
    np.testing.assert_array_equal(table.loc[expected.index, expected.columns], expected)


def test_a_sampled_map_keeps_rare_types(monkeypatch):
    monkeypatch.setattr(cell_map, "_MOST_POINTS", 400)
    adata = synthetic.counts(1000)
    adata.obs["label"] = np.where(np.arange(adata.n_obs) % 1000 == 0, "rare", "common")
    adata.obsm["X_umap"] = np.random.default_rng(0).normal(size=(adata.n_obs, 2))
    drawn = cell_map.map_cells(find_subject(adata, "label", "label", None), None, None)
    assert np.bincount(drawn.columns["label"]).tolist() == [397, 3]
    assert drawn.columns["label"][-3:].all()


def test_the_genes_of_large_data_come_from_a_sample(monkeypatch):
    adata = synthetic.counts(60)
    adata.layers["counts"], adata.X = adata.X, None
    sl.tl.transfer(adata, synthetic.counts(seed=1), "cell_type", layer="counts")
    monkeypatch.setattr(expression, "_MOST_CELLS", 90)
    page = variables(adata)
    assert page["dots"].sizes.sum() == 90
    assert "a sample of 90 cells" in page["notes"][-1]
    for card in page["cards"]:
        assert card.n_cells == 30
        assert {synthetic.GENES.index(gene) // 40 for gene in card.genes.supporting} == {int(card.cluster) % 3}


def test_another_tools_labels_without_usable_expression(tmp_path):
    adata = synthetic.scaled(synthetic.counts())
    adata.obs = adata.obs[["cell_type"]].astype(str).replace(synthetic.TYPES[0], "B cell")
    with pytest.warns(UserWarning, match="no genes"):
        page = written(adata, tmp_path, "cell_type")
    assert "CL:0000236" in page
    assert "Nothing on single cells" in page


def test_corrected_labels_are_shown_as_such(adata):
    sl.tl.review(adata, "annotate", "cluster", override={"0": "Mine"})
    page = variables(adata)
    card = next(card for card in page["cards"] if card.cluster == "0")
    assert (card.label, card.reason[:30]) == ("Mine", "This name was given in review.")
    assert "from marker genes" in page["methods"]
    assert "10 cells were then changed" in page["methods"]


def test_no_cell_has_a_name(adata, tmp_path):
    adata.obs["annotate"] = "Unknown"
    assert "0% of the cells have a name" in written(adata, tmp_path)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("data.h5ad", {}, "suffix"),
        ("report.html", {"key": "anotate"}, "Did you mean 'annotate'"),
        ("report.html", {"basis": "umap"}, "Did you mean 'X_umap'"),
        ("missing/report.html", {}, "no folder"),
    ],
)
def test_refusals_write_nothing(adata, tmp_path, name, options, message):
    with pytest.raises((ValueError, KeyError, OSError), match=message):
        sl.write_report(adata, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
