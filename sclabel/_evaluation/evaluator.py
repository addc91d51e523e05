"""Metrics of labels against the truth, shared by `evaluate`, `benchmark` and `reference_sweep`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from sclabel._evaluation import curves, metrics
from sclabel._labels.columns import MISSING, Groups
from sclabel._labels.groups import cross_counts
from sclabel._labels.hierarchy import Hierarchy
from sclabel._results.calls import NO_TYPE
from sclabel._results.keys import UNKNOWN
from sclabel._results.labels import Labels
from sclabel._util.typing import Bools, Floats, Ints

QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}
"""What a box plot draws of the confidence."""
ALL_TYPES = ""
"""Stands for all cells together in a column of type names."""


@dataclass(frozen=True)
class Evaluator:
    """The truth about each cell. Cells whose truth is ``MISSING`` are left out of all metrics."""

    truth: Groups
    hierarchy: Hierarchy = field(default_factory=Hierarchy)

    @property
    def judged(self) -> Bools:
        """Which cells have a truth."""
        return self.truth.codes != MISSING

    def credit(self, names: list[str]) -> Floats:
        """Return true types x called `names`: what each call earns. A last column of zeros is for abstaining.

        The true type, or a kind of it, earns 1. A broader name earns what guessing among the true types under it
        would, and at most a half.
        """
        broader = self.hierarchy.within(self.truth.names, names)
        credit = broader / np.maximum(broader.sum(axis=0), 2)
        credit[self.hierarchy.within(names, self.truth.names).T] = 1
        return np.column_stack([credit, np.zeros(len(credit))])

    def cell_credit(self, called: Groups) -> Floats:
        """Return what the call of each judged cell earns."""
        return self.credit(called.names)[self.truth.codes[self.judged], called.codes[self.judged]]

    def per_type(self, called: Groups) -> metrics.PerType:
        """Return precision, recall and F1 for each true type."""
        predicted = np.append(self._matching_types(called.names), NO_TYPE)[called.codes[self.judged]]
        return metrics.per_type(
            predicted, self.truth.codes[self.judged], len(self.truth.names), self.cell_credit(called)
        )

    def summary(self, labels: Labels) -> dict[str, float]:
        """Return the figures for all judged cells together."""
        label, best = self.per_type(labels.label), self.per_type(labels.best)
        confidence, right = self._confidence(labels)
        return {
            "n_cells": int(label.n.sum()),
            "accuracy": label.accuracy,
            "macro_f1": label.macro_f1,
            "unknown": float(np.average(label.unknown, weights=label.n)),
            "accuracy_best": best.accuracy,
            "macro_f1_best": best.macro_f1,
            "calibration_error": metrics.reliability(confidence, right).error,
            **metrics.separation(confidence, right)._asdict(),
        }

    def type_table(self, labels: Labels) -> pd.DataFrame:
        """Return the figures for each true type that has a judged cell."""
        label, best = self.per_type(labels.label), self.per_type(labels.best)
        separations = np.array([metrics.separation(*cells) for cells in self._confidence_by_type(labels)])
        columns: dict[str, Any] = {"type": self.truth.names, "n_cells": label.n}
        columns |= {name: getattr(label, name) for name in ("precision", "recall", "f1", "unknown")}
        columns |= {f"{name}_best": getattr(best, name) for name in ("precision", "recall", "f1")}
        columns |= dict(zip(metrics.Separation._fields, separations.T, strict=True))
        return pd.DataFrame(columns)[label.n > 0]

    def confusion_table(self, labels: Labels) -> pd.DataFrame:
        """Return the number of cells, and the credit, for each pair of a truth and a label that occurs."""
        counts = cross_counts(self.truth, labels.label)
        pairs = np.nonzero(counts)
        return pd.DataFrame(
            {
                "type": np.array(self.truth.names, dtype=object)[pairs[0]],
                "label": np.array([*labels.label.names, UNKNOWN], dtype=object)[pairs[1]],
                "n_cells": counts[pairs],
                "credit": self.credit(labels.label.names)[pairs],
            }
        )

    def calibration_table(self, labels: Labels) -> pd.DataFrame:
        """Return the share of right calls in each bin of confidence."""
        return pd.DataFrame(metrics.reliability(*self._confidence(labels))._asdict()).rename(columns={"n": "n_cells"})

    def confidence_table(self, labels: Labels) -> pd.DataFrame:
        """Return the quantiles of the confidence of right and of wrong calls, for all cells and for each true type."""
        groups = [self._confidence(labels), *self._confidence_by_type(labels)]
        rows = [
            (name, outcome, len(values), *np.quantile(values, list(QUANTILES.values())))
            for name, (confidence, right) in zip([ALL_TYPES, *self.truth.names], groups, strict=True)
            for outcome in (True, False)
            if len(values := confidence[(right == outcome) & ~np.isnan(confidence)])
        ]
        return pd.DataFrame(rows, columns=["type", "right", "n_cells", *QUANTILES])

    def novelty_auroc(self, labels: Labels, known: list[str]) -> float:
        """Return how well the novelty finds the cells whose true type is unrelated to all `known` ones."""
        unseen = self.credit(known).sum(axis=1) == 0
        return curves.auroc(labels.novelty[self.judged], unseen[self.truth.codes[self.judged]])

    def align(self, scores: Floats, columns: Groups, rows: Ints) -> tuple[Floats, Ints]:
        """Return the scores of the judged rows, and each one's true column. `rows` is each cell's row of `scores`.

        A cluster's truth is that of most of its cells. Columns that stand for one type merge into their maximum, and
        those broader than a true type are left out, being neither right nor wrong.
        """
        n_types = len(self.truth.names)
        matching = self._matching_types(columns.names)
        targets = np.where(matching < n_types, matching, n_types + np.arange(len(matching)))
        targets[(matching == n_types) & self.credit(columns.names)[:, :-1].any(axis=0)] = NO_TYPE
        targets = np.append(targets, NO_TYPE)[columns.codes]
        kept = np.unique(targets[targets != NO_TYPE])
        judged_rows, truth = self.majority(rows)
        merged = np.empty((len(kept), len(judged_rows)), dtype=scores.dtype)
        for column, target in zip(merged, kept, strict=True):
            column[:] = np.fmax.reduce(scores[np.ix_(judged_rows, targets == target)], axis=1)
        return merged.T, np.where(np.isin(truth, kept), np.searchsorted(kept, truth), NO_TYPE)

    def majority(self, rows: Ints) -> tuple[Ints, Ints]:
        """Return the rows that have a judged cell, and the commonest truth of each."""
        kept, n_types = self.judged & (rows != MISSING), len(self.truth.names)
        pairs, counts = np.unique(rows[kept].astype(np.int64) * n_types + self.truth.codes[kept], return_counts=True)
        pairs = pairs[np.argsort(-counts, kind="stable")]
        judged_rows, commonest = np.unique(pairs // n_types, return_index=True)
        return judged_rows, pairs[commonest] % n_types

    def _matching_types(self, names: list[str]) -> Ints:
        """Return the finest true type that each name is a kind of or, for none, the number of true types."""
        depths = np.array([1 + len(self.hierarchy.ancestors(name)) for name in self.truth.names])
        inside = self.hierarchy.within(names, self.truth.names) * depths
        return np.where(inside.any(axis=1), inside.argmax(axis=1), len(depths))

    def _confidence(self, labels: Labels) -> tuple[Floats, Bools]:
        """Return the confidence of the judged cells, and whether their best type is true of them."""
        return labels.confidence[self.judged], self.cell_credit(labels.best) > 0

    def _confidence_by_type(self, labels: Labels) -> list[tuple[Floats, Bools]]:
        confidence, right = self._confidence(labels)
        truth = self.truth.codes[self.judged]
        edges = np.cumsum(np.bincount(truth, minlength=len(self.truth.names)))[:-1]
        return [(confidence[cells], right[cells]) for cells in np.split(np.argsort(truth, kind="stable"), edges)]
