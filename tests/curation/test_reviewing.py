import numpy as np
import pandas as pd
import pytest
from given_results import add_result, cells

import sclabel as sl

TREE = {"CD4": "T", "CD8": "T"}


def unsure(types=("B", "CD4", "CD8")):
    adata = cells(truth=["T"] * 5)
    shares = [[0.0, 0.95, 0.05], [0.05, 0.5, 0.45], [0.4, 0.3, 0.3], [0.6, 0.2, 0.2], [0.0, 0.5, 0.5]]
    add_result(adata, "r", list(types), shares, ambiguous=[2], novel=[4])
    return adata


def test_coarsen_climbs_only_as_far_as_needed():
    adata = unsure()
    sl.tl.coarsen(adata, "r", TREE)
    assert adata.obs["coarsen"].tolist() == ["CD4", "T", "Unknown", "B", "Unknown"]
    assert adata.obs["coarsen_status"].tolist() == ["assigned", "assigned", "ambiguous", "assigned", "novel"]
    np.testing.assert_allclose(adata.obs["coarsen_confidence"], [0.95, 0.95, 0.4, 0.6, 0.5])
    sl.tl.coarsen(adata, "r", TREE, min_confidence=0.99)
    assert adata.obs["coarsen"].tolist() == ["T", *["Unknown"] * 4]
    sl.tl.coarsen(adata, "r", TREE | {"T": "Lymphocyte", "B": "Lymphocyte", "Lymphocyte": "Leukocyte"})
    assert adata.obs["coarsen"].tolist() == ["CD4", "T", "Lymphocyte", "Lymphocyte", "Unknown"]


def test_coarsen_follows_the_close_rival_where_scores_are_no_probabilities():
    adata = cells(cluster=[*"0011"])
    scores = [[-0.2, 0.61, 0.6], [0.6, 0.61, -0.2]]
    add_result(adata, "r", ["B", "CD4", "CD8"], scores, confidence=[0.5, 0.5], ambiguous=[0, 1], groupby="cluster")
    sl.tl.coarsen(adata, "r", TREE)
    assert sl.get.labels(adata, "coarsen")["label"].to_dict() == {"0": "T", "1": "Unknown"}


@pytest.mark.parametrize("form", ["series", "table", "levels", "csv", "tsv"])
def test_every_form_of_hierarchy_gives_the_same(form, tmp_path):
    table = pd.DataFrame({"Parent": ["T", "T", None], "Child": ["CD4", "CD8", "B"]})
    table.to_csv(tmp_path / "csv", index=False)
    table.to_csv(tmp_path / "tsv", index=False, sep="\t")
    levels = pd.DataFrame({"fine": ["CD4", "CD8", "CD8", "B"], "broad": ["T", "T", "T", "B"]})
    adata = unsure()
    sl.tl.coarsen(adata, "r", {"series": pd.Series(TREE), "table": table, "levels": levels}.get(form, tmp_path / form))
    assert adata.obs["coarsen"].tolist() == ["CD4", "T", "Unknown", "B", "Unknown"]


def test_the_cell_ontology_knows_names_synonyms_and_identifiers():
    adata = unsure(["b cell", "CD4-positive, alpha-beta T lymphocyte", "CL:0000625"])
    sl.tl.coarsen(adata, "r", "cell_ontology")
    assert adata.obs["coarsen"].tolist()[1:3] == ["mature alpha-beta T cell", "lymphocyte"]
    with pytest.warns(UserWarning, match="no term named 'Mine'"):
        sl.tl.coarsen(unsure(["Mine", "CL:0000624", "CL:0000625"]), "r", "cell_ontology")


@pytest.mark.parametrize(
    ("hierarchy", "error", "message"),
    [
        ({"CD4": "T", "T": "CD4"}, ValueError, "circle"),
        ({"T": ["CD4", "CD8"]}, TypeError, "each child to its parent"),
        ({"X": "Y"}, ValueError, "none of the types"),
        ("no-such-file.csv", FileNotFoundError, "neither a file"),
    ],
)
def test_a_bad_hierarchy_is_refused(hierarchy, error, message):
    adata = unsure()
    with pytest.raises(error, match=message):
        sl.tl.coarsen(adata, "r", hierarchy)
    assert "coarsen" not in {*adata.obs, *adata.uns}


