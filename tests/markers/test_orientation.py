"""Tables in which genes, types and ticks could be taken for one another."""

import pandas as pd
import pytest
import synthetic

import sclabel as sl
from sclabel._inputs.genes import match_genes
from sclabel._markers.orthologs import ortholog_pairs


def read(tmp_path, text):
    (tmp_path / "markers.csv").write_text(text)
    return sl.read_markers(tmp_path / "markers.csv")


def test_matrix_with_more_types_than_genes_in_its_rows(tmp_path):
    markers = read(tmp_path, ",CD4,CD19\nHelper T,1,-1\nB cell,0,1\nPlasmablast,-1,1\n")
    assert dict(markers) == {"Helper T": ["CD4"], "B cell": ["CD19"], "Plasmablast": ["CD19"]}


def test_matrix_whose_types_look_like_genes_needs_a_heading(tmp_path):
    text = ",Gad1,Pvalb,Sst\nPvalb,1,1,0\nSst,1,0,1\n"
    with pytest.raises(ValueError, match="Cannot tell whether the genes are the rows"):
        read(tmp_path, text)
    assert dict(read(tmp_path, "cell_type" + text)) == {"Pvalb": ["Gad1", "Pvalb"], "Sst": ["Gad1", "Sst"]}
    assert read(tmp_path, "gene" + text)["Gad1"] == ["Pvalb", "Sst"]
    frame = pd.read_csv(tmp_path / "markers.csv", index_col=0)
    assert sl.read_markers(frame)["Gad1"] == ["Pvalb", "Sst"]
    assert sl.read_markers(frame.rename_axis("cell_type"))["Sst"] == ["Gad1", "Sst"]


def test_swapped_types_and_genes_are_named_as_the_cause():
    with pytest.raises(ValueError, match="Swap the two"):
        sl.tl.annotate(synthetic.counts(), {gene: ["Th17"] for gene in synthetic.GENES[:3]})


@pytest.mark.parametrize(("yes", "no"), [("TRUE", "FALSE"), ("yes", "no"), ("1", "0")])
@pytest.mark.parametrize("heading", ["expressed", "positive"])
def test_ticks_give_the_sign_and_are_no_genes(tmp_path, heading, yes, no):
    markers = read(tmp_path, f"cell_type,marker,{heading}\nT,CD3E,{yes}\nT,CD19,{no}\nB,CD19,{yes}\n")
    assert markers.weights == {"T": {"CD3E": 1, "CD19": -1}, "B": {"CD19": 1}}


def test_namesake_counts_in_an_orthologue_table_without_headings(tmp_path):
    rows = ["GENA\t1\tGena\tMGI:1\t\t", "GENB\t2\tGena\tMGI:1\tMP:1, MP:2\t", "GENB\t2\tGenb\tMGI:2\t\t"]
    (tmp_path / "HMD_HumanPhenotype.rpt").write_text("\n".join(rows))
    human, mouse = pd.DataFrame(index=["GENA", "GENB"]), pd.DataFrame(index=["Gena", "Genb"])
    assert list(match_genes(human, mouse, ortholog_pairs(tmp_path / "HMD_HumanPhenotype.rpt")).names) == [
        "Gena",
        "Genb",
    ]
