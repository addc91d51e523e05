"""Repeat the reference-design experiments of Mölbert & Haghverdi 2023: ``python benchmarks/findings.py DATA``.

DATA is the folder that ``accuracy.py`` reads. The pairs that are marked for the hidden-type test are used.
"""

import argparse
import logging
import warnings
from pathlib import Path

import pandas as pd
from accuracy import LABELS, RARE, Pair, read_pairs, show

import sclabel as sl

METHODS = {
    "seurat": "seurat",
    "singler": "singler",
    "singlecellnet": sl.methods.SingleCellNet(n_trees=200),
    "cellid": "cellid",
}
CAPS, GENES = [10, 38, 100, 250], [200, 1000, 2000]


def sweep(pair: Pair, reference: object, **design: object) -> tuple[pd.DataFrame, pd.DataFrame]:
    sl.tl.reference_sweep(pair.query, reference, LABELS, truth=LABELS, methods=METHODS, n_repeats=2, **design)
    return sl.get.metrics(pair.query, "reference_sweep"), sl.get.metrics(
        pair.query, "reference_sweep", which="per_type"
    )


def by_cap(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(cap=table["max_cells"].where(table["design"] == "capped", float("inf")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    every = list(read_pairs(folder, pd.read_csv(folder / "baselines.tsv", sep="\t")))

    capped, rare, genes, mosaics = [], [], [], []
    for pair in [pair for pair in every if pair.novelty]:
        runs, per_type = sweep(pair, pair.reference, max_cells=CAPS, n_genes=1000)
        shares = pair.reference.obs[LABELS].value_counts(normalize=True)
        capped.append(by_cap(runs))
        rare.append(by_cap(per_type[per_type["type"].isin(shares.index[shares < RARE])]))
        runs = sweep(pair, pair.reference, max_cells=[], n_genes=GENES)[0]
        # A pair that shares fewer genes than the largest number uses them all.
        genes.append(runs.assign(n_genes=runs["n_genes"].where(runs["n_genes"].isin(GENES), max(GENES))))
    references: dict[str, dict[str, object]] = {}
    for pair in every:
        source, query = pair.name.split(" > ")
        references.setdefault(query, {})[source] = pair.reference
        if len(references[query]) == 2:
            runs = sweep(
                pair, sl.pp.mosaic(references[query], LABELS), max_cells=[], n_genes=1000, source_key="source"
            )[0]
            mosaics.append(runs.assign(source=runs["source"].where(runs["source"] == "all", "one alone")))

    for title, tables, column, value in [
        ("Macro-F1 by cap", capped, "cap", "macro_f1_best"),
        ("Recall of rare types by cap", rare, "cap", "recall_best"),
        ("Precision of rare types by cap", rare, "cap", "precision_best"),
        ("AUROC of confidence by cap", capped, "cap", "confidence_auroc"),
        ("Macro-F1 by number of genes", genes, "n_genes", "macro_f1_best"),
        (f"Macro-F1 of {len(mosaics)} mosaics of two sources", mosaics, "source", "macro_f1_best"),
    ]:
        show(title, pd.concat(tables).pivot_table(value, "method", column))


if __name__ == "__main__":
    main()
