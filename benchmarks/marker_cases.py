"""The queries that the default marker method is fitted to, as arrays.

DATA has ``clusters/`` (cluster means, with published marker lists), ``naming/`` (cluster means, with ontology terms),
``cells/`` and ``markers/``. Each data set is also cut to one type, to short lists, and to lists that lack a type.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from cellxgene_ontology_guide.ontology_parser import OntologyParser
from markers import Task, blood_tasks, cluster_tasks, t_clusters
from scipy.sparse import csr_array

import sclabel as sl
from sclabel._markers.builtin.tables import read_table
from sclabel._workflows.annotate import prepare

CELLS_PER_CASE = 500
TYPES_PER_CASE = 4
LINEAGES = {"CL:0000738": ["PTPRC"], "CL:0000115": ["PECAM1"], "CL:0000057": ["COL1A2"], "CL:0000540": ["SNAP25"]}
"""One gene each for leukocytes, endothelial cells, fibroblasts and neurons."""

BROAD_TYPES = [f"CL:{number:07}" for number in (84, 623, 236, 786, 576, 235, 97, 115, 57, 540, 127, 128, 232)]
"""T, NK, B and plasma cells, monocytes, macrophages, mast cells, endothelium, fibroblasts, brain cells, red cells."""


@dataclass(frozen=True)
class Case:
    """Rows to label, the markers to label them by, and the right answers."""

    study: str
    kind: str
    are_cells: bool
    values: np.ndarray
    """Rows x measured markers, as log values."""
    mean_gene: np.ndarray
    """Each row's mean over all genes."""
    weights: csr_array
    """Sets x measured markers."""
    n_listed: np.ndarray
    """Each set's positive markers, measured or not."""
    right: np.ndarray
    """Rows x sets. A row without a right set should be Unknown."""
    judged: np.ndarray

    def rows(self, kind: str, rows: np.ndarray) -> "Case":
        cut = {name: getattr(self, name)[rows] for name in ("values", "mean_gene", "right", "judged")}
        return replace(self, kind=kind, **cut)

    def with_weights(self, kind: str, weights: np.ndarray, n_listed: np.ndarray) -> "Case":
        genes = weights.any(axis=0)
        cut = {"values": self.values[:, genes], "weights": csr_array(weights[:, genes])}
        return replace(self, kind=kind, n_listed=n_listed, **cut)

    def without(self, sets: np.ndarray) -> "Case":
        """Remove sets, and judge the rows that are left without one."""
        case = self.with_weights("set missing", self.weights.toarray()[~sets], self.n_listed[~sets])
        return replace(case, right=self.right[:, ~sets], judged=self.judged & ~self.right[:, ~sets].any(axis=1))

    def filtered(self) -> "Case":
        """Drop the genes that these rows hardly have, as ``sc.pp.filter_genes`` does."""
        weights = self.weights.toarray() * (self.values.max(axis=0) > 0.02)
        return self.with_weights(f"filtered, {self.kind}", weights, self.n_listed)

    def as_panel(self) -> "Case":
        """Normalise as if only the markers had been measured."""
        counts = np.expm1(self.values)
        values = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))
        return replace(self, kind="panel", values=values, mean_gene=values.mean(axis=1))

    def with_few_genes(self, rng: np.random.Generator) -> "Case":
        """Measure a random third of the markers, and judge the rows whose sets still have one."""
        weights = self.weights.toarray() * (rng.random(self.weights.shape[1]) < 1 / 3)
        case = self.with_weights("few genes measured", weights, self.n_listed)
        return replace(case, judged=self.judged & self.right[:, (weights > 0).any(axis=1)].any(axis=1))

    def shortened(self, size: int, rng: np.random.Generator) -> "Case":
        """Keep `size` random markers of each set, among those that reach 1 per 10,000 in some row."""
        weights = self.weights.toarray().clip(min=0) * (self.values.max(axis=0) >= np.log(2))
        order = np.where(weights > 0, rng.random(weights.shape), 2).argsort(axis=1).argsort(axis=1)
        weights *= order < size
        return self.with_weights("short lists", weights, np.count_nonzero(weights, axis=1))


