"""How well `tl.harmonize` finds the files' ``shared_type`` from ``cell_type``: ``python benchmarks/harmonize.py DATA``.

Each type of the table is paired with at most one shared type. A label is *recovered* if its type is paired with its
shared type, so keeping naive and memory CD4 T cells apart counts as a miss. A label is *misplaced* if its type holds
mostly another shared type, and *crosses* if that is of another lineage.

A second test takes each shared type out of one of two studies, and counts the other's labels for it that still join.
"""

import logging
import sys
import time
import warnings
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

import sclabel as sl

BLOOD = ["pbmc3k", "kang_ctrl", "zheng_sorted", "pbmc_3chemistries", "pbmc_teaseq", "ding_celseq2"]
SETS = {
    "blood": BLOOD,
    "blood, 4": BLOOD[:4],
    "blood, 3": BLOOD[:3],
    "pancreas": ["pancreas_baron_human", "pancreas_baron_mouse", "pancreas_segerstolpe_2k", "pancreas_xin"],
    "tumours": ["crc_scmetalink", "breast_wu", "colon_li"],
    "breast": ["breast_cells", "breast_nuclei"],
    "interneurons": ["interneurons_tasic", "interneurons_zeisel"],
    "cortex": ["cortex_tasic_neurons", "cortex_yao_layers"],
    "intestine": ["intestine_haber_a", "intestine_haber_b"],
    "worm": ["worm_larva_a", "worm_larva_b"],
    "two tissues": ["pbmc3k", "pancreas_segerstolpe_2k", "interneurons_tasic"],
}
LACKING = [
    ("kang_ctrl", "pbmc_3chemistries"),
    ("zheng_sorted", "pbmc3k"),
    ("pbmc_teaseq", "kang_ctrl"),
    ("pancreas_baron_human", "pancreas_segerstolpe_2k"),
    ("cortex_yao_layers", "cortex_tasic_neurons"),
    ("breast_wu", "crc_scmetalink"),
    ("interneurons_tasic", "interneurons_zeisel"),
]
LINEAGES = {
    "T and NK": ["CD4 T", "CD8 T", "NK", "T cell", "NK cells", "T NK"],
    "myeloid": ["CD14 Mono", "CD16 Mono", "DC", "pDC", "cDC", "Mono Macro"],
    "B": ["B", "Plasma"],
    "endocrine": ["alpha", "beta", "gamma", "delta", "epsilon"],
    "epithelial": ["Epithelial", "Malignant"],
    "mesenchymal": ["Fibroblast", "Perivascular", "Pericytes"],
    "interneuron": ["Pvalb", "Sst", "Vip", "Lamp5", "Vip/Sncg", "Lamp5/Ndnf"],
    "excitatory": ["L2/3", "L4", "L5", "L6"],
}
"""Any other shared type is a lineage of its own."""
LINEAGE_OF = {name: lineage for lineage, names in LINEAGES.items() for name in names}


def score(table):
    """Judge a table that has the column ``shared_type``."""
    table = table.dropna(subset="shared_type")
    counts = pd.crosstab(table["type"], table["shared_type"])
    weighted = counts + table.pivot_table("cells", "type", "shared_type", "sum", 0) / table["cells"].sum()
    rows, columns = linear_sum_assignment(weighted, maximize=True)
    paired = table["type"].map(dict(zip(counts.index[rows], counts.columns[columns], strict=True)))
    recovered, usual = paired == table["shared_type"], table["type"].map(weighted.idxmax(axis=1))
    return {
        "labels": len(table),
        "types": len(counts),
        "shared types": counts.shape[1],
        "recovered": recovered.mean(),
        "of cells": np.average(recovered, weights=table["cells"]),
        "misplaced": (usual != table["shared_type"]).sum(),
        "cross": (usual.replace(LINEAGE_OF) != table["shared_type"].replace(LINEAGE_OF)).sum(),
    }


def measure(studies, column):
    """Return the figures for one set of studies."""
    start = time.process_time()
    table = sl.tl.harmonize(studies, column, n_jobs=1)
    seconds = time.process_time() - start
    shared = {name: adata.obs.groupby(column, observed=True)["shared_type"].first() for name, adata in studies.items()}
    table["shared_type"] = [shared[row.source][row.label] for row in table.itertuples()]
    return score(table) | {"seconds": seconds}


def joined_without_match(data, column):
    """Yield for each label whether it joins a type, although the other study lacks its own."""
    for names in LACKING:
        whole, other = (read(data, name) for name in names)
        for lacking in set(whole.obs["shared_type"].dropna()) & set(other.obs["shared_type"].dropna()):
            table = sl.tl.harmonize({"whole": whole, "cut": other[other.obs["shared_type"] != lacking]}, column)
            labels = whole.obs.loc[whole.obs["shared_type"] == lacking, column]
            yield from table.loc[(table["source"] == "whole") & table["label"].isin(labels), "relation"] != "own"


def read(data, name):
    """Read a study, and number its types at random."""
    adata = ad.read_h5ad(data / "cells" / f"{name}.h5ad")
    types = adata.obs["cell_type"].cat
    adata.obs["number"] = np.random.default_rng(len(name)).permutation(len(types.categories))[types.codes].astype(str)
    return adata


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable()
    figures = {}
    for tissue in sys.argv[2:] or SETS:
        studies = {name: read(Path(sys.argv[1]), name) for name in SETS[tissue]}
        figures |= {(tissue, column): measure(studies, column) for column in ("cell_type", "number")}
    print(pd.DataFrame(figures).T.round(2).to_string())
    for column in () if sys.argv[2:] else ("cell_type", "number"):
        joined = list(joined_without_match(Path(sys.argv[1]), column))
        print(f"By {column}, {sum(joined)} of {len(joined)} labels join a study that lacks their type")
