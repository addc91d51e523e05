"""What a speed comparison is made of, and the inputs that all of them share."""

import functools
import importlib
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse


@dataclass(frozen=True)
class Race:
    """Our call and its peers' on the same input. Making the input is not timed."""

    ours: Callable[[], object]
    peers: dict[str, Callable[[], object]]
    """A peer that runs in another process may time itself, and return its seconds as `SelfTimed`."""
    target: float = 2
    """The ratio to the fastest peer that is wanted."""
    agreement: Callable[[object, object], str] | None = None
    """Given what our call and the first peer returned, says how equal they are."""


class SelfTimed(float):
    """Seconds that a peer measured itself."""


@dataclass(frozen=True)
class Inputs:
    """Real cells, resampled and thinned to any number."""

    folder: Path
    variant: str = "csr"
    """"csr", "csc" or "dense" storage; "deep" cells; or "many" types and sets."""
    fraction: float = 1.0
    """Shrinks every number of cells, for a quick run."""

    def cells(self, n_cells: int, *, log: bool = True, seed: int = 0, n_clusters: int = 29) -> ad.AnnData:
        """Return about 12,000 genes with about 700 detected (5,000 if deep), and obs "cell_type" and "cluster"."""
        source = _source(self.folder, deep=self.variant == "deep")
        rng = np.random.default_rng(seed)
        rows = rng.integers(source.n_obs, size=max(100, round(n_cells * self.fraction)))
        counts = source.X[rows]
        counts.data = rng.binomial(counts.data.astype(np.int64), 0.8).astype(np.float32)
        counts.eliminate_zeros()
        if log:
            counts.data *= np.repeat(1e4 / np.asarray(counts.sum(axis=1)).ravel(), np.diff(counts.indptr))
            np.log1p(counts.data, out=counts.data)
        obs = pd.DataFrame(index=np.arange(len(rows)).astype(str))
        obs["cell_type"] = (
            _split_types(source, 100)[rows] if self.variant == "many" else source.obs["cell_type"].array[rows]
        )
        obs["cluster"] = _split_types(source, n_clusters)[rows]
        obs = obs.apply(lambda column: column.cat.remove_unused_categories())
        matrix = {"csc": counts.tocsc, "dense": counts.toarray}.get(self.variant, lambda: counts)()
        return ad.AnnData(matrix, obs=obs, var=source.var[[]])

    def clusters(self) -> ad.AnnData:
        """Return 29 real cluster means of about 13,000 genes, as linear values in float64."""
        table = pd.read_csv(self.folder / "clusters/lung_mca/expression.tsv.gz", sep="\t", index_col=0)
        return ad.AnnData(table[~table.index.duplicated()].T.astype(np.float64))

    def sets(self, genes: pd.Index, n_sets: int) -> dict[str, list[str]]:
        """Return random sets of 10 to 100 genes; ten times as many in the "many" variant."""
        rng = np.random.default_rng(1)
        sizes = rng.integers(10, 101, size=n_sets * (10 if self.variant == "many" else 1))
        return {f"set{at}": list(genes[rng.choice(len(genes), size, replace=False)]) for at, size in enumerate(sizes)}


JOBS: dict[str, Callable[[Inputs], Race]] = {}


def job(title: str) -> Callable[[Callable[[Inputs], Race]], Callable[[Inputs], Race]]:
    """Register a function that takes `Inputs` and returns a `Race`. Import peers inside it."""

    def register(build: Callable[[Inputs], Race]) -> Callable[[Inputs], Race]:
        JOBS[title] = build
        return build

    return register


def load_jobs() -> None:
    for path in sorted(Path(__file__).parent.glob("jobs/*.py")):
        importlib.import_module(f"jobs.{path.stem}")


def run_python(folder: Path, *arguments: str, **variables: str) -> tuple[float, str]:
    """Time a new interpreter, and return its output. It keeps bytecode, as in any usual installation."""
    variables |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=os.environ | variables, capture_output=True, check=True
    )
    return time.perf_counter() - start, done.stdout.decode()


def table_row(title: str, seconds: float, peers: dict[str, float], target: float) -> str:
    """Return the Markdown cells from a job's title to its ratio. A ratio under the target is told on stderr."""
    ratio = min(peers.values()) / seconds
    listed = "; ".join(f"{name} {their_seconds:.3g}" for name, their_seconds in peers.items())
    if ratio < target:
        print(f"{title}: under {target:g}x", file=sys.stderr)
    return f"| {title} | {seconds:.3g} | {listed} | {ratio:.1f} |"


def is_chosen(title: str, only: list[str], skip: list[str]) -> bool:
    """Whether a title contains one of `only` and none of `skip`, in any letter case."""
    return any(part.lower() in title.lower() for part in only) and not any(
        part.lower() in title.lower() for part in skip
    )


@functools.cache
def _source(folder: Path, *, deep: bool) -> ad.AnnData:
    source = ad.read_h5ad(folder / "cells" / ("cell_lines_celseq2_5cl.h5ad" if deep else "pbmc3k.h5ad"))
    most_detected = np.sort(np.argsort(-source.X.getnnz(axis=0), kind="stable")[:12_000])
    source = source[source.obs["cell_type"].notna(), most_detected].copy()
    source.X = sparse.csr_matrix(source.X)
    source.X.sort_indices()
    return source


def _split_types(source: ad.AnnData, n_groups: int) -> pd.Categorical:
    """Cut the cells, ordered by type and depth, into groups of equal size."""
    order = np.lexsort((source.X.getnnz(axis=1), source.obs["cell_type"].cat.codes))
    return pd.Categorical((np.argsort(order) * n_groups // source.n_obs).astype(str))
