"""Users' markers as they really write them: siblings, protein names, antibodies, and one tissue of a database."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from blood_profiles import GENES, MARKERS, annotate, cells, clusters, profile

import sclabel as sl

T, B = MARKERS["T"], MARKERS["B"]


@pytest.mark.parametrize(
    ("names", "label"),
    [
        (["Naive CD4+ T cells", "Memory CD4+ T cells"], "CD4 T cell"),
        (["Naive CD4+ T cells", "Memory CD4+ T cells", "CD8 T"], "T cell"),
        (["CD4 T", "T cells"], "T cells"),
        (["CD4 T", "Monocytes"], "Unknown"),
        (["CD4 T", "mine"], "Unknown"),
    ],
)
def test_tied_sets_give_their_parent(names, label):
    adata = clusters(profile("T"), profile("B"), profile("NK"))
    labels = annotate(adata, dict.fromkeys(names, T) | {"B": B, "NK": MARKERS["NK"]})
    assert list(labels["label"]) == [label, "B", "NK"]
    if label != "Unknown":
        assert labels["confidence"].iloc[0] == pytest.approx(sl.get.scores(adata, "annotate")[names].iloc[0].sum())
        assert labels["confidence"].iloc[0] > 0.9
        evidence = sl.get.evidence(adata, "annotate").query("role == 'best' and type == @label")
        assert set(evidence["gene"]) == set(T)


def test_the_markers_own_hierarchy_gives_the_parent():
    markers = sl.Markers({"x": T, "y": T, "B": B}, parents={"x": "near", "y": "near", "near": "far"})
    assert list(annotate(clusters(profile("T"), profile("B")), markers)["label"]) == ["near", "B"]


def test_a_parent_survives_saving(tmp_path):
    adata = clusters(profile("T"), profile("B"))
    adata.obs["cluster"] = ["a", "b"]
    sl.tl.annotate(adata, {"CD4 T": T, "CD8 T": T, "B": B}, groupby="cluster")
    adata.write_h5ad(tmp_path / "saved.h5ad")
    saved = ad.read_h5ad(tmp_path / "saved.h5ad")
    assert list(sl.get.labels(saved, "annotate")["label"]) == ["T cell", "B"]
    assert list(sl.get.scores(saved, "annotate")) == ["CD4 T", "CD8 T", "B", "T cell"]


@pytest.mark.parametrize("method", ["default", "ucell"])
@pytest.mark.parametrize("name", ["CD20", "cd20", "CD-20", "MS4A1 (CD20)", "B1 antigen (CD20)"])
def test_a_protein_name_finds_its_gene(name, method):
    adata = clusters(profile("B"), profile("T"))
    sl.tl.annotate(adata, {"B": [name], "T": ["CD3"]}, method=method)
    assert list(adata.obs["annotate"]) == ["B", "T"]
    assert set(sl.get.evidence(adata, "annotate")["gene"]) == {"MS4A1", "CD3E"}


@pytest.mark.parametrize(("stored", "listed"), [("JCHAIN", "IGJ"), ("IGJ", "JCHAIN"), ("Adgre1", "F4/80")])
def test_symbols_of_another_age_or_species_find_their_gene(stored, listed):
    adata = clusters(profile(HBB=30.0).rename({"HBB": stored}), profile("T").rename({"HBB": stored}))
    assert list(annotate(adata, sl.Markers({"ours": [listed], "T": T}))["label"]) == ["ours", "T"]


def test_a_gene_under_two_names_counts_once_and_against():
    adata = clusters(*map(profile, MARKERS))
    expected = annotate(adata, sl.Markers(MARKERS, {"T": ["MS4A1"]}))
    spelt = sl.Markers(MARKERS | {"B": [*B, "CD20"], "T": [*T, "MS4A1"]}, {"T": ["CD20"]})
    pd.testing.assert_frame_equal(annotate(adata, spelt), expected)


def cite_seq(name, kind="Antibody Capture"):
    """T cells that differ only in an antibody, which sticks to all cells a little."""
    rna = cells(T=80, B=40)
    rna.obs["truth"] = np.repeat(["first", "second", "B"], 40)
    counts = np.random.default_rng(0).poisson(np.repeat([[400, 10], [10, 400], [10, 10]], 40, axis=0))
    var = pd.DataFrame({"feature_types": ["Gene Expression"] * len(GENES) + [kind] * 2}, [*GENES, name, "CD45RO"])
    return ad.AnnData(np.hstack([rna.X.toarray(), counts]).astype(np.float32), obs=rna.obs, var=var)


@pytest.mark.parametrize(
    ("feature", "marker", "groupby"),
    [("CD45RA_TotalSeqB", "CD45RA", None), ("adt_CD45RA", "CD45RA", "truth"), ("CD8A-1", "CD8A", "truth")],
)
def test_antibodies_count_where_a_marker_names_them(feature, marker, groupby):
    adata = cite_seq(feature)
    sl.tl.annotate(adata, {"first": [*T, marker], "second": [*T, "CD45RO"], "B": B}, groupby=groupby)
    assert (adata.obs["annotate"].astype(str) == adata.obs["truth"]).mean() > 0.9
    evidence = sl.get.evidence(adata, "annotate").query("group == 'first'").set_index("gene")["verdict"]
    assert evidence[f"{feature} (antibody)"] == "supporting"
    assert evidence["CD45RO (antibody)"] == "missing"


def test_the_background_of_an_antibody_names_nothing():
    adata = cite_seq("CD45RA")[80:].copy()
    sl.tl.annotate(adata, {"first": ["CD45RA"], "T": T}, groupby="truth")
    assert set(adata.obs["annotate"]) == {"Unknown"}


@pytest.mark.parametrize("kind", ["CRISPR Guide Capture", "Antibody Capture"])
def test_guides_and_centred_antibodies_are_left_out(kind):
    adata = cite_seq("CD45RA", kind)
    adata.X[:, -2:] -= 20 * (kind == "Antibody Capture")
    with pytest.warns(UserWarning, match="CD45RA"):
        sl.tl.annotate(adata, {"first": [*T, "CD45RA"], "second": [*T, "CD45RO"], "B": B}, groupby="truth")
    assert set(adata.obs["annotate"]) == {"Unknown", "B"}


def test_one_tissue_keeps_the_types_that_every_tissue_has():
    rows = [
        ("Pancreas", "Beta cells", "INS"),
        ("Pancreas", "Mast cell", "KIT"),
        ("Liver", "Hepatocytes", "ALB"),
        ("Blood", "Platelets", "PPBP"),
        ("Immune system", "Mast cells", "CPA3"),
        ("Vasculature", "Endothelial cells", "CDH5"),
    ]
    table = pd.DataFrame(rows, columns=["organ", "cell type", "gene"])
    assert list(sl.read_markers(table, tissue="pancreas")) == [
        "Beta cells",
        "Mast cell",
        "Platelets",
        "Endothelial cells",
    ]
    assert list(sl.read_markers(table[:4], tissue="pancreas")) == ["Beta cells", "Mast cell"]
