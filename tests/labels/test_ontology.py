import numpy as np
import pytest
from given_results import add_result, cells

import sclabel as sl
from sclabel._labels.joining import join_names
from sclabel._labels.ontology import common_parent, terms
from sclabel._labels.terms import match_terms
from sclabel._labels.words import read_table
from sclabel._markers.builtin.tables import tissue_names
from sclabel._util.messages import collect_messages


def term(name, *tissues):
    found = match_terms([name], tissues)
    return terms()[found[name]].label if found else None


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["CD14+ Mono", "Mono_CD14", "cd14.monocytes", "Classical monocytes", "cl_0000860"], "classical monocyte"),
        (["NK", "NK cells", "NK_2", "Natural killer", "NK.cell.Gzma.high", "Cycling NK"], "natural killer cell"),
        (["\N{GREEK SMALL LETTER GAMMA}\N{GREEK SMALL LETTER DELTA} T", "gdT", "gamma/delta T"], "gamma-delta T cell"),
        (["Stromal cell_Dcn high", "Stroma"], "stromal cell"),
        (["Alveolar macrophage_Ear2 high", "Alveolar macrophages 2"], "alveolar macrophage"),
        (["B cells 1", "CD27- B"], "B cell"),
        (["Fibroblast B", "Perivascular fibroblasts", "Fibro2", "Fibroblasst"], "fibroblast"),
        (["Oligodendrocyte MF", "Oligos"], "oligodendrocyte"),
        (["Cancer basal", "Tumour cells"], "malignant cell"),
        (["NK/T", "T and B cells"], "lymphocyte"),
        (["CD4+/CD25 T Reg", "Tregs"], "regulatory T cell"),
        (["non-T cell", "T/B doublets", "3", "Cluster B", "Unknown", "Cycling", "PT", "CL:9999999"], None),
        (["Endothelial stem", "Neuron/B cell", "C. plexus"], None),
    ],
)
def test_spellings(names, expected):
    assert {name: term(name) for name in names} == dict.fromkeys(names, expected)


def test_the_tissue_decides():
    assert term("alpha cell") == term("alpha", "pancreas") == "pancreatic A cell"
    assert term("alpha cell", "retina") is None
    assert (term("HSC"), term("HSC", "liver")) == ("hematopoietic stem cell", "hepatic stellate cell")
    assert (term("Basal", "lung"), term("Macrophage", "lung")) == ("respiratory basal cell", "macrophage")
    assert match_terms(["PT", "Podocytes"])["PT"] == "CL:0002306"


def test_obsolete_ids_are_followed():
    assert term("CL:0000003") == "cell"


def test_common_parent():
    assert terms()[common_parent(["CL:0000624", "CL:0000625"])].label == "mature alpha-beta T cell"
    assert common_parent(["CL:0000084", "CL:0000625"]) == "CL:0000084"
    assert common_parent(["CL:0000540", "CL:0000169"]) is None


def test_the_table_of_names_is_current():
    table = read_table("names")
    assert [terms()[key].label for key in table["ontology_id"]] == list(table["ontology_label"])
    assert {tissue for text in table["tissues"] for tissue in text.split(", ")} <= {"all", *tissue_names()}


def test_to_ontology_without_a_matrix(caplog):
    adata = cells(label=["NK", "Mine", None, "Basophils", "NK"])
    sl.tl.to_ontology(adata, "label")
    assert list(adata.obs["label_ontology_id"]) == ["CL:0000623", "unknown", "unknown", "CL:0000767", "CL:0000623"]
    assert "No term is sure for 'Mine'" in caplog.text
    sl.tl.to_ontology(adata, "label", override={"Mine": "mast cell", "NK": None})
    assert list(adata.obs["label_ontology_id"][:2]) == ["unknown", "CL:0000097"]
    with pytest.raises(ValueError, match="Did you mean 'mast cell'"):
        sl.tl.to_ontology(adata, "label", override={"Mine": "masst cell"})
    del adata.uns["label_ontology"]
    with pytest.raises(ValueError, match="did not write"):
        sl.tl.to_ontology(adata, "label")


def test_markers_stop_a_misread_abbreviation_and_suggest(pbmc):
    query = pbmc.query
    query.obs["label"] = query.obs["cell_type"].astype(str).replace({"B cell": "SMC", "NK cell": "Mine"})
    sl.tl.to_ontology(query, "label")
    table = query.uns["label_ontology"]["terms"]
    assert list(table.loc[["SMC", "Mine", "T cell"], "ontology_id"]) == ["unknown", "unknown", "CL:0000084"]
    assert "B cell" in table.loc["SMC", "suggestions"]


def test_markers_complete_half_a_name(pbmc):
    query = pbmc.query
    query.obs["label"] = query.obs["cell_type"].astype(str).replace({"B cell": "Naive", "NK cell": "GNLY+"})
    sl.tl.to_ontology(query, "label")
    found = query.uns["label_ontology"]["terms"]["term"]
    assert found["Naive"] == "naive B cell"
    assert "natural killer" in found["GNLY+"]


def test_only_names_of_one_type_are_joined():
    assert join_names([["alpha", "NK", "my type"], ["Alpha cells", "Natural killer", "My_Types"]]) == {
        "Alpha cells": "alpha",
        "Natural killer": "NK",
        "My_Types": "my type",
    }
    assert not join_names([["NK_1", "Fibroblast", "CD27+ B", "T"], ["NK_2", "CAF", "CD27- B", "CD4 T"]])
    assert not join_names([["NK", "NK cell"], ["Natural killer"]])
    assert not join_names([["记忆 T"], ["初始 T"]])


def test_consensus_joins_spellings_and_says_so(caplog):
    adata = cells(one=["alpha", "beta", "beta"], two=["Alpha cells", "Beta cells", "Alpha cells"])
    sl.tl.consensus(adata, ["one", "two"])
    assert list(adata.obs["consensus"]) == ["alpha", "beta", "Unknown"]
    assert "'Alpha cells' with 'alpha'" in caplog.text


def test_coarsen_climbs_the_tree_of_the_built_in_types(pbmc):
    query = pbmc.query
    with collect_messages(silent=True):
        sl.tl.annotate(query, groupby="louvain")
    sl.tl.review(query, "annotate", "louvain", override={"0": "Treg"})
    assert set(query.obs["review_ontology_id"][query.obs["louvain"] == "0"]) == {"CL:0000815"}
    sl.tl.coarsen(query, "review", min_confidence=0.95)
    labels = sl.get.labels(query, "coarsen")["label"]
    assert labels["0"] == "Treg"
    assert set(labels.drop("0")) <= {*query.uns["annotate"]["types"], "Unknown"}
    assert set(labels) - set(query.obs["review"])


def test_coarsen_reads_names(caplog):
    adata = cells(truth=["T"] * 2)
    add_result(adata, "r", ["CD4 T_1", "CD4 T_2", "CD8+ T cells"], np.array([[0.5, 0.45, 0.05], [0.5, 0.0, 0.5]]))
    sl.tl.coarsen(adata, "r")
    assert list(adata.obs["coarsen"]) == ["CD4-positive, alpha-beta T cell", "mature alpha-beta T cell"]
    sl.tl.coarsen(adata, "r", {"CD4 T_1": "T", "CD8 T": "T"})
    assert adata.obs["coarsen"].iloc[1] == "T"
    assert "'CD8+ T cells' with 'CD8 T'" in caplog.text
