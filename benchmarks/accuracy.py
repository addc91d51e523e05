"""Measure label transfer on pairs of labelled studies, through the public functions.

    python benchmarks/accuracy.py DATA --methods default logistic singler --measures pairs hidden

DATA holds ``pairs.tsv`` (columns reference, query, novelty), ``baselines.tsv`` (reference, query, peer, macro_f1,
confidence_auroc) and ``cells/NAME.h5ad``, in which ``obs["shared_type"]`` has one vocabulary for each tissue.
Cells without that label, and query cells of a type that the reference lacks, are left out.
"""

import argparse
import functools
import logging
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import anndata as ad
import numpy as np
import pandas as pd

import sclabel as sl
from sclabel._classifiers.registry import CLASSIFIERS
from sclabel._evaluation.curves import auroc
from sclabel._evaluation.metrics import per_type, reliability, separation

LABELS = "shared_type"
METHODS = {**CLASSIFIERS, "default-unadapted": functools.partial(sl.methods.Default, adapt=False)}
FEW_CELLS = 20
FEW_GENES = 200
LEAST_CELLS = 20
"""Query cells that a type needs in order to be hidden, or labelled alone."""
RARE = 0.03
"""A type is rare if it has less than this share of the reference."""

Label = Callable[[ad.AnnData, ad.AnnData], pd.DataFrame]
Row = dict[str, float]


class Pair(NamedTuple):
    name: str
    reference: ad.AnnData
    query: ad.AnnData
    novelty: bool
    best_peer: float


def read_pairs(folder: Path, baselines: pd.DataFrame) -> Iterator[Pair]:
    @functools.cache
    def read(name: str) -> ad.AnnData:
        adata = ad.read_h5ad(folder / "cells" / f"{name}.h5ad")
        return adata[adata.obs[LABELS].notna()].copy()

    best = baselines.groupby(["reference", "query"])["macro_f1"].max()
    for row in pd.read_csv(folder / "pairs.tsv", sep="\t").itertuples():
        reference, query = read(row.reference), read(row.query)
        query = query[query.obs[LABELS].isin(reference.obs[LABELS])].copy()
        yield Pair(f"{row.reference} > {row.query}", reference, query, row.novelty, best[row.reference, row.query])