def load(data: Path) -> list[Case]:
    rng = np.random.default_rng(0)
    panglao = sl.read_markers(next((data / "markers").glob("PanglaoDB*")))
    cases = []
    for task in cluster_tasks(data):
        whole = _of_task(task, task.name.split("_")[1], "published lists")
        cases += [whole, *_cuts(whole, rng), *(whole.shortened(size, rng) for size in (2, 5, 10))]
        cases.append(whole.with_few_genes(rng))
        cases.append(_of_task(replace(task, markers=panglao, exact=False), whole.study, "whole database"))
    for task in blood_tasks(data):
        cells = task.rows(np.sort(rng.permutation(task.adata.n_obs)[:CELLS_PER_CASE]))
        whole = _of_task(cells, task.name.split(",")[0].split("_")[0], "cells", are_cells=True)
        cases += [whole, *(replace(case, kind=f"cells, {case.kind}") for case in _cuts(whole, rng, 2))]
        cases.append(replace(whole.shortened(1 + len(cases) % 2, rng), kind="cells, short lists"))
        if whole.study == "zheng":
            cases.append(_of_task(t_clusters(task), whole.study, "one type"))
    for whole in _ontology_cases(data, rng):
        cases += [whole, *_cuts(whole, rng, 2)]
        if whole.kind == "textbook lists":
            cases += [replace(case, kind=f"panel, {case.kind}") for case in _cuts(whole.as_panel(), rng, 1)]
            cases += [whole.as_panel(), whole.with_few_genes(rng)]
    cases += [case.filtered() for case in cases if case.kind.startswith("one type")][::3]
    return [case for case in cases if case.judged.any() and (case.weights.data > 0).any()]


def _cuts(whole: Case, rng: np.random.Generator, n_types: int = TYPES_PER_CASE) -> Iterator[Case]:
    """For a few common types: their rows alone, and both those and the whole query without their sets."""
    types, sizes = np.unique(whole.right[whole.right.any(axis=1)], axis=0, return_counts=True)
    for sets in types[np.argsort(-sizes * rng.random(len(sizes)))[:n_types]]:
        rows = np.flatnonzero((whole.right == sets).all(axis=1))
        yield whole.rows("one type", rows)
        if not sets.all():
            yield whole.without(sets)
            yield whole.without(sets).rows("one type, set missing", rows)


def _of_task(task: Task, study: str, kind: str, *, are_cells: bool = False) -> Case:
    return _case(task.adata, task.markers, task.truth(), study, kind, are_cells=are_cells)


def _case(
    adata: ad.AnnData, markers: sl.Markers, right: np.ndarray, study: str, kind: str, *, are_cells: bool = False
) -> Case:
    [block] = prepare(
        adata, markers, groupby=None, layer=None, orthologs=None, n_jobs=1, rescale=True, split=False
    ).blocks
    values, sets, right = block.rows.on("log").sparse(), block.matched.sets, right[block.screened.rows]
    weights = sets.members(values.shape[1]) - sets.members(values.shape[1], negative=True)
    genes, n_listed = np.unique(weights.indices), (sets.weights > 0).sum(axis=1)
    arrays = values[:, genes].toarray(), values.mean(axis=1), weights[:, genes], n_listed
    return Case(study, kind, are_cells, *arrays, right, right.any(axis=1))


def _ontology_cases(data: Path, rng: np.random.Generator) -> Iterator[Case]:
    """Label each data set by the built-in markers of its own types, by broad types, and by random genes."""
    parser = OntologyParser()
    table = read_table("cell_types")
    for row in pd.read_table(data / "naming/index.tsv").itertuples():
        folder = data / "naming" / row.name
        means = pd.read_table(folder / "expression.tsv.gz", index_col=0, keep_default_na=False).T
        gold = pd.read_table(folder / "gold.tsv", index_col=0, keep_default_na=False).query(
            "cl_id != '' and doubt == ''"
        )
        above = [parser.get_term_ancestors_with_distances(term, include_self=True) for term in gold["cl_id"]]
        lists = {
            term: genes.split() for term, genes in table[["ontology_id", f"{row.species}_positive"]].values if genes
        }
        nearest = {min(known, key=own.get) for own in above if (known := [term for term in own if term in lists])}
        flat = {term: lists[term] for term in sorted(nearest)}
        broad = {term: lists[term] for term in BROAD_TYPES if term in lists}
        for kind, markers in [("textbook lists", flat), ("broad types", broad), ("one gene a lineage", LINEAGES)]:
            right = np.array([[term in own for term in markers] for own in above])
            adata, study = ad.AnnData(means.loc[gold.index]), row.name.split("_")[1]
            yield _case(adata, sl.Markers(markers), right, study, kind)
        random = sl.Markers({at: rng.choice(means.columns, 5 * (1 + at % 4), replace=False) for at in range(8)})
        case = _case(adata, random, np.zeros((adata.n_obs, 8), dtype=bool), study, "random sets")
        yield replace(case, judged=~case.judged)
