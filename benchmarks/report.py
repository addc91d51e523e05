"""Time ``sclabel run`` and the report: ``uv run --group peers python benchmarks/report.py DATA SCRATCH``.

Each runs as a whole process. Opening the large report needs Chromium on the PATH.
"""

import argparse
import gzip
import resource
import shutil
import time
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from harness import Inputs, run_python, table_row
from scale import write_file
from scipy.io import mmwrite

PEER = """
import celltypist, scanpy as sc
adata = sc.read_10x_mtx("outs")
adata.var["mt"] = adata.var_names.str.startswith("MT-")
sc.pp.calculate_qc_metrics(adata, qc_vars=["mt"], percent_top=None, inplace=True)
sc.pp.normalize_total(adata, target_sum=1e4)
sc.pp.log1p(adata)
sc.pp.highly_variable_genes(adata, n_top_genes=2000)
sc.pp.pca(adata, n_comps=30)
sc.pp.neighbors(adata, transformer="sklearn")  # At this size, faster than compiling pynndescent.
sc.tl.leiden(adata, flavor="igraph", n_iterations=2)
sc.tl.umap(adata)
result = celltypist.annotate(adata, model="./celltypist.pkl", majority_voting=True, over_clustering="leiden")
result.to_adata().write_h5ad("peer.h5ad")
"""
_DRAWN = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def timed(folder: Path, *arguments: str, **variables: str) -> tuple[float, float]:
    """Return a process's seconds on the clock and on the processors."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds = run_python(folder, *arguments, **variables)[0]
    return seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def write_cell_ranger(adata: ad.AnnData, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    with gzip.open(folder / "matrix.mtx.gz", "wb", compresslevel=1) as file:
        mmwrite(file, adata.X.T.astype(np.int32))
    features = pd.DataFrame({"id": adata.var_names, "name": adata.var_names, "kind": "Gene Expression"})
    for name, table in (("barcodes", pd.Series("cell" + adata.obs_names)), ("features", features)):
        table.to_csv(folder / f"{name}.tsv.gz", sep="\t", header=False, index=False)


def time_run(inputs: Inputs, folder: Path, *, peer: bool) -> None:
    """Give the peer a model that is trained already, as its users download one."""
    write_cell_ranger(inputs.cells(10_000, log=False), folder / "outs")
    line = ("-m", "sclabel", "run", "outs", "-o", "result")
    shutil.rmtree(folder / "numba", ignore_errors=True)
    first, later = (timed(folder, *line, NUMBA_CACHE_DIR=str(folder / "numba")) for _ in range(2))
    print("sclabel run: {:.1f} s ({:.1f} s of CPU), and {:.1f} s ({:.1f}) after installing".format(*later, *first))
    if peer:
        import celltypist

        celltypist.train(inputs.cells(2_000, seed=1), "cell_type", use_SGD=True).write(str(folder / "celltypist.pkl"))
        theirs = min(timed(folder, "-c", PEER) for _ in range(2))
        print(table_row("`run`: 10,000 cells", later[0], {"scanpy and CellTypist": theirs[0]}, 2))
        print(f"The peer took {theirs[1]:.1f} s of CPU.")


def time_report(inputs: Inputs, folder: Path, n_cells: int) -> None:
    """Report on 50 clusters, 20 samples, and a type of 20 cells."""
    from playwright.sync_api import sync_playwright

    import sclabel as sl

    if not (path := folder / f"labelled_{n_cells}.h5ad").exists():
        write_file(inputs, n_cells, counts := folder / "counts.h5ad")
        adata, rng = ad.read_h5ad(counts, backed="r"), np.random.default_rng(0)
        clusters = adata.obs.pop("cluster").astype(int).to_numpy() // 40
        adata.obs["leiden"] = pd.Categorical(clusters.astype(str))
        adata.obs["sample"] = pd.Categorical(rng.integers(20, size=n_cells).astype(str))
        adata.obsm["X_umap"] = rng.uniform(0, 25, (50, 2))[clusters] + rng.normal(size=(n_cells, 2))
        sl.tl.transfer(adata, inputs.cells(5_000, seed=99), "cell_type")
        adata.obs["transfer"] = adata.obs["transfer"].cat.add_categories("Rare")
        adata.obs.loc[adata.obs_names[:: n_cells // 20], "transfer"] = "Rare"
        adata.file.close()
        with h5py.File(counts, "r+") as file:
            for slot in ("obsm", "uns"):
                ad.io.write_elem(file, slot, dict(getattr(adata, slot)))
            ad.io.write_elem(file, "obs", adata.obs)
        counts.rename(path)
    seconds = min(timed(folder, "-m", "sclabel", "report", path.name, "-o", "large.html") for _ in range(2))
    size = (folder / "large.html").stat().st_size / 1e6
    print("sclabel report on {:,} cells: {:.1f} s ({:.1f} s of CPU), {:.1f} MB".format(n_cells, *seconds, size))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto((folder / "large.html").as_uri())
        page.wait_for_selector("#map[data-ready]")
        page.evaluate(_DRAWN)
        opened = time.perf_counter() - start
        labels = page.evaluate("Bokeh.documents[0].get_model_by_name('cells').data.label_text")
        print(f"Its map is drawn {opened:.1f} s after opening, with {labels.count('Rare')} of the 20 rare cells.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with cells/; see the benchmarks page")
    parser.add_argument("scratch", type=Path, help="a folder for the files: 6 GB for a million cells")
    parser.add_argument("--only", choices=["run", "report"])
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--cells", type=int, default=1_000_000, help="of the large report")
    arguments = parser.parse_args()
    inputs, folder = Inputs(arguments.data.resolve()), arguments.scratch.resolve()
    if arguments.only != "report":
        time_run(inputs, folder, peer=not arguments.no_peer)
    if arguments.only != "run":
        time_report(inputs, folder, arguments.cells)


if __name__ == "__main__":
    main()
