"""Ranking transfer methods by cross-validation within a reference."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sclabel._classifiers.logistic import Logistic
from sclabel._evaluation import folds
from sclabel._evaluation.experiments import Methods, name_classifiers, reference_groups, report_failures
from sclabel._inputs.pairing import Genes, choose_genes
from sclabel._inputs.reference import LabelColumns, OpenReference, References, prepare_reference
from sclabel._labels.columns import MISSING
from sclabel._labels.groups import Rename
from sclabel._util.messages import collect_messages, warn
from sclabel._util.options import check_count
from sclabel._util.typing import Ints, Orthologs
from sclabel._workflows.classify import Seed, draw_seed

_COLUMNS = (
    "macro_f1",
    "macro_f1_min",
    "macro_f1_max",
    "accuracy",
    "unknown",
    "macro_f1_best",
    "accuracy_best",
    "calibration_error",
    "confidence_auroc",
    "seconds",
)


def run_benchmark(
    reference: References,
    labels: LabelColumns,
    *,
    batch_key: str | None,
    methods: Methods,
    n_folds: int,
    genes: Genes,
    rename: Rename,
    layer: str | None,
    orthologs: Orthologs,
    rng: Seed,
    n_jobs: int | None,
) -> pd.DataFrame:
    """Split the reference into folds, and return a row of metrics for each method."""
    check_count("n_folds", n_folds, 2)
    classifiers, seed = name_classifiers(methods), draw_seed(rng)
    classifiers.setdefault(Logistic.name, Logistic())
    opened = prepare_reference(reference, labels, layer=layer, n_jobs=n_jobs, rename=rename, orthologs=orthologs)
    columns, n_genes = choose_genes(opened, genes, np.arange(opened.reference.cells.n_genes))
    full = replace(opened.reference, cells=opened.reference.cells.select(columns))
    batches, types = _batches(reference, batch_key, opened), list(full.types)
    if batches is None:
        fold_of = folds.folds_at_random(full.labels, n_folds, seed)
    else:
        fold_of = folds.folds_by_batch(batches, n_folds)
    held = folds.hold_out(full, fold_of, batches)
    with collect_messages():
        rows = [folds.cross_validate(name, method, held, types, seed, n_genes) for name, method in classifiers.items()]
    table = pd.DataFrame(rows, index=pd.Index(list(classifiers), name="method"))
    table["majority_accuracy"] = folds.majority_accuracy(held, types)
    table = table.reindex(columns=[*_COLUMNS, "majority_accuracy", *(folds.RECALL + name for name in types), "error"])
    report_failures(table.index, table["error"])
    return table.sort_values("macro_f1", ascending=False, kind="stable")


def _batches(references: References, batch_key: str | None, opened: OpenReference) -> Ints | None:
    if batch_key is None:
        if len(opened.rows) > 1:
            return opened.reference.sources
        warn(
            "Without batch_key the cells are split at random, so every method is tested on donors that it has seen, "
            "and looks better than it will on new ones. Name the column of reference.obs with the donor or batch."
        )
        return None
    batches = reference_groups(references, batch_key, "batch_key", opened.rows)
    if len(batches.names) < 2:
        raise ValueError(
            f"batch_key={batch_key!r} has fewer than two values, so no batch can be held out. Name another column, or "
            "leave batch_key out for a random split."
        )
    if n_missing := (batches.codes == MISSING).sum():
        warn(f"batch_key={batch_key!r} is missing for {n_missing:,} cells. They are held out together, as one batch.")
    return batches.codes
