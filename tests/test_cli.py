import gzip
import os
import signal
import subprocess
import sys

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
import stores
import synthetic
from scipy.io import mmwrite

import sclabel as sl
from sclabel._classifiers.registry import CLASSIFIERS
from sclabel._cli import main, parser
from sclabel._scorers.registry import SCORERS

TRUTH = list(synthetic.counts().obs["cell_type"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stores.save(synthetic.counts(), tmp_path / "query.h5ad")
    stores.save(synthetic.counts(seed=1), tmp_path / "reference.h5ad")
    sl.Markers(synthetic.MARKERS).write_gmt("markers.gmt")
    return tmp_path


def run(line):
    return main(line.split())


def write_mtx(adata, path):
    path.mkdir()
    with gzip.open(path / "matrix.mtx.gz", "wb") as file:
        mmwrite(file, adata.X.T)
    pd.Series(adata.obs_names).to_csv(path / "barcodes.tsv.gz", header=False, index=False)
    features = pd.DataFrame({"id": "ID" + adata.var_names, "name": adata.var_names, "kind": "Gene Expression"})
    features.to_csv(path / "features.tsv.gz", sep="\t", header=False, index=False)


def write_10x_h5(adata, path):
    names = adata.var_names.to_numpy(dtype="S")
    with h5py.File(path, "w") as file:
        for name in ("data", "indices", "indptr"):
            file[f"matrix/{name}"] = getattr(adata.X, name).astype(np.int32)
        file["matrix/shape"], file["matrix/barcodes"] = adata.shape[::-1], adata.obs_names.to_numpy(dtype="S")
        file["matrix/features/name"], file["matrix/features/id"] = names, np.char.add(b"ID", names)
        file["matrix/features/feature_type"] = np.repeat(b"Gene Expression", adata.n_vars)
        file["matrix/features/genome"] = np.repeat(b"GRCh38", adata.n_vars)


@pytest.mark.parametrize(
    ("name", "write"), [("in.h5ad", stores.save), ("in.zarr", stores.save), ("in", write_mtx), ("in.h5", write_10x_h5)]
)
@pytest.mark.parametrize("output", ["out.tsv", "out.h5ad"])
def test_every_input_to_every_output(folder, name, write, output):
    write(synthetic.counts(), folder / name)
    assert run(f"transfer {name} reference.h5ad --labels cell_type -o {output}") == 0
    table = ad.read_h5ad(output).obs if output.endswith("h5ad") else pd.read_csv(output, sep="\t", index_col=0)
    assert list(table["transfer_best"]) == TRUTH
    assert list(table.index) == list(synthetic.counts().obs_names)


def test_new_h5ad_keeps_all_of_the_input_which_is_unchanged(folder):
    adata = synthetic.scaled(synthetic.counts())
    adata.raw, adata.obsm["X_pca"], adata.obsp["graph"], adata.uns["note"] = (
        synthetic.counts(),
        np.ones((60, 2)),
        np.eye(60),
        "kept",
    )
    before = stores.save(adata, folder / "full.h5ad").read_bytes()
    assert run("annotate full.h5ad markers.gmt --groupby cluster -o out.h5ad") == 0
    result = ad.read_h5ad("out.h5ad")
    assert list(sl.get.labels(result, "annotate")["label"]) == synthetic.TYPES * 2
    assert (result.uns["note"], "X_pca" in result.obsm, list(result.obsp)) == ("kept", True, ["graph"])
    np.testing.assert_array_equal(result.X, adata.X)
    assert (folder / "full.h5ad").read_bytes() == before


@pytest.mark.parametrize(("separator", "decimal", "title"), [("\t", ".", ""), (";", ",", "Cluster means\n\n")])
def test_table_of_clusters(folder, separator, decimal, title):
    means = sl.pp.cluster_means(synthetic.counts(), "cluster").to_df().T.rename_axis("AVERAGE_GENE_EXPRESSION")
    (folder / "means.txt").write_text(title + means.to_csv(sep=separator, decimal=decimal))
    assert run("annotate means.txt markers.gmt --method gsva --set kernel=none --set tau=0.5 -o out.csv") == 0
    assert list(pd.read_csv("out.csv")["annotate"]) == synthetic.TYPES * 2


def test_fit_then_transfer_and_check(capsys):
    fit = "fit reference.h5ad --labels cell_type --method singler --genes 200 --citation Doe2020 -o model.bin"
    assert run(fit) == 1
    assert run(f"{fit} --include-cells") == 0
    assert sl.load_model("model.bin").citation == "Doe2020"
    assert run("transfer query.h5ad model.bin -o out.csv") == 0
    assert list(pd.read_csv("out.csv")["transfer_best"]) == TRUTH
    for prior in ("model.bin", "markers.gmt", "reference.h5ad --labels cell_type"):
        assert run(f"check query.h5ad {prior}") == 0
        assert "CD4/CD8" in capsys.readouterr().out
    assert run("check query.h5ad reference.h5ad --min-genes 999") == 1


def test_names_that_look_like_formulas_stay_text(folder):
    adata = synthetic.counts()
    adata.obs_names = "@" + adata.obs_names
    stores.save(adata, folder / "query.h5ad")
    sl.Markers({f"={name}": genes for name, genes in synthetic.MARKERS.items()}).write_gmt("markers.gmt")
    assert run("annotate query.h5ad markers.gmt --groupby cluster -o out.csv") == 0
    assert list(pd.read_csv("out.csv").loc[1, ["name", "annotate"]]) == ["'@cell0-1", "'=CD4/CD8"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("transfer query.h5ad reference.h5ad --labels celltype -o out.csv", "Did you mean 'cell_type'"),
        ("transfer query.h5ad reference.h5ad -o out.csv", "--labels must name"),
        ("transfer query.h5ad reference.h5ad --labels cell_type -o reference.h5ad", "would change the input"),
        ("annotate query.h5ad markers.gmt -o ./query.h5ad", "would change the input"),
        ("annotate query.h5ad markers.gmt -o out.xlsx", "suffix"),
        ("annotate query.h5ad markers.gmt -o nowhere/out.csv", "no folder"),
        ("annotate missing.h5ad markers.gmt -o out.csv", "no file or folder"),
        ("annotate markers.gmt query.h5ad -o out.csv", "Cannot read markers.gmt"),
        ("annotate query.h5ad markers.gmt --method gsva --set kernal=none -o out.csv", "Did you mean 'kernel'"),
    ],
)
def test_failure_is_one_line_and_no_file(folder, capsys, line, words):
    before = sorted(folder.iterdir())
    assert run(line) == 1
    [message] = capsys.readouterr().err.splitlines()
    assert words in message
    assert sorted(folder.iterdir()) == before


def full_disk():
    raise OSError(28, "No space left on device")


@pytest.mark.parametrize(("accident", "status"), [(full_disk, 1), (lambda: os.kill(os.getpid(), signal.SIGTERM), 130)])
def test_no_partial_file_after_an_accident(folder, monkeypatch, accident, status):
    def write_half(_, path, **__):
        path.write_text("half")
        accident()

    monkeypatch.setattr(pd.DataFrame, "to_csv", write_half)
    before = sorted(folder.iterdir())
    assert run("annotate query.h5ad markers.gmt -o out.csv") == status
    assert sorted(folder.iterdir()) == before


def test_demo(folder, capsys):
    assert run("demo") == 0
    assert capsys.readouterr().out.count("accuracy") == 2
    assert (folder / "sclabel-demo.png").read_bytes().startswith(b"\x89PNG")


def test_help_imports_nothing_heavy_and_names_real_methods():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "sclabel", "--help"], capture_output=True, check=True
    )
    assert b"numpy" not in result.stderr
    assert set(parser._TRANSFER_METHODS.replace(" or ", ", ").split(", ")) <= set(CLASSIFIERS)
    assert set(parser._MARKER_METHODS.replace(" or ", ", ").split(", ")) <= set(SCORERS)
