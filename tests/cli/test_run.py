from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import stores
import synthetic
from scipy import sparse
from scipy.io import mmwrite

import sclabel as sl
from sclabel._cli import main, writing

FILES = ["cells.csv", "clusters.csv", "labelled.h5ad", "report.html"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stores.save(synthetic.counts(), tmp_path / "clustered.h5ad")
    sl.Markers(synthetic.MARKERS).write_gmt("markers.gmt")


def run(line):
    return main(line.split())


def listing(folder):
    return sorted(path.name for path in Path(folder).iterdir())


@pytest.mark.filterwarnings("ignore:.*looks unfiltered")
def test_raw_samples_to_the_report():
    for seed, sample in enumerate(["a", "b"]):
        raw = synthetic.with_droplets(synthetic.counts(seed=seed), 300)
        (place := Path("runs", sample, "outs", "raw_feature_bc_matrix")).mkdir(parents=True)
        mmwrite(place / "matrix.mtx", raw.X.T)
        (place / "barcodes.tsv").write_text("\n".join(raw.obs_names))
        (place / "features.tsv").write_text("\n".join(raw.var_names))
    assert run("run runs --markers markers.gmt -o new/out") == 0
    assert listing("new/out") == FILES

    adata = ad.read_h5ad("new/out/labelled.h5ad")
    is_cell = adata.obs_names.str.startswith("cell")
    assert adata.n_obs == 720
    assert list(adata.obs["annotate"][is_cell]) == synthetic.TYPES * 40
    np.testing.assert_array_equal(adata.obs["sclabel_qc"] == "empty", ~is_cell)
    np.testing.assert_array_equal(adata.obs["leiden"].notna(), is_cell)
    np.testing.assert_array_equal(np.isfinite(adata.obsm["X_umap"]).all(axis=1), is_cell)
    assert {"connectivities", "distances"} == set(adata.obsp)
    assert (adata.X[360:] != raw.X).nnz == 0
    cells, clusters = (pd.read_csv(f"new/out/{name}") for name in FILES[:2])
    assert list(cells.columns[:5]) == ["name", "sample", "sclabel_qc", "leiden", "annotate"]
    assert (len(cells), clusters["n_cells"].sum()) == (720, 120)
    assert "120 cells, 3 cell types" in Path("new/out/report.html").read_text(encoding="utf-8")


def test_what_a_file_has_is_kept():
    adata = synthetic.counts()
    adata.obsp["connectivities"] = sparse.csr_matrix(np.eye(adata.n_obs, k=3) + np.eye(adata.n_obs, k=-3))
    del adata.obs["cluster"]
    adata.obsm["X_umap"] = np.random.default_rng(0).normal(size=(adata.n_obs, 2))
    stores.save(adata, Path("own.h5ad"))
    assert run("run own.h5ad --reference clustered.h5ad --labels cell_type -o out") == 0
    result = ad.read_h5ad("out/labelled.h5ad")
    assert list(result.obs["transfer"]) == list(adata.obs["cell_type"])
    np.testing.assert_array_equal(result.obsm["X_umap"], adata.obsm["X_umap"])
    assert (result.obsp["connectivities"] != adata.obsp["connectivities"]).nnz == 0
    assert result.obs["leiden"].nunique() > 3  # Its chains were cut, whereas expression gives three clusters.


def test_poor_cells_are_flagged_and_labelled():
    adata = synthetic.renamed(synthetic.counts(), [*synthetic.GENES[:-1], "MT-CO1"])
    matrix = adata.X.toarray()
    matrix[0, -1], matrix[1, 130:] = 300, 0
    adata.X = sparse.csr_matrix(matrix)
    stores.save(adata, Path("poor.h5ad"))
    assert run("run poor.h5ad --markers markers.gmt -o out") == 0
    cells = pd.read_csv("out/cells.csv")
    assert list(cells["sclabel_qc"][:3]) == ["high_mito", "low_genes", "pass"]
    assert list(cells["annotate"]) == list(adata.obs["cell_type"])


def test_only_its_own_files_are_replaced(capsys):
    line = "run clustered.h5ad --markers markers.gmt -o out"
    assert run(line) == 0
    Path("out/corrections.csv").write_text("mine")
    assert run(line) == 0
    Path("out/clusters.csv").write_text(edited := Path("out/clusters.csv").read_text().replace("CD4", "CD3"))
    assert run(line) == 1
    assert "--force" in capsys.readouterr().err
    assert Path("out/clusters.csv").read_text() == edited
    assert listing("out") == sorted([*FILES, "corrections.csv"])

    assert run("report out/labelled.h5ad -o again.html --title Again") == 0
    assert "<h1>Again</h1>" in Path("again.html").read_text(encoding="utf-8")
    assert run("report clustered.h5ad -o none.html") == 1
    assert "no labels from sclabel" in capsys.readouterr().err


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (OSError(28, "No space left on device"), 1)])
def test_a_failure_in_the_last_file_leaves_nothing(monkeypatch, error, status):
    def fail(*_):
        raise error

    monkeypatch.setattr(writing, "write_hdf5", fail)
    assert run("run clustered.h5ad --markers markers.gmt -o new/out") == status
    assert listing(".") == ["clustered.h5ad", "markers.gmt"]
