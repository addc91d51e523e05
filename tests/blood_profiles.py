"""Simulated blood clusters and cells with named markers, for the tests of the default marker method."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array

import sclabel as sl

MARKERS = {
    "T": ["CD3D", "CD3E", "CD2"],
    "B": ["MS4A1", "CD79A", "CD74"],
    "NK": ["GNLY", "NKG7"],
    "Monocyte": ["LYZ", "CD14", "FCN1", "CST3"],
}
GENES = [gene for genes in MARKERS.values() for gene in genes] + ["CD8A", "HBB"] + [f"G{at}" for at in range(8000)]


def profile(*names, level=15.0, **genes):
    """A transcriptome per 10,000: the markers of `names` on, a trace of the others, and CD74 in everything."""
    values = pd.Series(0.02, index=GENES)
    values.iloc[-8000:] = np.random.default_rng(0).lognormal(-1.4, 1.8, 8000)
    values["CD74"] = 3.0
    values[[gene for name in names for gene in MARKERS[name]]] = level
    values[list(genes)] = list(genes.values())
    return values


def clusters(*profiles):
    return AnnData(pd.DataFrame(profiles).rename(index=str))


def cells(**numbers):
    """Cells of 1,500 counts, so that a marker is missed in one cell in ten."""
    names = np.repeat(list(numbers), list(numbers.values()))
    rates = pd.DataFrame({name: profile(name) for name in numbers}).T.loc[names]
    adata = AnnData(csr_array(np.random.default_rng(1).poisson(0.15 * rates).astype(np.float32)))
    adata.var_names, adata.obs["truth"] = GENES, names
    return adata


def annotate(adata, markers=MARKERS):
    sl.tl.annotate(adata, markers)
    return sl.get.labels(adata, "annotate")
