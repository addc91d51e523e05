"""Time and peak memory on files of growing size: ``uv run python benchmarks/scale.py DATA SCRATCH``.

Each measurement runs in a process of its own, on a backed h5ad, after a small run that loads the compiled kernels.
"""

import argparse
import logging
import multiprocessing
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
from harness import Inputs, is_chosen, peak_memory

import sclabel as sl
from sclabel._util.limits import MAX_TYPES

_PART = 50_000
_N_TYPES, _N_CLUSTERS = 150, 2_000


def _read(adata: ad.AnnData, _: Inputs) -> Callable[[], object]:
    return lambda: sum(adata.X[start : start + 10_000].nnz for start in range(0, adata.n_obs, 10_000))


def _transfer(method: str) -> Callable[[ad.AnnData, Inputs], Callable[[], object]]:
    def build(adata: ad.AnnData, inputs: Inputs) -> Callable[[], object]:
        model = sl.tl.fit(inputs.cells(5_000, seed=99), "cell_type", method=method)
        return lambda: sl.tl.transfer(adata, model)

    return build


def _project(adata: ad.AnnData, inputs: Inputs) -> Callable[[], object]:
    reference = inputs.cells(5_000, seed=99)
    reference.obsm["X_umap"] = reference.X @ np.random.default_rng(0).normal(size=(reference.n_vars, 2))
    model = sl.tl.fit(reference, "cell_type", basis="X_umap")
    return lambda: sl.tl.project(adata, model)


def _score(function: str, n_sets: int, **options: str) -> Callable[[ad.AnnData, Inputs], Callable[[], object]]:
    def build(adata: ad.AnnData, inputs: Inputs) -> Callable[[], object]:
        sets = inputs.sets(adata.var_names, n_sets)
        return lambda: getattr(sl.tl, function)(adata, sets, **options)

    return build


JOBS: dict[str, Callable[[ad.AnnData, Inputs], Callable[[], object]]] = {
    "just reading `X` in blocks": _read,
    "`hvg_pearson`": lambda adata, _: lambda: sl.pp.hvg_pearson(adata),
    "`cluster_means`": lambda adata, _: lambda: sl.pp.cluster_means(adata, "cell_type"),
    "`derive_markers`": lambda adata, _: lambda: sl.tl.derive_markers(adata, "cell_type"),
    f"`fit`, default, {_N_TYPES} types": lambda adata, _: lambda: sl.tl.fit(adata, "fine_type"),
    f"`annotate`, {_N_CLUSTERS:,} clusters, 500 sets": _score("annotate", 500, groupby="cluster"),
    **{
        f"`{name}` per cell, 50 sets": _score(name, 50)
        for name in ("annotate", "aucell", "ucell", "ssgsea", "ora", "gsva")
    },
    **{
        f"`transfer`, {method} model": _transfer(method)
        for method in ("default", "logistic", "singler", "seurat", "cellid", "singlecellnet", "itclust", "signacx")
    },
    "`project`, default model": _project,
}


def write_file(inputs: Inputs, n_cells: int, path: Path) -> None:
    """Write counts in parts, so that the file may be larger than memory."""
    with h5py.File(path.with_suffix(".part"), "w") as file:
        tables = []
        for seed, start in enumerate(range(0, n_cells, _PART)):
            part = inputs.cells(min(_PART, n_cells - start), log=False, seed=seed, n_clusters=_N_CLUSTERS)
            tables.append(ad.AnnData(obs=part.obs.astype(str).rename(lambda name, start=start: f"{start}-{name}")))
            if start:
                ad.io.sparse_dataset(file["X"]).append(part.X)
            else:
                ad.io.write_elem(file, "X", part.X, dataset_kwargs={"indptr_dtype": np.int64})
        obs = ad.concat(tables).obs
        obs["fine_type"] = obs["cluster"].astype(int) * _N_TYPES // _N_CLUSTERS
        ad.io.write_elem(file, "obs", obs.astype(str).astype("category"))
        ad.io.write_elem(file, "var", part.var)
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
    path.with_suffix(".part").rename(path)


def measure(title: str, inputs: Inputs, path: Path) -> str:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    adata = ad.read_h5ad(path, backed="r")
    JOBS[title](adata[:300].to_memory(), inputs)()
    return _timed(JOBS[title](adata, inputs))


def measure_limit(inputs: Inputs) -> str:
    """Fit the default to as many types as it takes."""
    reference = inputs.simulated(10 * MAX_TYPES, 60_000, MAX_TYPES, depth=3000)
    return _timed(lambda: sl.tl.fit(reference, "cell_type"))


def _timed(call: Callable[[], object]) -> str:
    start = time.perf_counter()
    call()
    return f"{time.perf_counter() - start:.3g} s, {peak_memory(Path('/proc/self/status').read_text()):.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with cells/; see the benchmarks page")
    parser.add_argument("scratch", type=Path, help="a folder for the files: 6 GB for a million cells")
    parser.add_argument("--cells", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--only", nargs="+", default=[""], help="run the jobs whose titles contain one of these")
    parser.add_argument("--limit", action="store_true", help="instead, fit the most types that are allowed")
    arguments = parser.parse_args()

    inputs = Inputs(arguments.data)
    if arguments.limit:
        print(measure_limit(inputs))
        return
    paths = [arguments.scratch / f"cells_{n_cells}.h5ad" for n_cells in arguments.cells]
    for n_cells, path in zip(arguments.cells, paths, strict=True):
        if not path.exists():
            write_file(inputs, n_cells, path)
    print("| Job |", " | ".join(f"{n_cells:,} cells" for n_cells in arguments.cells), "|")
    print("|---" * (len(paths) + 1) + "|")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for title in JOBS:
            if is_chosen(title, arguments.only, []):
                cells = [pool.submit(measure, title, inputs, path).result() for path in paths]
                print(f"| {title} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
