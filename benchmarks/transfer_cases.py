"""The queries and references, with their truth, that the default transfer method is fitted to.

DATA holds ``cells/NAME.h5ad``, in which ``obs["shared_type"]`` has one vocabulary for each tissue, and three tables:
``pairs.tsv`` (reference, query, kind), ``foreign.tsv`` (reference, query, leave_out: types that both tissues have) and
``doublets.tsv`` (reference, query, lineages). Each pair is also turned round, and cut down in several ways.
"""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster.hierarchy import average, fcluster
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist

from sclabel._classifiers.spec import Reference
from sclabel._inputs.pairing import pair
from sclabel._kernels.sampling import thin_large_types
from sclabel._matrix.cells import Cells
from sclabel._matrix.scale import Values

LABELS = "shared_type"
NOVEL, FOREIGN, DOUBLET = -1, -2, -3
"""The truth of a cell that no type of the reference is right for."""
LEAST_CELLS = 20
"""Query cells that a type needs in order to be hidden, or labelled alone."""


@dataclass(frozen=True)
class Case:
    """A reference and a query of linear values, on the same genes."""

    test: str
    kind: str
    studies: frozenset[str]
    """The groups of related studies that it draws on."""
    reference: sparse.csr_array
    labels: np.ndarray
    query: sparse.csr_array
    truth: np.ndarray

    def open(self) -> tuple[Reference, Cells]:
        reference, query = (Cells.of(matrix, Values("linear")).on("log") for matrix in (self.reference, self.query))
        types = tuple(map(str, range(self.labels.max() + 1)))
        return Reference(reference, self.labels, types, np.zeros_like(self.labels), bulk=False), query

    def with_cells(self, test: str, rows: np.ndarray) -> "Case":
        return replace(self, test=test, query=self.query[rows], truth=self.truth[rows])

    def with_types(self, test: str, kept: np.ndarray) -> "Case":
        kept, rows = np.sort(kept), np.flatnonzero(np.isin(self.labels, kept))
        truth = np.where(np.isin(self.truth, kept), np.searchsorted(kept, self.truth), NOVEL)
        labels = np.searchsorted(kept, self.labels[rows])
        return replace(self, test=test, reference=self.reference[rows], labels=labels, truth=truth)

    def with_broad_types(self) -> "Case":
        """Join the types into a third as many, by likeness."""
        means = np.array(
            [self.reference[self.labels == label].power(0.25).mean(axis=0) for label in np.unique(self.labels)]
        )
        broad = fcluster(average(pdist(means, "correlation")), max(len(means) // 3, 3), "maxclust") - 1
        return replace(self, test="broad", labels=broad[self.labels], truth=broad[self.truth])

    def with_doublets(self, lineages: np.ndarray, rng: np.random.Generator) -> "Case":
        """Add one sum of two cells of different `lineages` (one for each type; NaN for none) for every 15 cells."""
        first, second = rng.integers(len(self.truth), size=(2, 2 * len(self.truth)))
        apart = np.abs(lineages[self.truth[first]] - lineages[self.truth[second]]) > 0
        first, second = (rows[apart][: len(self.truth) // 15] for rows in (first, second))
        query = sparse.vstack([self.query, self.query[first] + self.query[second]], format="csr")
        return replace(self, test="doublets", query=query, truth=np.append(self.truth, [DOUBLET] * len(first)))


class Data:
    """The files of one folder."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.read = functools.lru_cache(4)(lambda name: ad.read_h5ad(folder / "cells" / f"{name}.h5ad"))
        # Files that are paired, or whose names begin alike, are of one group of studies.
        pairs = pd.concat([self.table("pairs"), self.table("doublets")])
        stems = pairs[["reference", "query"]].map(lambda name: name.split("_")[0])
        codes, names = pd.factorize(stems.to_numpy().ravel())
        links = sparse.coo_array((np.ones(len(stems)), codes.reshape(-1, 2).T), shape=(len(names), len(names)))
        groups = connected_components(links, directed=False)[1]
        self.groups = {name: names[groups == group][0] for name, group in zip(names, groups, strict=True)}

    def table(self, name: str) -> pd.DataFrame:
        return pd.read_table(self.folder / f"{name}.tsv", keep_default_na=False)

    def case(self, test: str, kind: str, names: tuple[str, str], leave_out: str = "") -> tuple[Case, pd.Index]:
        """Return the case for a reference and a query, and the names of its types."""
        reference, query = map(self.read, names)
        reference = reference[reference.obs[LABELS].notna() & ~reference.obs[LABELS].isin(leave_out.split(","))].copy()
        types = pd.Index(sorted(reference.obs[LABELS].unique()))
        if test == "foreign":
            truth = np.where(query.obs[LABELS].notna() & ~query.obs[LABELS].isin(leave_out.split(",")), FOREIGN, NOVEL)
        else:
            truth = types.get_indexer(query.obs[LABELS])
        if test == "hashed":  # Hashing names both cells of a doublet.
            truth[[len(set(name.split("+"))) > 1 for name in query.obs["cell_type"].astype(str)]] = DOUBLET
        pairing = pair(query[truth != NOVEL].copy(), reference, LABELS, None, None, None, None, 1, 1)
        [block] = pairing.query.blocks
        case = Case(
            test,
            kind,
            frozenset(self.groups.get(name.split("_")[0], name) for name in names),
            pairing.reference.cells.on("unlogged").sparse(),
            pairing.reference.labels,
            block.screened.cells.on("unlogged").sparse(),
            truth[truth != NOVEL][block.screened.rows],
        )
        return case, types

    def pairs(self) -> Iterator[Case]:
        """Yield the listed pairs as the test ``"known"``, and those turned round as ``"turned"``."""
        listed = {(row.reference, row.query): row.kind for row in self.table("pairs").itertuples()}
        for names, kind in listed.items():
            yield self.case("known", kind, names)[0]
            if names[::-1] not in listed:
                yield self.case("turned", kind, names[::-1])[0]

    def cases(self) -> Iterator[Case]:
        """Yield every case."""
        rng = np.random.default_rng(0)
        for case in self.pairs():
            yield case
            yield from _cut_down(case, rng)
        for row, turn in itertools.product(self.table("foreign").itertuples(), (1, -1)):
            case = self.case("foreign", "", (row.reference, row.query)[::turn], row.leave_out)[0]
            yield case
            yield case.with_cells("foreign", _neighbours(case.query, len(case.truth) // 5, rng))
            yield case.with_cells("foreign", rng.choice(len(case.truth), 12, replace=False))
        for row in self.table("doublets").itertuples():
            case, types = self.case("doublets" if row.lineages else "hashed", "", (row.reference, row.query))
            lineages = {name: at for at, names in enumerate(row.lineages.split(";")) for name in names.split(",")}
            yield (
                case.with_doublets(types.map(lineages).to_numpy(float), rng)
                if row.lineages
                else replace(case, test="doublets")
            )


def atlases() -> Iterator[Case]:
    """Yield simulated pairs with more types than any real one: families of ten, in studies that favour other genes."""
    for n_types, n_query in [(50, 500), (100, 2000), (100, 8000), (200, 4000), (400, 8000)]:
        rng = np.random.default_rng(n_types + n_query)
        families = np.where(rng.random((n_types // 10, 5000)) < 0.03, 5, 1).repeat(10, axis=0)
        means = rng.lognormal(sigma=1.2, size=5000) * families * np.where(rng.random(families.shape) < 0.01, 4, 1)
        sides = []
        for n_cells in (20 * n_types, n_query):
            labels, own = np.arange(n_cells) % n_types, means * rng.lognormal(sigma=0.5, size=5000)
            counts = rng.poisson((1500 * own / own.sum(axis=1, keepdims=True))[labels])
            sides += [sparse.csr_array(counts.astype(np.float32)), labels]
        yield Case("atlas", f"{n_types} types, {n_query:,} cells", frozenset(["simulated"]), *sides)


def _cut_down(case: Case, rng: np.random.Generator) -> Iterator[Case]:
    n_types, n_genes = case.labels.max() + 1, case.query.shape[1]
    common = rng.permutation(np.flatnonzero(np.bincount(case.truth) >= LEAST_CELLS))
    if case.kind != "fine":  # Their types are cuts through a continuum, where a missing one cannot be told.
        for label in common[:3]:
            yield case.with_types("hidden", np.delete(np.arange(n_types), label))
        yield case.with_types("few types", rng.choice(common, min(len(common), rng.integers(1, 4)), replace=False))
    if n_types > 5:
        yield case.with_broad_types()
    for label in common[:2]:
        yield case.with_cells("alone", np.flatnonzero(case.truth == label))
    yield case.with_cells("thin", rng.choice(len(case.truth), 12, replace=False))
    rows = thin_large_types(case.labels, 10 * n_types, rng)
    yield replace(case, test="thin", reference=case.reference[rows], labels=case.labels[rows])
    shuffled = case.with_cells("shuffled", np.arange(len(case.truth))[:: -(-len(case.truth) // 500)])
    query = shuffled.query[:, rng.permutation(n_genes)]
    yield replace(shuffled, query=query, truth=np.full_like(shuffled.truth, FOREIGN))


def _neighbours(cells: sparse.csr_array, n_cells: int, rng: np.random.Generator) -> np.ndarray:
    """Return the cells most like a random one, which stand for a sorted population."""
    roots = cells.power(0.25)
    likeness = roots @ roots[[rng.integers(cells.shape[0])]].toarray()[0] / np.sqrt(roots.power(2).sum(axis=1))
    return np.argsort(-likeness)[:n_cells]