def label(function: Callable[..., None], method: str, query: ad.AnnData, reference: ad.AnnData) -> pd.DataFrame:
    """Return the query's result, in the columns ``result``, ``result_best`` and so on, with ``right``."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Cut references have tiny types.
        function(query, reference, LABELS, method=METHODS[method](), key_added="result")
    return query.obs.assign(right=query.obs["result_best"].astype(str) == query.obs[LABELS].astype(str))


def macro_f1(result: pd.DataFrame) -> float:
    types = pd.Index(sorted({*result[LABELS], *result["result_best"].dropna()}))
    return per_type(types.get_indexer(result["result_best"]), types.get_indexer(result[LABELS]), len(types)).macro_f1


def recalls(result: pd.DataFrame) -> pd.Series:
    return result.groupby(result[LABELS].astype(str))["right"].mean()


def common_types(pair: Pair) -> list[str]:
    sizes = pair.query.obs[LABELS].value_counts()
    return sorted(sizes.index[sizes >= LEAST_CELLS])


def as_stored(pair: Pair, run: Label, rng: np.random.Generator) -> Iterator[Row]:
    start = time.perf_counter()
    result = run(pair.query, pair.reference)
    seconds = time.perf_counter() - start
    confidence, right = result["result_confidence"].to_numpy(), result["right"].to_numpy()
    shares = pair.reference.obs[LABELS].value_counts(normalize=True)
    yield {
        "macro-F1": macro_f1(result),
        "behind best peer (worst)": pair.best_peer - macro_f1(result),
        "recall of rare types": recalls(result).reindex(shares.index[shares < RARE]).mean(),
        "confidence AUROC": separation(confidence, right).confidence_auroc,
        "calibration error": reliability(confidence, right).error,
        "share Unknown": (result["result"] == "Unknown").mean(),
        "seconds": seconds,
    }


def few_cells(pair: Pair, run: Label, rng: np.random.Generator) -> Iterator[Row]:
    reference = sl.pp.cap_reference(pair.reference, LABELS, FEW_CELLS, rng=rng)
    yield {f"macro-F1, {FEW_CELLS} cells a type": macro_f1(run(pair.query, reference))}


def few_genes(pair: Pair, run: Label, rng: np.random.Generator) -> Iterator[Row]:
    ours, theirs = (side.var_names.str.upper().str.replace(".", "-") for side in (pair.reference, pair.query))
    genes = rng.choice(ours.intersection(theirs).sort_values(), FEW_GENES, replace=False)
    query, reference = pair.query[:, theirs.isin(genes)].copy(), pair.reference[:, ours.isin(genes)].copy()
    yield {f"macro-F1, {FEW_GENES} genes": macro_f1(run(query, reference))}


def hidden(pair: Pair, run: Label, rng: np.random.Generator) -> Iterator[Row]:
    for name in common_types(pair) if pair.novelty else []:
        result = run(pair.query, pair.reference[pair.reference.obs[LABELS] != name].copy())
        is_hidden, unknown = (result[LABELS] == name).to_numpy(), result["result"] == "Unknown"
        yield {
            "hidden type: novelty AUROC": auroc(result["result_novelty"].to_numpy(), is_hidden),
            "hidden type: its cells Unknown": unknown[is_hidden].mean(),
            "hidden type: other cells Unknown": unknown[~is_hidden].mean(),
        }


def alone(pair: Pair, run: Label, rng: np.random.Generator) -> Iterator[Row]:
    together = recalls(run(pair.query, pair.reference))
    for name in common_types(pair):
        lost = together[name] - run(pair.query[pair.query.obs[LABELS] == name].copy(), pair.reference)["right"].mean()
        yield {"type alone: recall lost": lost, "type alone: recall lost (worst)": lost}


MEASURES = {"pairs": as_stored, "cells": few_cells, "genes": few_genes, "hidden": hidden, "alone": alone}


def summarise(table: pd.DataFrame) -> pd.Series:
    """Reduce each column to its mean, or to its largest value if it is a worst case."""
    return pd.Series({name: column.max() if "worst" in name else column.mean() for name, column in table.items()})


def measure(pair: Pair, run: Label, measures: list[str], seed: int) -> pd.Series:
    rows = [row for name in measures for row in MEASURES[name](pair, run, np.random.default_rng(seed))]
    return summarise(pd.DataFrame(rows))


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format, na_rep='')}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["default", "logistic", "singler"])
    parser.add_argument("--measures", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--bootstrap", action="store_true", help="also run each method under the weighted bootstrap")
    parser.add_argument("--per-pair", action="store_true", help="also print each pair's figures")
    parser.add_argument("--seed", type=int, default=0, help="chooses the cells and genes of cut references")
    options = parser.parse_args()
    logging.getLogger("sclabel").setLevel(logging.ERROR)

    baselines = pd.read_csv(options.data / "baselines.tsv", sep="\t")
    pairs = list(read_pairs(options.data, baselines))
    runs = {name: functools.partial(label, sl.tl.transfer, name) for name in options.methods}
    if options.bootstrap:
        runs |= {f"{name}+bootstrap": functools.partial(label, sl.tl.weighted_bootstrap, name) for name in runs}
    summary = {}
    for name, run in runs.items():
        run(pairs[0].query, pairs[0].reference)  # Compiling is not part of the seconds.
        rows = [measure(pair, run, options.measures, options.seed) for pair in pairs]
        table = pd.DataFrame(rows, index=[pair.name for pair in pairs])
        summary[name] = summarise(table)
        if options.per_pair:
            show(name, table)
    show("Peers", baselines.groupby("peer")[["macro_f1", "confidence_auroc"]].mean())
    show(f"Averaged within, then over, {len(pairs)} pairs", pd.DataFrame(summary))


if __name__ == "__main__":
    main()
