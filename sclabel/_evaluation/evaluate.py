"""Comparing stored results with known labels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._evaluation import curves
from sclabel._evaluation.evaluator import Evaluator
from sclabel._evaluation.truth import check_few_types, open_truth
from sclabel._labels.columns import Groups
from sclabel._labels.groups import Rename, as_keys, as_renaming, renamed
from sclabel._labels.hierarchy import HierarchyLike
from sclabel._results.calls import NO_TYPE
from sclabel._results.keys import check_key, has_labels, is_ours
from sclabel._results.labels import Labels, read_labels
from sclabel._results.read import StaleResultError, StoredResult, read_result
from sclabel._results.summaries import sources
from sclabel._results.write import write_entry
from sclabel._util.messages import notify
from sclabel._util.typing import Floats, Ints

_SCORE_METRICS = (*curves.Areas._fields, "top1_accuracy", "truth_rank", "novelty_auroc")


def run_evaluate(
    adata: AnnData,
    keys: str | Sequence[str],
    truth: str,
    *,
    hierarchy: HierarchyLike | None,
    rename: Rename,
    key_added: str,
) -> None:
    """Compute the tables of metrics, and store them."""
    check_key(adata, key_added, labels=False)
    tables = evaluation_tables(adata, keys, truth, hierarchy, rename)
    params = {"keys": as_keys(keys), "truth": truth, "with_hierarchy": hierarchy is not None}
    tables["sources"] = sources(adata, as_keys(keys), truth)
    write_entry(adata, key_added, {"method": "evaluate", "params": params, **tables})


def evaluation_tables(
    adata: AnnData,
    keys: str | Sequence[str],
    truth: str,
    hierarchy: HierarchyLike | None = None,
    rename: Rename = None,
) -> dict[str, pd.DataFrame]:
    """Return the tables that `evaluate` stores. The plots call this when they are given a truth of their own."""
    results = {key: read_labels(adata, key, "keys") for key in as_keys(keys)}
    for key, labels in results.items():
        check_few_types(f"keys={key!r}", labels.label.names)
    called = {repr(key): labels.best.names for key, labels in results.items()}
    evaluator = open_truth(adata, truth, called, hierarchy, rename)
    parts = {
        key: _evaluate_result(adata, key, labels.renamed(rename), evaluator, rename) for key, labels in results.items()
    }
    tables = {name: _stacked({key: part[name] for key, part in parts.items()}) for name in next(iter(parts.values()))}
    tables["metrics"] = tables["metrics"].set_index("result")
    spellings = [(old, new or "") for old, new in as_renaming(rename).items()]
    return tables | {"renamed": pd.DataFrame(spellings, columns=["old", "new"])}


def _evaluate_result(
    adata: AnnData, key: str, labels: Labels, evaluator: Evaluator, rename: Rename
) -> dict[str, pd.DataFrame]:
    summary = evaluator.summary(labels) | dict.fromkeys(_SCORE_METRICS, np.nan) | {"n_scored": 0}
    scores: Floats = np.empty((0, 1))
    true_columns: Ints = np.arange(0)
    if (result := _with_scores(adata, key)) is not None:
        columns = renamed(Groups(np.arange(len(result.types)), result.types), rename)
        scores, true_columns = evaluator.align(result.calls.scores, columns, result.rows)
        summary["novelty_auroc"] = evaluator.novelty_auroc(labels, columns.names)
    if (true_columns != NO_TYPE).any():
        summary |= _evaluate_scores(scores, true_columns)
    roc, pr = curves.roc_curve(scores, true_columns), curves.pr_curve(scores, true_columns)
    return {
        "metrics": pd.DataFrame([summary]),
        "per_type": evaluator.type_table(labels),
        "confusion": evaluator.confusion_table(labels),
        "calibration": evaluator.calibration_table(labels),
        "confidence": evaluator.confidence_table(labels),
        "roc": pd.DataFrame({"false_positive_rate": roc[0], "true_positive_rate": roc[1]}),
        "pr": pd.DataFrame({"recall": pr[0], "precision": pr[1]}),
    }


def _with_scores(adata: AnnData, key: str) -> StoredResult | None:
    """Return the result, or None for a plain column and for labels whose scores are lost."""
    if is_ours(adata.uns.get(key)) and has_labels(adata, key):
        try:
            return read_result(adata, key)
        except StaleResultError as error:
            notify(f"{error} Until then, only its labels are judged, and not its scores.")
    return None


def _evaluate_scores(scores: Floats, truth: Ints) -> dict[str, float]:
    return {name: float(area) for name, area in curves.pooled_areas(scores, truth)._asdict().items()} | {
        "top1_accuracy": float(curves.top1_accuracy(scores, truth)),
        "truth_rank": float(np.nanmean(curves.truth_ranks(scores, truth))),
        "n_scored": len(truth),
    }


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the results' tables as one, with the result's key in the first column."""
    # Empty tables would turn columns of numbers into objects.
    filled = {key: table for key, table in tables.items() if len(table)} or tables
    return pd.concat(filled, names=["result"]).reset_index(level="result").reset_index(drop=True)
