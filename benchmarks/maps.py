"""Measure ``tl.project`` beside Symphony (symphonypy, with harmonypy < 0.1) and scanpy's ``ingest``.

    python benchmarks/maps.py DATA CACHE

With scanpy 1.11, ``ingest`` needs pynndescent 0.5.

DATA is as for ``accuracy.py``. All methods place cells on the same UMAP, which is made from the genes that both sides
have. CACHE keeps the maps and the peers' results, which take minutes. There are two tests:

pairs   The query of each pair of kind ``study``. A cell gets the commonest type of the reference cells around it.
halves  Half of each reference, on the map of the whole but without its own cells. Within each type, how well are the
        true places kept: the rank correlation of the distances between cells, and the median error as a share of the
        median distance between two cells of the type.

Times are CPU seconds after a first call, and leave out what is done once for a reference: the peers' principal axes,
neighbours and clusters, and sclabel's model. ``from cells`` is sclabel with that work included.
"""

import argparse
import logging
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn.metrics import f1_score
from sklearn.neighbors import KNeighborsClassifier

import sclabel as sl

LABELS = "shared_type"
N_GENES, N_COMPONENTS, N_AROUND = 2000, 30, 15
LEAST_CELLS, MOST_CELLS = 20, 300
"""Held-out cells that a type needs for its places to be judged, and that are used."""

Arrays = dict[str, np.ndarray]
_COMPILED: set[str] = set()


def read(folder: Path, name: str) -> ad.AnnData:
    adata = ad.read_h5ad(folder / "cells" / f"{name}.h5ad")
    obs = adata.obs[[LABELS]].astype(object)
    return ad.AnnData(adata.X, obs=obs, var=adata.var)[obs[LABELS].notna().to_numpy()].copy()


def cases(folder: Path) -> Iterator[tuple[str, str, ad.AnnData, ad.AnnData]]:
    pairs = pd.read_table(folder / "pairs.tsv").query("kind == 'study'")
    for row, is_repeat in zip(pairs.itertuples(), pairs["reference"].duplicated(), strict=True):
        reference, query = read(folder, row.reference), read(folder, row.query)
        query = query[query.obs[LABELS].isin(reference.obs[LABELS])].copy()
        yield "pairs", f"{row.reference}-{row.query}", reference, query
        if not is_repeat:
            held_out = np.random.default_rng(0).permutation(reference.n_obs) % 2 == 1
            yield "halves", row.reference, reference[~held_out].copy(), reference[held_out].copy()


def on_variable_genes(reference: ad.AnnData, query: ad.AnnData) -> list[ad.AnnData]:
    """Return log values on the shared genes that vary most in the reference, as the peers want them."""
    sides = []
    for adata in (reference.copy(), query.copy()):
        if adata.X.max() > 30:
            sc.pp.normalize_total(adata, target_sum=1e4)
            sc.pp.log1p(adata)
        adata.var = pd.DataFrame(index=adata.var_names.str.upper().str.replace(".", "-").tolist())
        sides.append(adata[:, ~adata.var_names.duplicated() & (adata.X.getnnz(axis=0) > 0)])
    shared = sides[0][:, sides[0].var_names.intersection(sides[1].var_names)].copy()
    sc.pp.highly_variable_genes(shared, n_top_genes=min(N_GENES, shared.n_vars))
    return [adata[:, shared.var_names[shared.var["highly_variable"]]].copy() for adata in sides]


def embedded(adata: ad.AnnData) -> ad.AnnData:
    adata = adata.copy()
    adata.var["highly_variable"] = True
    sc.pp.scale(adata, max_value=10)
    sc.pp.pca(adata, N_COMPONENTS)
    sc.pp.neighbors(adata, n_pcs=N_COMPONENTS)
    sc.tl.umap(adata)
    return adata


def timed(run: Callable[[], object]) -> float:
    start = time.process_time()
    run()
    return time.process_time() - start


