import gzip
import os
import signal
import subprocess
import sys
from pathlib import Path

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
from sclabel._cli import main, parser, reading
from sclabel._cli.hdf5 import write_hdf5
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


def test_labelling_an_output_again_replaces_its_result_and_keeps_nullable_text():
    adata = synthetic.counts()
    adata.obs["note"] = pd.array([None, *adata.obs_names[1:]], dtype="string")
    with ad.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad("query.h5ad")
    assert run("annotate query.h5ad markers.gmt -o cells.h5ad") == 0
    assert run("annotate cells.h5ad markers.gmt --groupby cluster -o out.h5ad") == 0
    result = ad.read_h5ad("out.h5ad")
    assert (len(sl.get.labels(result, "annotate")), "annotate" in result.obsm) == (6, False)
    assert list(result.obs["note"][1:]) == list(adata.obs_names[1:])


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
        ("annotate markers.gmt query.h5ad -o out.csv", "query.h5ad"),
        ("annotate markers.gmt markers.gmt -o out.csv", "Cannot read markers.gmt"),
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
    assert "350 cells" in (folder / "sclabel-demo.html").read_text(encoding="utf-8")


def test_help_imports_nothing_heavy_and_names_real_methods():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "sclabel", "--help"], capture_output=True, check=True
    )
    assert b"numpy" not in result.stderr
    assert set(parser._TRANSFER_METHODS.replace(" or ", ", ").split(", ")) <= set(CLASSIFIERS)
    assert set(parser._MARKER_METHODS.replace(" or ", ", ").split(", ")) <= set(SCORERS)


def write_sample(adata, pattern):
    """Write three files. `pattern` has a place for the file's role, and one for its suffix."""
    matrix = Path(pattern.format("matrix", "mtx"))
    matrix.parent.mkdir(parents=True, exist_ok=True)
    with (gzip.open if matrix.suffix == ".gz" else open)(matrix, "wb") as file:
        mmwrite(file, adata.X.T)
    pd.Series(adata.obs_names).to_csv(pattern.format("barcodes", "tsv"), header=False, index=False)
    features = pd.Series(adata.var_names, "ID" + adata.var_names)
    features.to_csv(pattern.format("genes", "tsv"), sep="\t", header=False)


def best_types(line):
    assert run(f"{line} -o out.csv") == 0
    return pd.read_csv("out.csv", index_col="name").rename(columns=lambda name: name.partition("_")[2] or name)


@pytest.mark.parametrize(
    "pattern",
    [
        "geo/SAMPLE_{}.{}",
        "geo/SAMPLE.{}.{}.gz",
        "geo/{}_SAMPLE.{}.gz",
        "geo/SAMPLE/{}.{}",
        "geo/SAMPLE/outs/filtered_feature_bc_matrix/{}.{}.gz",
        "geo/outs/per_sample_outs/SAMPLE/count/sample_filtered_feature_bc_matrix/{}.{}.gz",
    ],
)
def test_every_sample_of_a_folder_has_its_own_barcodes_and_genes(pattern):
    adata = synthetic.counts()
    write_sample(adata[:30], pattern.replace("SAMPLE", "S1"))
    write_sample(adata[30:, :4:-1], pattern.replace("SAMPLE", "S1_CD45"))
    table = best_types("transfer geo reference.h5ad --labels cell_type").loc[adata.obs_names]
    assert list(table["best"]) == TRUTH
    assert list(table["sample"]) == ["S1"] * 30 + ["S1_CD45"] * 30
    alone = reading.read_data(Path(pattern.replace("SAMPLE", "S1").format("matrix", "mtx")))
    assert (list(alone.obs_names), list(alone.var_names)) == (list(adata.obs_names[:30]), list(adata.var_names))


def test_samples_with_the_same_barcodes_and_one_list_of_genes(folder):
    adata = synthetic.counts()
    for name in ("A", "B"):
        write_sample(adata, f"geo/{name}_{{}}.{{}}")
        (folder / f"geo/{name}_genes.tsv").replace("geo/GSE1_features.tsv")
    assert run("annotate geo markers.gmt -o out.h5ad") == 0
    result = ad.read_h5ad("out.h5ad")
    assert list(result.obs_names) == [f"{cell}-{name}" for name in "AB" for cell in adata.obs_names]
    assert (list(result.obs["annotate_best"]), list(result.var_names)) == (TRUTH * 2, list(adata.var_names))