def test_consensus_needs_a_majority_of_all_results():
    adata = cells(one=[*"AAAA", None], two=[*"xxy", None, None])
    shares = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0]]
    add_result(adata, "three", [*"ABC"], shares, confidence=[0.9] * 5, novel=[3, 4])
    options = {"keys": ["one", "two", "three"], "rename": {"x": "A", "y": "B"}}
    sl.tl.consensus(adata, **options)
    assert adata.obs["consensus"].tolist() == ["A", "A", *["Unknown"] * 3]
    assert adata.obs["consensus_best"].tolist() == [*"AAAAB"]
    np.testing.assert_allclose(adata.obs["consensus_confidence"], np.array([3, 2, 1, 1, 0]) / 3)
    sl.tl.consensus(adata, **options, min_agreement=1)
    assert adata.obs["consensus"].tolist() == ["A", *["Unknown"] * 4]
    sl.tl.consensus(adata, **options, min_agreement=0)
    assert adata.obs["consensus"].tolist() == ["A", "A", "Unknown", "A", "Unknown"]
    with pytest.raises(ValueError, match="at least two"):
        sl.tl.consensus(adata, ["one", "one"])
    with pytest.warns(UserWarning, match="No type name of 'two'"):
        sl.tl.consensus(adata, options["keys"])


def clustered():
    members = {
        0: ["T"] * 99 + ["B"],
        1: ["Mono"] * 196 + ["pDC"] * 4,
        2: ["B"] * 12 + ["T"] * 8,
        3: ["Unknown"] * 9 + ["B"],
    }
    return cells(
        cluster=[cluster for cluster, labels in members.items() for _ in labels],
        call=[label for labels in members.values() for label in labels],
    )


def test_review_puts_doubtful_clusters_first_and_flags_a_rare_type():
    adata = clustered()
    sl.tl.review(adata, "call", "cluster")
    table = sl.get.review(adata)
    assert list(table["flags"].items()) == [("3", "unknown"), ("2", "mixed"), ("1", "rare type"), ("0", "")]
    assert table.loc["2", ["label", "agreement", "runner_up", "runner_up_share"]].tolist() == ["B", 0.6, "T", 0.4]
    assert table.loc["3", ["label", "best", "unknown"]].tolist() == ["Unknown", "B", 0.9]
    assert table.loc["1", "rare_types"] == "pDC (4)"
    assert "review" not in adata.obs


def test_override_goes_into_a_new_column_and_keeps_every_other_label():
    adata = clustered()
    before = adata.obs["call"].copy()
    sl.tl.review(adata, "call", "cluster", override={3: "Unknown"})
    sl.tl.review(adata, "call", "cluster", override={"2": "Doublet"})
    sl.tl.review(adata, "call", "cluster")
    assert adata.obs["review"].tolist() == np.where(adata.obs["cluster"] == 2, "Doublet", before).tolist()
    pd.testing.assert_series_equal(adata.obs["call"], before)


@pytest.mark.parametrize(
    ("options", "error"),
    [({"override": {9: "B"}}, KeyError), ({"override": {0: None}}, TypeError), ({"key_added": "call"}, ValueError)],
)
def test_a_bad_override_writes_nothing(options, error):
    adata = clustered()
    with pytest.raises(error, match=r"overr?"):
        sl.tl.review(adata, "call", "cluster", **{"override": {0: "B"}} | options)
    assert not adata.uns
    assert list(adata.obs) == ["cluster", "call"]


def test_markers_object_to_a_wrong_label(pbmc):
    query = pbmc.query
    query.obs["call"] = query.obs["cell_type"].astype(str).replace({"T cell": "NK cell"})
    sl.tl.review(query, "call", "cell_type", pbmc.markers)
    table = sl.get.review(query)
    assert table.index[0] == "T cell"
    assert table.iloc[0][["flags", "contradicting", "marker_label"]].tolist() == [
        "markers",
        "CD3D, CD3E, CD3G",
        "T cell",
    ]
    assert "FGFBP2" in table.loc["T cell", "missing"]
    assert "CD79A" in table.loc["B cell", "supporting"]
    assert table.loc["B cell", "flags"] == ""
