"""The reference-design experiments of Mölbert & Haghverdi 2023, on inputs that are prepared once."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._classifiers.spec import Classifier, Reference
from sclabel._evaluation.evaluator import Evaluator
from sclabel._evaluation.experiments import (
    Methods,
    name_classifiers,
    reference_groups,
    report_failures,
    subset_reference,
    try_run,
)
from sclabel._evaluation.truth import open_truth
from sclabel._inputs.pairing import Genes, Pairing, Query, pair
from sclabel._inputs.reference import LabelColumns, References
from sclabel._kernels.sampling import random_ranks
from sclabel._labels.columns import Groups, obs_groups
from sclabel._labels.groups import Rename, renamed
from sclabel._labels.hierarchy import HierarchyLike
from sclabel._results.calls import Calls
from sclabel._results.keys import check_key
from sclabel._results.write import write_entry
from sclabel._util.messages import collect_messages
from sclabel._util.options import check_count
from sclabel._util.typing import Ints, Orthologs
from sclabel._workflows.bootstrap import bootstrap
from sclabel._workflows.classify import Seed, classify, draw_seed, pearson_variances

ALL_SOURCES = "all"
SETTINGS = ["method", "design", "source", "max_cells", "n_genes", "repeat"]
"""The columns that say what was run."""

Counts = int | Iterable[int | None] | None

_CAPS = (10, 38, 100, 250, 500, 1000, 1500, 2000, 3000)
"""Those of Mölbert & Haghverdi 2023, and 10 for small references."""


def run_sweep(
    adata: AnnData,
    reference: References,
    labels: LabelColumns,
    *,
    truth: str,
    methods: Methods,
    max_cells: Counts,
    n_genes: Counts,
    n_repeats: int,
    bootstrap: bool,
    source_key: str | None,
    genes: Genes,
    batch_key: str | None,
    hierarchy: HierarchyLike | None,
    rename: Rename,
    layer: str | None,
    reference_layer: str | None,
    orthologs: Orthologs,
    min_genes: int | None,
    key_added: str,
    rng: Seed,
    n_jobs: int | None,
) -> None:
    """Plan the reference designs, run every method on each, and store the metrics."""
    check_key(adata, key_added, labels=False)
    check_count("n_repeats", n_repeats)
    obs_groups(adata, truth, "truth")
    classifiers, seed = name_classifiers(methods), draw_seed(rng)
    asked_caps, asked_genes = _counts("max_cells", max_cells, 1), _counts("n_genes", n_genes, 2) or [None]
    batches = None if batch_key is None else obs_groups(adata, batch_key, "batch_key").codes
    pairing = pair(adata, reference, labels, genes, layer, reference_layer, orthologs, min_genes, n_jobs)
    full, n_shared = pairing.reference, pairing.reference.cells.n_genes
    evaluator = open_truth(adata, truth, {"The reference": full.types}, hierarchy, rename)
    caps = [cap for cap in _CAPS if cap < full.sizes.max()] if max_cells is None else sorted(filter(None, asked_caps))
    gene_counts = sorted({min(count or pairing.n_genes or n_shared, n_shared) for count in asked_genes})
    sources = _sources(reference, source_key, pairing)
    designs = list(plan_designs(full, sources, caps, n_repeats, n_repeats if bootstrap else 0, seed))
    tables = Sweep(full, pairing.query, batches, classifiers, gene_counts, evaluator, rename, seed).run(designs)
    report_failures(tables["metrics"]["method"], tables["metrics"]["error"])
    params = {"labels": labels, "truth": truth, "n_repeats": n_repeats, "layer": layer, "rng": seed}
    params |= {"methods": [repr(method) for method in classifiers.values()], "batch_key": batch_key}
    write_entry(
        adata, key_added, pairing.query.record.as_entry() | {"method": "reference_sweep", "params": params, **tables}
    )


@dataclass(frozen=True)
class Design:
    """One way to use the reference, on which every method is run with every number of genes."""

    rows: Ints
    settings: list[dict[str, Any]]
    """The rows of the table that it fills. A cap that cuts nothing is the full reference, not run again."""
    bootstrap_seed: int | None = None


def plan_designs(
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
        places = random_ranks(reference.labels, np.random.default_rng(seed + repeat))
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
    evaluator: Evaluator
    rename: Rename
    seed: int

    def run(self, designs: list[Design]) -> dict[str, pd.DataFrame]:
        """Return the tables. Threads take whole designs, which also keeps them busy while a method is being fitted."""
        done = self.reference.cells.parallel_map(self._run_design, designs, "Reference designs")
        with collect_messages():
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
        reference = subset_reference(self.reference, design.rows)
        if design.bootstrap_seed is None and min(self.gene_counts) < reference.cells.n_genes:
            pearson_variances(reference.cells)  # Computed first, so that it is not part of any method's timing.
        sizes = self._type_sizes(reference)
        runs = []
        for name, method in self.methods.items():
            for n_genes in self.gene_counts:
                run = functools.partial(self._label, method, reference, n_genes, design.bootstrap_seed)
                labels, seconds, error = try_run(run, self.query, reference.types)
                summary, table = {"n_reference": len(design.rows), "seconds": seconds, "error": error}, None
                if labels is not None:
                    labels = labels.renamed(self.rename)
                    summary, table = self.evaluator.summary(labels) | summary, self.evaluator.type_table(labels)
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
        return (self.evaluator.credit(own.names)[:, :-1] == 1) @ sizes

    def _in_order(self, table: pd.DataFrame) -> pd.DataFrame:
        by_method = [table[table["method"] == name] for name in self.methods]
        return pd.concat([rows.sort_values(SETTINGS[1:], kind="stable") for rows in by_method], ignore_index=True)


def _setting(source: str, design: str, max_cells: int, repeat: int) -> dict[str, Any]:
    return {"design": design, "source": source, "max_cells": max_cells, "repeat": repeat}


def _counts(argument: str, counts: Counts, minimum: int) -> list[int | None]:
    listed = list(counts) if isinstance(counts, Iterable) and not isinstance(counts, str) else [counts]
    for count in listed:
        if count is not None:
            check_count(f"Each of {argument}", count, minimum)
    return [None if count is None else int(count) for count in dict.fromkeys(listed)]


def _sources(references: References, source_key: str | None, pairing: Pairing) -> Groups | None:
    if source_key is not None:
        sources = reference_groups(references, source_key, "source_key", pairing.reference_rows)
    else:
        names = references if isinstance(references, Mapping) else range(len(pairing.reference_rows))
        sources = Groups(pairing.reference.sources, [str(name) for name in names])
    if ALL_SOURCES in sources.names:
        raise ValueError(f"A source is named {ALL_SOURCES!r}, which the tables keep for all sources. Rename it.")
    return sources if len(sources.names) > 1 else None
