"""How many swapped labels `tl.audit` finds: ``python benchmarks/audit.py DATA [FILE ...]``.

5% of the cells get another type's label: that of a random type, or of a random cell. A flagged cell that was not
swapped counts as a mistake, although some of the studies' own labels are wrong too.
"""

import logging
import sys
import time
import warnings
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import sclabel as sl

FILES = {
    "developed on": [
        "pbmc3k",
        "kang_ctrl",
        "zheng_sorted",
        "pbmc_3chemistries",
        "pancreas_baron_human",
        "pancreas_baron_mouse",
    ],
    "other tissues": [
        "crc_scmetalink",
        "marrow_vangalen",
        "interneurons_tasic",
        "cortex_yao_a",
        "intestine_haber_a",
        "worm_larva_a",
        "hypothalamus_merfish_mouse1",
    ],
}
SWAPPED = 0.05


def swap(labels, by_size, rng):
    """Return the labels with some replaced by others."""
    labels, sizes = labels.copy(), labels.value_counts()
    for cell in rng.choice(labels.index, round(SWAPPED * len(labels)), replace=False):
        chances = sizes.drop(labels[cell]) ** by_size
        labels[cell] = rng.choice(chances.index, p=chances / chances.sum())
    return labels


def measure(adata, by_size):
    """Return the figures for one file."""
    truth = adata.obs["cell_type"].astype(str)
    adata.obs["swapped"] = swap(truth, by_size, np.random.default_rng(1))
    start = time.process_time()
    table = sl.tl.audit(adata, "swapped", min_probability=0, n_jobs=1)
    seconds, truth = time.process_time() - start, truth[table.index]
    wrong, listed = table["label"].astype(str) != truth, table["probability"] >= 0.5
    recall, precision = wrong.cumsum() / wrong.sum(), wrong.cumsum() / np.arange(1, len(wrong) + 1)
    return {
        "types": truth.nunique(),
        "recall at precision 0.8": recall.where(precision >= 0.8, 0).max(),
        "recall of list": listed[wrong].mean(),
        "precision of list": wrong[listed].mean(),
        "suggestion right": (table["suggestion"].astype(str) == truth)[wrong & listed].mean(),
        "seconds": seconds,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable()
    rows = {}
    for group, names in ({"chosen": sys.argv[2:]} if sys.argv[2:] else FILES).items():
        for name in names:
            adata = ad.read_h5ad(Path(sys.argv[1]) / "cells" / f"{name}.h5ad")
            adata.obs_names_make_unique()
            for by_size, kind in enumerate(["type", "cell"]):
                rows[group, name, kind] = measure(adata, by_size)
    figures = pd.DataFrame(rows).T
    print(figures.round(2).to_string(), figures.groupby(level=0).mean().round(2).to_string(), sep="\n")
