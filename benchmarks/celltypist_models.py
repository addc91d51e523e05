"""CellTypist's models in sclabel: the same labels, the time, and the check that a query fits.

    python benchmarks/celltypist_models.py DATA MODELS --train   # with CellTypist and scikit-learn < 1.8
    python benchmarks/celltypist_models.py DATA MODELS           # with sclabel

The first trains a model on each reference, and stores it in the folder MODELS with CellTypist's labels and times.
"""

import argparse
import functools
import itertools
import logging
import time
import warnings
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

SELECTED = {"feature_selection": True}
REFERENCES = {
    "pbmc3k": SELECTED,
    "kang_ctrl": SELECTED | {"use_SGD": True},
    "zheng_sorted": SELECTED | {"with_mean": False},
    "pancreas_baron_human": SELECTED,
    "pancreas_segerstolpe_2k": {},
    "interneurons_tasic": SELECTED,
    "marrow_vangalen": SELECTED,
    "crc_scmetalink": SELECTED,
    "cortex_yao_a": SELECTED,
    "intestine_haber_b": {"use_SGD": True},
    "oligo_marques_forebrain": SELECTED,
    "cell_lines_10x_5cl": SELECTED,
}
"""The measure of fit was chosen on the first eight."""
TISSUES = {
    "blood": ["pbmc3k", "kang_ctrl", "kang_stim", "zheng_sorted", "pbmc_teaseq", "pbmc_3chemistries", "ding_celseq2"],
    "marrow": ["marrow_vangalen", "aml_vangalen_b"],
    "tumour": ["crc_scmetalink", "breast_wu", "breast_cells"],
    "pancreas": ["pancreas_baron_human", "pancreas_baron_mouse", "pancreas_segerstolpe_2k", "pancreas_xin"],
    "interneurons": ["interneurons_tasic", "interneurons_zeisel"],
    "cortex": ["cortex_yao_a", "cortex_yao_b"],
    "oligodendrocytes": ["oligo_marques_midbrain", "oligo_marques_forebrain"],
    "cell lines": ["cell_lines_10x_5cl", "cell_lines_celseq2_5cl"],
    "intestine": ["intestine_haber_a", "intestine_haber_b"],
}
OVERLAPPING = [
    {"blood", "marrow", "tumour"},
    {"tumour", "pancreas"},
    {"tumour", "intestine"},
    {"tumour", "cell lines"},
    {"cortex", "interneurons"},
    {"cortex", "oligodendrocytes"},
]
"""Tissues that share many of their types are neither right nor wrong for each other."""
TISSUE_OF = {name: tissue for tissue, names in TISSUES.items() for name in names}
TOP_GENES = (100, 300, 1000)
"""For each type of the timed models. CellTypist selects 300 by default."""
N_CELLS, N_TIMED = 1000, 20_000


def read(data, name, n_cells=N_CELLS):
    """Return some cells as CellTypist wants them."""
    adata = ad.read_h5ad(data / "cells" / f"{name}.h5ad")
    adata = adata[np.random.default_rng(0).permutation(adata.n_obs)[:n_cells]]
    values = adata.X.expm1() if adata.X.max() < 20 else adata.X
    values = sparse.csr_matrix(values.multiply(1e4 / values.sum(axis=1)), dtype=np.float32).log1p()
    return ad.AnnData(values, obs=adata.obs[["cell_type", "shared_type"]], var=pd.DataFrame(index=adata.var_names))


def timed(data, label):
    """Return the least CPU time of `label` on a large query."""
    query = read(data, "kang_ctrl")
    query = ad.AnnData(query.X[np.arange(N_TIMED) % query.n_obs], var=query.var)
    times = []
    for _ in range(3):
        start = time.process_time()
        label(query)
        times.append(time.process_time() - start)
    return min(times)


def train(data, models):
    """Store each model, with its labels for the other files of its tissue."""
    import celltypist

    rows = []
    for name, options in REFERENCES.items():
        reference = read(data, name)
        model = celltypist.train(reference[reference.obs["shared_type"].notna()], "shared_type", max_iter=50, **options)
        model.write(str(models / name))
        for other in TISSUES[TISSUE_OF[name]]:
            query = read(data, other)
            query.X = query.X.toarray()  # CellTypist fails on sparse values if the model does not centre them.
            if query.var_names.isin(model.features).sum() >= 100:
                labels = celltypist.annotate(query, model).predicted_labels
                rows.append(labels.assign(model=name, query=other))
    pd.concat(rows).to_csv(models / "labels.csv", index=False)