def test_a_run_of_cell_ranger_is_one_filtered_sample(folder):
    adata = synthetic.counts()
    write_sample(adata, "run/outs/raw_feature_bc_matrix/{}.{}.gz")
    write_sample(adata[:20], "run/outs/filtered_feature_bc_matrix/{}.{}.gz")
    write_10x_h5(adata, "run/outs/raw_feature_bc_matrix.h5")
    with h5py.File("run/outs/molecule_info.h5", "w") as file:
        file["barcodes"] = [0]
    for path in ("run", "run/outs", "run/outs/filtered_feature_bc_matrix"):
        assert list(reading.read_data(Path(path)).obs["sample"]) == ["run"] * 20
    assert reading.read_data(Path("run/outs/raw_feature_bc_matrix")).n_obs == 60


@pytest.mark.parametrize("suffix", ["h5", "h5ad", "csv.gz"])
def test_folder_with_a_file_for_each_sample(folder, suffix):
    write = {"h5": write_10x_h5, "h5ad": stores.save, "csv.gz": lambda adata, path: adata.to_df().T.to_csv(path)}
    (folder / "geo").mkdir()
    for name, cells in (("A", slice(30)), ("B", slice(30, None))):
        write[suffix](synthetic.counts()[cells].copy(), folder / f"geo/{name}.{suffix}")
    table = best_types("annotate geo markers.gmt")
    assert (list(table["best"]), list(table["sample"])) == (TRUTH, ["A"] * 30 + ["B"] * 30)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda: Path("geo/S1_barcodes.tsv").unlink(), "no S1_barcodes.tsv"),
        (lambda: Path("geo/S1_genes.tsv").unlink(), "no S1_features.tsv"),
        (lambda: Path("geo/S1_barcodes.tsv").write_text("one\n"), "S1_barcodes.tsv has 1"),
        (
            lambda: write_sample(
                synthetic.renamed(synthetic.counts(), [f"m{g}" for g in synthetic.GENES]), "geo/M_{}.{}"
            ),
            "share only 0",
        ),
    ],
)
def test_sample_that_does_not_fit_is_named(damage, words):
    for name in ("S1", "S1_CD45"):
        write_sample(synthetic.counts(), f"geo/{name}_{{}}.{{}}")
    damage()
    with pytest.raises(ValueError, match=words):
        reading.read_data(Path("geo"))


TABLES = {
    "transposed": lambda means: means.T,
    "transposed, with numbered clusters": lambda means: means.T.reset_index(drop=True).rename_axis("leiden"),
    "ids and symbols": lambda means: means.rename_axis("symbol").reset_index().set_axis("ENSG" + means.index),
    "row numbers": lambda means: means.rename_axis("gene").reset_index(),
    "symbols last": lambda means: means.assign(symbol=means.index).set_axis("ENSG" + means.index),
    "totals": lambda means: pd.concat([means, means.sum().to_frame("Total").T]).assign(Total=lambda t: t.sum(axis=1)),
    "featureCounts": lambda means: pd.DataFrame(
        {"Chr": 1, "Start": 10, "End": 900, "Strand": "+", "Length": 891}, means.index
    ).join(means),
}


@pytest.mark.parametrize("kind", TABLES)
def test_kinds_of_table(kind):
    means = sl.pp.cluster_means(synthetic.counts(), "cluster").to_df().T
    TABLES[kind](means).to_csv("means.tsv", sep="\t")
    assert list(best_types("annotate means.tsv markers.gmt")["best"]) == synthetic.TYPES * 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("gene,a,b\nCD3E,1,2\nCD14,,3\n", "'CD14' has no finite number in column 'a'"),
        ("a,b\n0.5,2\n1,3\n", "column of genes"),
    ],
)
def test_incomplete_table(folder, text, words):
    (folder / "means.csv").write_text(text)
    with pytest.raises(ValueError, match=words):
        reading.read_data(folder / "means.csv")


def test_an_interrupt_under_hdf5_waits_until_the_file_is_closed(folder):
    opened = []

    def write(file):
        opened.append(file)
        signal.raise_signal(signal.SIGINT)
        file["values"] = np.ones(100_000)

    with pytest.raises(KeyboardInterrupt):
        write_hdf5(folder / "draft.h5", "w", write)
    assert not opened[0]