def run_peers(test: str, reference: ad.AnnData, query: ad.AnnData) -> Arrays:
    import symphonypy

    reference, query = on_variable_genes(reference, query)
    atlas, found = embedded(reference), {}
    if test == "halves":
        whole = embedded(ad.concat([reference, query])).obsm["X_umap"]
        atlas.obsm["X_umap"], found["truth"] = np.split(whole, [reference.n_obs])

    def ingest(cells: ad.AnnData) -> None:
        sc.pp.scale(cells, max_value=10)
        sc.tl.ingest(cells, atlas, embedding_method="umap")

    def symphony(cells: ad.AnnData) -> None:
        symphonypy.tl.map_embedding(cells, atlas)
        symphonypy.tl.ingest(cells, atlas, use_rep="X_pca_harmony")

    atlas.obs["batch"] = "one"  # Harmony then moves nothing, and gives the clusters that Symphony needs.
    symphonypy.pp.harmony_integrate(atlas, key="batch", max_iter_harmony=1)
    for peer in (ingest, symphony):
        if peer.__name__ not in _COMPILED:
            peer(query[:50].copy())
            _COMPILED.add(peer.__name__)
        cells = query.copy()
        found[f"{peer.__name__} seconds"] = np.array(timed(lambda: peer(cells)))  # noqa: B023
        found[peer.__name__] = cells.obsm["X_umap"]
    return found | {"map": atlas.obsm["X_umap"]}


def run_sclabel(reference: ad.AnnData, query: ad.AnnData) -> Arrays:
    model = sl.tl.fit(reference, LABELS, basis="X_umap")
    sl.tl.project(query[:50].copy(), model)
    seconds = timed(lambda: sl.tl.project(query, model))
    from_cells = timed(lambda: sl.tl.project(query, reference, labels=LABELS))
    return {"sclabel": query.obsm["X_umap_reference"], "sclabel seconds": seconds, "from cells seconds": from_cells}


def macro_f1(truth: np.ndarray, called: np.ndarray) -> float:
    return f1_score(truth, called, labels=np.unique(truth), average="macro", zero_division=0)


def judge(test: str, reference: ad.AnnData, query: ad.AnnData, places: np.ndarray, peers: Arrays) -> dict[str, float]:
    truth, places = query.obs[LABELS].to_numpy(str), np.nan_to_num(places)
    if test == "pairs":
        around = KNeighborsClassifier(N_AROUND, weights="distance").fit(
            peers["map"], reference.obs[LABELS].to_numpy(str)
        )
        return {"macro-F1": macro_f1(truth, around.predict(places))}
    rows = []
    for name in np.unique(truth):
        if len(own := np.flatnonzero(truth == name)[:MOST_CELLS]) >= LEAST_CELLS:
            apart, errors = pdist(peers["truth"][own]), np.linalg.norm(places[own] - peers["truth"][own], axis=1)
            rows.append((spearmanr(apart, pdist(places[own]))[0], np.median(errors) / np.median(apart)))
    return dict(pd.DataFrame(rows, columns=["distances kept", "error"], dtype=float).fillna(0).mean())


def measure(test: str, reference: ad.AnnData, query: ad.AnnData, peers: Arrays) -> dict[tuple[str, str], float]:
    reference.obsm["X_umap"] = peers["map"]
    blind = ad.AnnData(query.X, var=query.var)
    found, row = peers | run_sclabel(reference, blind), {}
    for method in ("sclabel", "symphony", "ingest"):
        figures = judge(test, reference, query, found[method], peers) | {"seconds": float(found[f"{method} seconds"])}
        row |= {(name, method): value for name, value in figures.items()}
    if test == "pairs":
        unlabelled = ad.AnnData(query.X, var=query.var)
        sl.tl.project(unlabelled, reference)
        row["macro-F1", "without labels"] = judge(test, reference, query, unlabelled.obsm["X_umap_reference"], peers)[
            "macro-F1"
        ]
        sl.tl.transfer(blind, reference, LABELS)
        row["macro-F1", "transfer"] = macro_f1(
            query.obs[LABELS].to_numpy(str), blind.obs["transfer_best"].to_numpy(str)
        )
    return row | {("seconds", "from cells"): found["from cells seconds"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--peers-only", action="store_true", help="only fill the cache")
    parser.add_argument("--cached-only", action="store_true", help="leave out the cases that the cache lacks")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    arguments.cache.mkdir(parents=True, exist_ok=True)
    tables: dict[str, dict[str, dict[tuple[str, str], float]]] = {"pairs": {}, "halves": {}}
    for test, name, reference, query in cases(arguments.data):
        if not (path := arguments.cache / f"{test}-{name}.npz").exists():
            if arguments.cached_only:
                continue
            np.savez(path, **run_peers(test, reference, query))
        if not arguments.peers_only:
            tables[test][name] = measure(test, reference, query, dict(np.load(path)))
    for test, rows in tables.items():
        if rows:
            table = pd.DataFrame(rows).T.sort_index(axis=1)
            table.loc["mean"] = table.mean()
            print(f"\n{test}\n{table.round(3).to_string()}")


if __name__ == "__main__":
    main()
