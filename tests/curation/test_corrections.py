import anndata as ad
import pandas as pd
import pytest
from given_results import add_result, cells

import sclabel as sl
from sclabel._cli import main
from sclabel._results.fingerprint import clustering_fingerprint

CORRECTED = ["CD4", "CD4", "=odd", "=odd", "B", "B"]


def labelled(groupby=None):
    adata = cells(leiden=["0", "0", "01x", "01x", "07", "07"], other=[*"001122"][::-1])
    scores = [[0, 0.9, 0.1], [0, 0.5, 0.5], [0.4, 0.3, 0.3]]
    rows = scores if groupby else [row for row in scores for _ in range(2)]
    add_result(adata, "r", ["B", "CD4", "CD8"], rows, ambiguous=[2] if groupby else [4, 5], groupby=groupby)
    return adata


def saved(adata, path):
    mark = clustering_fingerprint(adata, "leiden")
    path.write_text(f"cluster,label,note,clustering\n0,,'+fine,{mark}\n01x,'=odd,,{mark}\n07,B cells,,{mark}\n")
    return path


def test_the_fingerprint_follows_the_cells_and_not_their_order():
    adata = labelled()
    mark = clustering_fingerprint(adata, "leiden")
    assert clustering_fingerprint(adata[::-1].copy(), "leiden") == mark
    adata.obs["leiden"] = adata.obs["leiden"].to_numpy()[[2, 1, 0, 3, 4, 5]]
    assert clustering_fingerprint(adata, "leiden") != mark


@pytest.mark.parametrize("groupby", [None, "leiden"])
def test_corrected_labels_are_a_result(groupby, tmp_path):
    adata = labelled(groupby)
    sl.tl.review(adata, "r", "leiden", override=saved(adata, tmp_path / "c.csv"))
    sl.tl.review(adata, "r", "leiden", key_added="plain")
    adata.write_h5ad(tmp_path / "a.h5ad")
    adata = ad.read_h5ad(tmp_path / "a.h5ad")
    assert list(adata.obs["review"]) == CORRECTED
    assert sl.get.review(adata).loc["0", "note"] == "+fine"
    sl.tl.review(adata, "r", "leiden")
    assert list(sl.get.labels(adata, "review")["label"]) == CORRECTED[:: 2 if groupby else 1]
    sl.tl.coarsen(adata, "review", {"CD4": "T", "CD8": "T"})
    assert list(adata.obs["coarsen"]) == CORRECTED


def test_a_plain_column_and_a_released_review_become_results():
    adata = cells(leiden=[*"0011"], call=["B", "T", None, "T"], review=[*"BBBB"])
    adata.uns["review"] = {"sclabel_format": 1, "method": "review", "has_column": True}
    sl.tl.review(adata, "call", "leiden", override={0: "NK"})
    assert list(sl.get.labels(adata, "review")["label"]) == ["NK", "NK", "Unknown", "T"]


@pytest.mark.parametrize(
    "content",
    [
        b"cluster,label\n01x,=odd\n07,B\n",
        "\ufeffMy corrections;\r\n;\r\nCluster;Label\r\n0;\r\n01X;=odd\r\n7;B \r\n;\r\n".encode(),
        "Label\tleiden\n=odd\t01x\nB\t7.0\n".encode("utf-16"),
        None,
    ],
)
def test_files_as_people_save_them(content, tmp_path):
    adata, path = labelled(), tmp_path / "c.xlsx"
    if content is None:
        pd.DataFrame({"cluster": ["01x", 7], "label": ["'=odd", "B"]}).to_excel(path, index=False)
    else:
        path.write_bytes(content)
    sl.tl.review(adata, "r", "leiden", override=path)
    assert list(adata.obs["review"]) == CORRECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cluster,label,note,clustering\n0,B,,c0123456789\n", "another clustering"),
        ("cluster,label\n0,B\n0,T\n", "both 'B' and 'T'"),
        ("cluster,label\n0,CD4-positive, alpha-beta T cell\n07,B\n", "quotes"),
        ("cluster,label\n9,B\n", "not a cluster"),
        ("cluster,label\n,B\n", "without a cluster"),
        ("0,B\n07,T\n", "header"),
    ],
)
def test_a_bad_file_writes_nothing(text, message, tmp_path):
    adata = labelled()
    (tmp_path / "c.csv").write_text(text)
    with pytest.raises((ValueError, KeyError), match=message):
        sl.tl.review(adata, "r", "leiden", override=tmp_path / "c.csv")
    assert "review" not in {*adata.obs, *adata.uns}


@pytest.mark.parametrize("output", ["out.h5ad", "out.csv"])
def test_the_command_finds_the_result_and_the_clusters(output, tmp_path):
    adata = labelled()
    adata.write_h5ad(tmp_path / "in.h5ad")
    paths = [tmp_path / "in.h5ad", saved(adata, tmp_path / "c.csv"), "-o", tmp_path / output]
    assert main(["review", *map(str, paths)]) == 0
    table = pd.read_csv(paths[-1]) if output.endswith("csv") else ad.read_h5ad(paths[-1]).obs
    assert [label.lstrip("'") for label in table["review"]] == CORRECTED


def test_a_type_that_the_labels_lack_is_suggested_and_filled(pbmc):
    query = pbmc.query
    is_b = query.obs["cell_type"] == "B cell"
    query.obs["call"] = query.obs["cell_type"].astype(str).mask(is_b, "Unknown")
    sl.tl.review(query, "call", "cell_type", fill=True)
    row = sl.get.review(query).loc["B cell"]
    assert "B cell" in row["suggestion"]
    assert {"CD79A", "CD79B", "MS4A1"} & set(row["top_genes"].split(", "))
    assert list(query.obs["review"]) == list(query.obs["call"].mask(is_b, row["suggestion"]))