def test_hdf5_reads_back_what_it_could_not_write(folder):
    resource = pytest.importorskip("resource")
    limits, values, seen = resource.getrlimit(resource.RLIMIT_FSIZE), np.arange(100_000), []

    def write(file):
        file["values"] = values
        seen.append(file["values"][:])

    resource.setrlimit(resource.RLIMIT_FSIZE, (100_001, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write_hdf5(folder / "draft.h5", "w", write)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    np.testing.assert_array_equal(seen, [values])


def test_transposed_tables_in_a_transfer(capsys):
    synthetic.counts().to_df().to_csv("cells.csv")
    assert list(best_types("transfer cells.csv reference.h5ad --labels cell_type")["best"]) == TRUTH
    sl.pp.cluster_means(synthetic.counts(seed=1), "cell_type").to_df().to_csv("types.csv")
    assert list(best_types("transfer query.h5ad types.csv --method singler")["best"]) == TRUTH
    assert run("fit types.csv -o model") == 1
    assert "transposed" in capsys.readouterr().err


@pytest.mark.parametrize("line", ["annotate pbmc.RDS markers.gmt", "transfer query.h5ad pbmc.RDS", "fit pbmc.RDS"])
def test_an_r_object_is_told_how_to_leave_r(folder, capsys, line):
    (folder / "pbmc.RDS").write_bytes(gzip.compress(b"X\n\0\0\0\3"))
    assert run(f"{line} -o out.csv") == 1
    message = capsys.readouterr().err
    assert ("writeH5AD" in message, "write10xCounts" in message, "CSV" in message) == (True, True, False)


@pytest.mark.parametrize(
    "line",
    [
        "annotate query.h5ad markers.gmt -o out.h5ad",
        "annotate query.h5ad markers.gmt --groupby cluster -o out.csv",
        "fit reference.h5ad --labels cell_type --method logistic -o out.sclabel",
    ],
)
def test_only_an_earlier_output_is_replaced_unless_forced(folder, line):
    output, other = folder / line.split()[-1], (folder / "reference.h5ad").read_bytes()
    output.write_bytes(other)
    assert (run(line), output.read_bytes()) == (1, other)
    assert (run(f"{line} --force"), run(line)) == (0, 0)


def test_an_output_that_was_worked_on_is_kept():
    assert run("annotate query.h5ad markers.gmt -o out.h5ad") == run("annotate query.h5ad markers.gmt -o out.csv") == 0
    ad.read_h5ad("out.h5ad").write_h5ad("out.h5ad")
    pd.read_csv("out.csv").assign(note="checked").to_csv("out.csv", index=False)
    assert run("annotate query.h5ad markers.gmt -o out.h5ad") == run("annotate query.h5ad markers.gmt -o out.csv") == 1


@pytest.mark.skipif(os.name != "posix", reason="Needs links and modes.")
def test_a_link_is_followed_and_the_mode_kept(folder):
    (folder / "kept").touch()
    (folder / "kept").chmod(0o640)
    (folder / "out.csv").symlink_to("kept")
    assert run("annotate query.h5ad markers.gmt -o out.csv") == 0
    assert (folder / "out.csv").is_symlink()
    assert ((folder / "kept").stat().st_mode & 0o777, len(pd.read_csv("kept"))) == (0o640, 60)


@pytest.mark.parametrize("source", ["query.h5ad", "in"])
def test_a_full_disk_under_hdf5_is_one_line_and_keeps_the_earlier_output(folder, capsys, source):
    resource = pytest.importorskip("resource")
    write_mtx(synthetic.counts(), folder / "in")
    line = f"annotate {source} markers.gmt -o out.h5ad"
    assert run(line) == 0
    before, limits = (
        {path: path.stat().st_mtime_ns for path in folder.iterdir()},
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    size = (folder / "out.h5ad").stat().st_size
    for room in (size // 3, size - 20_000, size - 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            status = run(line)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert status == 1
        assert "Cannot write out.h5ad: File too large" in capsys.readouterr().err
    assert {path: path.stat().st_mtime_ns for path in folder.iterdir()} == before
