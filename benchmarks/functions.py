"""Time the functions around labelling: ``uv run python benchmarks/functions.py DATA SCRATCH``.

Each job runs in a process of its own, which has imported anndata and read its input. Kernels are compiled beforehand.
"""

import argparse
import pickle
import shutil
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from harness import Inputs, is_chosen, time_calls
from scipy import sparse

import sclabel as sl

_N_SAMPLES, _N_CLUSTERS, _N_LABELS, _N_PARTS = 4, 30, 400, 20
_BLOOD = "cells = ad.read_h5ad('{size}.h5ad'); reference = ad.read_h5ad('reference.h5ad')"
_NAMED = _BLOOD + "; cells.obs['name'] = cells.uns['names']; cells.strings_to_categoricals()"
_WORM = "cells = ad.read_h5ad('worm_{size}.h5ad'); reference = ad.read_h5ad('worm_reference.h5ad')"
_HARMONIZE, _AUDIT = "sl.tl.harmonize([cells, reference], 'cell_type')", "sl.tl.audit(cells, 'cell_type')"
_RUN = "`sclabel run`"

JOBS = {
    "`annotate` per cluster, built-in types": (_BLOOD, "sl.tl.annotate(cells, groupby='leiden')"),
    "`annotate` per cell, built-in types": (_BLOOD, "sl.tl.annotate(cells)"),
    "`to_ontology`, 13 labels": (_BLOOD, "sl.tl.to_ontology(cells, 'cell_type')"),
    f"`to_ontology`, {_N_LABELS} labels": (_NAMED, "sl.tl.to_ontology(cells, 'name')"),
    "`project`": (_BLOOD, "sl.tl.project(cells, reference, labels='cell_type')"),
    "`harmonize`": (_BLOOD, _HARMONIZE),
    "`harmonize`, 68 types": (_WORM, _HARMONIZE),
    "`audit`": (_BLOOD, _AUDIT),
    "`audit`, 68 types": (_WORM, _AUDIT),
    "`transfer`, CellTypist model": (_BLOOD, "sl.tl.transfer(cells, 'celltypist.pkl')"),
    "`review`": (_BLOOD, "sl.tl.review(cells, 'transfer', 'leiden')"),
    "`consensus`": (_BLOOD, "sl.tl.consensus(cells, ['transfer', 'logistic', 'annotate'])"),
    "`write_report`": (_BLOOD, "sl.write_report(cells, 'report.html', 'transfer')"),
    _RUN: ("from sclabel._cli import main", "assert not main(['run', 'counts_{size}.h5ad', '-o', 'run'])"),
}
"""What is not timed, and what is."""


def write_inputs(inputs: Inputs, folder: Path, n_cells: int) -> None:
    """Write blood and worm studies, as they are and resampled, with the results that later steps start from."""
    from sklearn.cluster import KMeans
    from sklearn.decomposition import TruncatedSVD

    rng, reference = np.random.default_rng(0), inputs.study("pbmc3k")
    reference.obsm["X_umap"] = TruncatedSVD(3, random_state=0).fit_transform(reference.X)[:, 1:]
    reference.write_h5ad(folder / "reference.h5ad")
    inputs.study("worm_larva_b").write_h5ad(folder / "worm_reference.h5ad")
    (folder / "celltypist.pkl").write_bytes(pickle.dumps(celltypist_model(reference)))
    names = pd.read_table(inputs.folder / "knowledge/hra_label_crosswalks.tsv.gz")["label"].dropna().unique()
    names = rng.permutation(names.tolist())[:_N_LABELS]
    for size, n_rows in (("small", None), ("large", n_cells)):
        inputs.study("worm_larva_a", n_rows).write_h5ad(folder / f"worm_{size}.h5ad")
        cells = inputs.study("kang_stim", n_rows, log=False)
        cells.obs = cells.obs[["cell_type"]].assign(sample=rng.integers(_N_SAMPLES, size=cells.n_obs).astype(str))
        if n_rows:
            cells.X = recombined(cells, rng)
        cells.write_h5ad(folder / f"counts_{size}.h5ad")
        logs = cells.X.log1p()
        components = TruncatedSVD(10, random_state=0).fit(logs[:2000]).transform(logs)
        cells.obsm["X_umap"], cells.uns["names"] = components[:, 1:3], np.resize(names, cells.n_obs)
        cells.obs["leiden"] = KMeans(_N_CLUSTERS, random_state=0).fit_predict(components).astype(str)
        sl.tl.transfer(cells, reference, "cell_type")
        sl.tl.transfer(cells, reference, "cell_type", method="logistic", key_added="logistic")
        sl.tl.annotate(cells, sl.tl.derive_markers(reference, "cell_type"), groupby="leiden")
        cells.write_h5ad(folder / f"{size}.h5ad")


def recombined(cells: ad.AnnData, rng: np.random.Generator) -> sparse.csr_matrix:
    """Take each part of a cell's genes from another cell of its type. Copies of one cell would form a cluster."""
    types, parts = cells.obs["cell_type"].cat.codes.to_numpy(), []
    for genes in np.array_split(np.arange(cells.n_vars), _N_PARTS):
        rows = np.empty(cells.n_obs, np.int64)
        rows[np.argsort(types)] = np.lexsort((rng.random(cells.n_obs), types))
        parts.append(cells.X[:, genes[0] : genes[-1] + 1][rows])
    return sparse.hstack(parts, format="csr")


def celltypist_model(reference: ad.AnnData) -> dict[str, object]:
    """Return what CellTypist stores, on the 4,000 genes that most cells detect."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    reference, scaler = reference[:, np.argsort(-reference.X.getnnz(axis=0), kind="stable")[:4000]], StandardScaler()
    regression = LogisticRegression().fit(scaler.fit_transform(reference.X.toarray()), reference.obs["cell_type"])
    regression.features = np.array(reference.var_names.tolist())
    return {"Model": regression, "Scaler_": scaler, "description": {}}


def measure(folder: Path, title: str, size: str) -> str:
    shutil.rmtree(folder / "run", ignore_errors=True)
    setup, call = (code.format(size=size) for code in JOBS[title])
    (first, *warm), peak = time_calls(folder, setup, call, 1 if title == _RUN else 2)
    return f"{first:.2f} | {''.join(f'{seconds:.2f}' for seconds in warm)} | {peak:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with cells/ and knowledge/; see the benchmarks page")
    parser.add_argument("scratch", type=Path, help="a folder for the inputs, which are kept: 1 GB for 100,000 cells")
    parser.add_argument("--cells", type=int, default=100_000, help="of the large inputs")
    parser.add_argument("--only", nargs="+", default=[""], help="run the jobs whose titles contain one of these")
    arguments = parser.parse_args()

    folder = arguments.scratch.resolve() / f"functions_{arguments.cells}"
    if not (folder / "large.h5ad").exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_inputs(Inputs(arguments.data), folder, arguments.cells)
    columns = "first call, s | Warm, s | Peak, GB"
    print(f"| Job | Small: {columns} | {arguments.cells:,} cells: {columns} |")
    print("|---" * 7 + "|")
    for title in JOBS:
        if is_chosen(title, arguments.only, []):
            _compiling, small, large = (measure(folder, title, size) for size in ("small", "small", "large"))
            print(f"| {title} | {small} | {large} |", flush=True)


if __name__ == "__main__":
    main()
