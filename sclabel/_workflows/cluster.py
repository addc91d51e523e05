"""scanpy's usual steps to clusters and a map, under its keys, on a streamed matrix that stays as it is."""

import random
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sclabel._kernels import umap
from sclabel._kernels.decomposition import principal_axes, project, z_scaling
from sclabel._kernels.harmony import are_batches, harmony
from sclabel._kernels.neighbors import nearest
from sclabel._kernels.variable_genes import variable_genes
from sclabel._labels.columns import MISSING
from sclabel._matrix.cells import Cells
from sclabel._util.typing import Floats, Ints

RUN = "sclabel_run"
"""The entry of ``uns`` that says which of these steps sclabel took, and how."""
N_GENES, N_COMPONENTS, N_NEIGHBORS = 2000, 30, 15
FEWEST_CELLS = N_NEIGHBORS
_CLIP = 10
_MOST_EXACT = 200_000
"""The exact search grows with the square of the cells. Beyond this, pynndescent's compilation pays."""
_REPRESENTATIONS = ("X_scVI", "X_scvi", "X_pca_harmony", "X_harmony", "X_pca")
"""Those that are corrected for batches come first."""


def cluster_and_embed(
    adata: AnnData, cells: Cells, rows: Ints, samples: Ints | None, *, resolution: float | None, embed: bool, seed: int
) -> dict[str, Any]:
    """Add ``obs["leiden"]``, unless `resolution` is None, and ``obsm["X_umap"]`` if `embed`. Return what was done.

    Only `rows` take part; the others get no cluster, and NaN as positions. Components or a graph that `adata` has are
    used, and never replaced. New components are corrected for the `samples`, if those are batches of one tissue.
    """
    if len(rows) < FEWEST_CELLS:
        raise ValueError(
            f"Only {len(rows):,} of the {adata.n_obs:,} rows have enough genes to be cells, and clustering needs "
            f"{FEWEST_CELLS}. For a table of clusters, use 'sclabel annotate' or 'sclabel transfer'."
        )
    done: dict[str, Any] = {}
    basis = next((name for name in _REPRESENTATIONS if name in adata.obsm), "X_pca")
    if basis in adata.obsm:
        components = np.nan_to_num(np.asarray(adata.obsm[basis], dtype=np.float32)[rows])
    else:
        components = principal_components(cells.take(rows))
        adata.obsm[basis] = _in_rows(components, rows, adata.n_obs)
        done["pca"] = {"n_genes": min(N_GENES, cells.n_genes), "n_comps": components.shape[1]}
        if (
            samples is not None
            and "connectivities" not in adata.obsp
            and are_batches(components, own := pd.factorize(samples[rows])[0])
        ):
            components, basis = harmony(components, own, np.random.default_rng(seed)), "X_pca_harmony"
            adata.obsm[basis], done["harmony"] = _in_rows(components, rows, adata.n_obs), {"n_samples": own.max() + 1}

    if "connectivities" in adata.obsp:
        graph = sparse.csr_array(adata.obsp["connectivities"])[rows][:, rows]
    else:
        distances, graph = _neighbours(components, cells.n_threads)
        done["neighbors"] = {"n_neighbors": N_NEIGHBORS, "method": "umap", "metric": "euclidean", "use_rep": basis}
        if "neighbors" not in adata.uns and "distances" not in adata.obsp:
            keys = {"connectivities_key": "connectivities", "distances_key": "distances"}
            adata.uns["neighbors"] = keys | {"params": done["neighbors"]}
            for name, matrix in (("distances", distances), ("connectivities", graph)):
                edges = matrix.tocoo()
                adata.obsp[name] = sparse.csr_matrix(
                    (edges.data, (rows[edges.row], rows[edges.col])), [adata.n_obs] * 2
                )

    if resolution is not None:
        codes = np.full(adata.n_obs, MISSING)
        codes[rows] = _leiden(graph, resolution, seed)
        adata.obs["leiden"] = pd.Categorical.from_codes(codes, [str(at) for at in range(codes.max() + 1)])
        done["leiden"] = {"resolution": resolution, "n_iterations": 2, "random_state": seed}
        adata.uns.setdefault("leiden", {"params": done["leiden"]})
    if embed:
        adata.obsm["X_umap"] = _in_rows(_layout(graph, components, seed, cells.n_threads), rows, adata.n_obs)
        done["umap"] = {"a": umap.A, "b": umap.B}
        adata.uns.setdefault("umap", {"params": done["umap"]})
    return done


def draw_map(cells: Cells) -> Floats:
    """Return a UMAP of the cells, and store nothing."""
    components = principal_components(cells)
    return _layout(_neighbours(components, cells.n_threads)[1], components, 0, cells.n_threads)


def principal_components(cells: Cells) -> Floats:
    """Return the leading components of the most variable genes' scaled log values."""
    variable = cells.on("log").select(variable_genes(cells, N_GENES)).copy_if_small()
    scaling = z_scaling(variable, _CLIP)
    axes = principal_axes(variable, scaling, N_COMPONENTS)[1]
    if axes.shape[1] < 2:
        raise ValueError("The cells hardly differ from each other, so they can be neither clustered nor mapped.")
    return project(variable, scaling, axes)


def _neighbours(components: Floats, n_threads: int) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return the distances to each cell's neighbours, and the connectivities."""
    if len(components) > _MOST_EXACT:
        from pynndescent import NNDescent

        rows, distances = NNDescent(
            components, n_neighbors=N_NEIGHBORS, random_state=0, n_jobs=n_threads
        ).neighbor_graph
    else:
        rows, distances = nearest(components, components, N_NEIGHBORS, n_threads)
    # Among copies of a cell, the cell itself need not come first.
    others = np.argsort(rows == np.arange(len(rows))[:, None], axis=1, kind="stable")[:, :-1]
    rows, distances = np.take_along_axis(rows, others, axis=1), np.take_along_axis(distances, others, axis=1)
    return umap.neighbour_matrix(rows, distances), umap.connectivities(rows, distances)


def _leiden(graph: sparse.csr_array, resolution: float, seed: int) -> Ints:
    """Return each cell's cluster, the largest first, as scanpy's ``flavor="igraph"`` finds them."""
    import igraph

    edges = sparse.triu(graph, format="coo")
    network = igraph.Graph(graph.shape[0], np.column_stack([edges.row, edges.col]))
    igraph.set_random_number_generator(random.Random(seed))
    try:
        found = network.community_leiden("modularity", edges.data.tolist(), resolution=resolution, n_iterations=2)
    finally:
        igraph.set_random_number_generator(random)
    return np.argsort(np.argsort(-np.bincount(found.membership), kind="stable"))[found.membership]


def _layout(graph: sparse.csr_array, components: Floats, seed: int, n_threads: int) -> Floats:
    return umap.layout(graph, components[:, :2], np.random.default_rng(seed), n_threads)


def _in_rows(values: Floats, rows: Ints, n_rows: int) -> Floats:
    whole = np.full((n_rows, values.shape[1]), np.nan, dtype=values.dtype)
    whole[rows] = values
    return whole
