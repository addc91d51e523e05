"""The reference-design experiments of Mölbert & Haghverdi 2023, on inputs that are prepared once."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sclabel._classifiers.spec import Classifier, Reference
from sclabel._evaluation.experiments import attempt, narrowed
from sclabel._evaluation.judge import Judge
from sclabel._inputs.pairing import Query
from sclabel._labels.columns import Groups
from sclabel._labels.groups import Rename, renamed
from sclabel._results.calls import Calls
from sclabel._util.messages import heard
from sclabel._util.typing import Ints
from sclabel._workflows.bootstrap import bootstrap, draw_order
from sclabel._workflows.classify import classify, pearson_variances

ALL_SOURCES = "all"
SETTINGS = ["method", "design", "source", "max_cells", "n_genes", "repeat"]
"""The columns that say what was run."""


@dataclass(frozen=True)
class Design:
    """One way to use the reference, on which every method is run with every number of genes."""

    rows: Ints
    settings: list[dict[str, Any]]
    """The rows of the table that it answers for. A cap that cuts nothing is the full reference, not run again."""
    bootstrap_seed: int | None = None


def plan(
    reference: Reference, sources: Groups | None, caps: Sequence[int], n_repeats: int, n_votes: int, seed: int
) -> Iterator[Design]:
    """Yield the full reference, its capped subsets, each source alone, and `n_votes` bootstraps of each whole."""
    wholes = [(ALL_SOURCES, np.arange(len(reference.labels)))]
    if sources is not None:
        wholes += [(name, np.flatnonzero(sources.codes == at)) for at, name in enumerate(sources.names)]
    for at, (source, rows) in enumerate(wholes):
        if len(rows):
            largest = int(np.bincount(reference.labels[rows]).max())
            setting = functools.partial(_setting, source)
            idle = [setting("capped", cap, r) for cap in caps if cap >= largest and not at for r in range(n_repeats)]
            yield Design(rows, [setting("full", largest, 0), *idle])
            yield from (Design(rows, [setting("bootstrap", largest, r)], seed + r) for r in range(n_votes))
    for repeat in range(n_repeats):
        places = draw_order(reference.labels, np.random.default_rng(seed + repeat))
        for cap in caps:
            if cap < reference.sizes.max():
                yield Design(np.flatnonzero(places < cap), [_setting(ALL_SOURCES, "capped", cap, repeat)])


@dataclass(frozen=True)
class Sweep:
    """What is the same for every design."""

    reference: Reference
    query: Query
    batches: Ints | None
    methods: dict[str, Classifier]
    gene_counts: list[int]
    """Numbers of Pearson genes. The number of shared genes leaves the choice to the method."""
    judge: Judge
    rename: Rename
    seed: int

    def run(self, designs: list[Design]) -> dict[str, pd.DataFrame]:
        """Return the tables. Threads take whole designs, which also keeps them busy while a method is being fitted."""
        done = self.reference.cells.spread(self._run_design, designs, "Reference designs")
        with heard():
            runs = [run for design_runs in done for run in design_runs]
        metrics = pd.DataFrame([setting | summary for setting, summary, _ in runs])
        metrics = metrics[[*metrics.columns.drop("error"), "error"]]
        judged = [(setting, table) for setting, _, table in runs if table is not None]
        if not judged:
            raise ValueError(f"Every run failed. {metrics['error'].iloc[0]}")
        settings = pd.DataFrame([setting for setting, table in judged for _ in range(len(table))])
        per_type = settings.join(pd.concat([table for _, table in judged], ignore_index=True))
        return {"metrics": self._in_order(metrics), "per_type": self._in_order(per_type)}

    def _run_design(self, design: Design) -> list[tuple[dict[str, Any], dict[str, Any], pd.DataFrame | None]]:
        reference = narrowed(self.reference, design.rows)
        if design.bootstrap_seed is None and min(self.gene_counts) < reference.cells.n_genes:
            pearson_variances(reference.cells)  # Now, so that it counts towards no method's seconds.
        sizes = self._type_sizes(reference)
        runs = []
        for name, method in self.methods.items():
            for n_genes in self.gene_counts:
                run = functools.partial(self._label, method, reference, n_genes, design.bootstrap_seed)
                labels, seconds, error = attempt(run, self.query, reference.types)
                summary, table = {"n_reference": len(design.rows), "seconds": seconds, "error": error}, None
                if labels is not None:
                    labels = labels.renamed(self.rename)
                    summary, table = self.judge.summary(labels) | summary, self.judge.type_table(labels)
                    table.insert(1, "n_reference", sizes)
                for setting in design.settings:
                    values = setting | {"method": name, "n_genes": n_genes}
                    runs.append(({column: values[column] for column in SETTINGS}, summary, table))
        return runs

    def _label(self, method: Classifier, reference: Reference, n_genes: int, bootstrap_seed: int | None) -> Calls:
        run, seed = (classify, self.seed) if bootstrap_seed is None else (bootstrap, bootstrap_seed)
        return self.query.label(functools.partial(run, method, seed=seed, n_genes=n_genes), reference, self.batches)

    def _type_sizes(self, reference: Reference) -> Ints:
        """Return the number of reference cells that stand for each true type."""
        own = renamed(Groups(reference.labels, list(reference.types)), self.rename)
        sizes = np.bincount(own.codes[own.codes >= 0], minlength=len(own.names))
        return (self.judge.credit(own.names)[:, :-1] == 1) @ sizes

    def _in_order(self, table: pd.DataFrame) -> pd.DataFrame:
        by_method = [table[table["method"] == name] for name in self.methods]
        return pd.concat([rows.sort_values(SETTINGS[1:], kind="stable") for rows in by_method], ignore_index=True)


def _setting(source: str, design: str, max_cells: int, repeat: int) -> dict[str, Any]:
    return {"design": design, "source": source, "max_cells": max_cells, "repeat": repeat}
