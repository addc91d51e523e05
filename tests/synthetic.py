"""Small counts with three clear types, for tests that need to know the right answer."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

TYPES = ["B $cell$", "CD4/CD8", "NK é"]
N_GENES = 400
GENES = [f"HLA-D{at}" if at % 5 == 0 else f"GENE{at}" for at in range(N_GENES)]
MARKERS = {name: GENES[40 * at : 40 * at + 10] for at, name in enumerate(TYPES)}


def counts(n_per_type=20, seed=0):
    """Each type raises 40 genes of its own. There are two clusters for each type, and two donors."""
    rates = np.tile(np.random.default_rng(99).gamma(1.0, 0.6, N_GENES) + 0.05, (len(TYPES), 1))
    rates[:, : 40 * len(TYPES)] = 0.1
    for at in range(len(TYPES)):
        rates[at, 40 * at : 40 * at + 40] = np.linspace(9, 2, 40)
    rng = np.random.default_rng(seed)
    types = np.tile(np.arange(len(TYPES)), n_per_type)
    matrix = rng.poisson(rates[types] * rng.uniform(0.7, 1.5, (len(types), 1)))
    obs = pd.DataFrame(index=[f"cell{seed}-{at}" for at in range(len(types))])
    obs["cell_type"] = pd.Categorical.from_codes(types, TYPES)
    obs["cluster"] = pd.Categorical((np.arange(len(types)) % 6).astype(str))
    obs["donor"] = pd.Categorical(np.where(np.arange(len(types)) < len(types) // 2, "a", "b"))
    return AnnData(sparse.csr_matrix(matrix.astype(np.float32)), obs=obs, var=pd.DataFrame(index=GENES))


def with_matrix(adata, matrix):
    return AnnData(matrix, obs=adata.obs.copy(), var=adata.var.copy())


def normalised(adata, total=1e4, base=np.e):
    """Return the counts per `total`, as log1p in `base` unless that is None."""
    values = adata.X.toarray().astype(np.float64)
    values *= total / np.maximum(values.sum(axis=1, keepdims=True), 1)
    values = values if base is None else np.log1p(values) / np.log(base)
    return with_matrix(adata, sparse.csr_matrix(values.astype(np.float32)))


def scaled(adata):
    values = normalised(adata).X.toarray()
    return with_matrix(adata, (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9))


def renamed(adata, names):
    adata = adata.copy()
    adata.var_names = list(names)
    return adata


def with_droplets(adata, n_droplets, n_counts=8):
    """Append empty droplets: a few counts each, drawn from the sum of all cells."""
    ambient = np.asarray(adata.X.sum(axis=0), dtype=float).ravel()
    rng = np.random.default_rng(0)
    droplets = rng.multinomial(rng.poisson(n_counts, n_droplets), ambient / ambient.sum()).astype(np.float32)
    obs = adata.obs.iloc[np.arange(adata.n_obs + n_droplets) % adata.n_obs]
    obs.index = [*adata.obs_names, *(f"droplet{at}" for at in range(n_droplets))]
    return AnnData(sparse.vstack([adata.X, sparse.csr_matrix(droplets)], format="csr"), obs=obs, var=adata.var.copy())


def padded(adata, measured):
    """Set all genes to zero but the `measured` ones."""
    return with_matrix(adata, sparse.csr_matrix(adata.X.toarray() * measured))