def time_celltypist(data, models):
    """Store models of several sizes, with the time that CellTypist takes to load and apply each."""
    import celltypist

    for top in TOP_GENES:
        path = models / f"top{top}.pkl"
        celltypist.train(read(data, "kang_stim"), "cell_type", max_iter=50, top_genes=top, **SELECTED).write(str(path))
        seconds = timed(data, functools.partial(celltypist.annotate, model=str(path)))
        path.with_suffix(".txt").write_text(str(seconds))


def measure(data, models):
    """Print the agreement with CellTypist, the times, and how well the check tells a wrong tissue."""
    import sclabel as sl
    from sclabel._inputs.expression import open_expression
    from sclabel._inputs.pairing import match_model
    from sclabel._workflows.reference_fit import LEAST_MARKER_LIKENESS, sampled_likeness
    from sclabel._workflows.transfer import restrict_model

    loaded = {name: sl.load_model(models / f"{name}.pkl") for name in REFERENCES}
    queries, agreed = {name: read(data, name) for name in TISSUE_OF}, {}
    for (name, other), theirs in pd.read_csv(models / "labels.csv", dtype=str).groupby(["model", "query"]):
        sl.tl.transfer(queries[other], loaded[name])
        agreed[name, other] = queries[other].obs["transfer_best"].to_numpy() == theirs["predicted_labels"].to_numpy()
    same = np.concatenate(list(agreed.values()))
    print(f"Same label: {same.sum():,} of {len(same):,} cells in {len(agreed)} pairs")
    print({pair: round(float(own.mean()), 3) for pair, own in agreed.items() if not own.all()})
    for path in (models / f"top{top}.pkl" for top in TOP_GENES):
        ours = timed(data, functools.partial(sl.tl.transfer, reference=path, n_jobs=1))
        theirs, n_genes = float(path.with_suffix(".txt").read_text()), len(sl.load_model(path).genes)
        print(f"{N_TIMED:,} cells, {n_genes:,} genes: {ours:.2f} s of CPU, and CellTypist {theirs:.2f} s")

    rows = []
    for name, other in itertools.product(REFERENCES, queries):
        tissues, model = {TISSUE_OF[name], TISSUE_OF[other]}, loaded[name]
        shared = queries[other].var_names.str.upper().isin(model.genes.str.upper()).sum()
        if name != other and shared >= 100 and (len(tissues) == 1 or not any(tissues <= both for both in OVERLAPPING)):
            try:
                block = match_model(open_expression(queries[other], None, 1), model, None, None).blocks[0]
            except ValueError:  # Too few shared genes.
                continue
            likeness = np.median(sampled_likeness(model.method, *restrict_model(model, block)))
            rows.append((TISSUE_OF[name], list(REFERENCES).index(name) >= 8, len(tissues) > 1, likeness))
    pairs = pd.DataFrame(rows, columns=["tissue", "new", "wrong", "likeness"])
    print(f"Threshold: {threshold(pairs):.2f} fitted, {LEAST_MARKER_LIKENESS} in use")
    pairs["warned"] = pairs["likeness"] < LEAST_MARKER_LIKENESS
    pairs["left out"] = pairs["likeness"] < [threshold(pairs[pairs["tissue"] != own]) for own in pairs["tissue"]]
    for keys in ("wrong", ["new", "wrong"]):
        print(pairs.groupby(keys)[["warned", "left out"]].agg(["sum", "size"]))


def threshold(pairs):
    """Return the likeness at which the shares of missed and of needless warnings add up to least."""
    grid = np.arange(0.1, 0.5, 0.01)
    errors = [((pairs["likeness"] < cut) != pairs["wrong"]).groupby(pairs["wrong"]).mean().sum() for cut in grid]
    return grid[np.argmin(errors)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("--train", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable()
    arguments.models.mkdir(exist_ok=True)
    for step in (train, time_celltypist) if arguments.train else (measure,):
        step(arguments.data, arguments.models)
