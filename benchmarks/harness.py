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

_CALLS = """
import time, anndata as ad, sclabel as sl
{setup}
seconds = []
for _ in range({n_calls}):
    start = time.perf_counter()
    {call}
    seconds.append(time.perf_counter() - start)
print("seconds:", *seconds)
print(open("/proc/self/status").read())
"""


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
        rows, counts = self._resampled(source.X, n_cells, seed)
        obs = pd.DataFrame(index=np.arange(len(rows)).astype(str))
        obs["cell_type"] = (
            _split_types(source, 100)[rows] if self.variant == "many" else source.obs["cell_type"].array[rows]
        )
        obs["cluster"] = _split_types(source, n_clusters)[rows]
        obs = obs.apply(lambda column: column.cat.remove_unused_categories())
        return ad.AnnData(self._stored(counts, log=log), obs=obs, var=source.var[[]])

    def study(self, name: str, n_cells: int | None = None, *, log: bool = True) -> ad.AnnData:
        """Return a study's labelled cells, with all its columns: as they are, or resampled."""
        source = ad.read_h5ad(self.folder / "cells" / f"{name}.h5ad")
        source = source[source.obs["cell_type"].notna()].copy()
        rows, counts = (slice(None), source.X) if n_cells is None else self._resampled(source.X, n_cells, 0)
        obs = source.obs.iloc[rows].reset_index(drop=True).rename(index=str)
        return ad.AnnData(self._stored(counts, log=log), obs=obs, var=source.var[[]])

    def simulated(self, n_cells: int, n_genes: int, n_types: int, depth: int, seed: int = 0) -> ad.AnnData:
        """Return log values of overdispersed counts, `depth` to a cell. Each type raises 1% of the genes."""
        rng = np.random.default_rng(n_types)
        usual = rng.lognormal(sigma=2, size=n_genes)
        markers = rng.integers(n_genes, size=(n_types, n_genes // 100))
        rng, types, rows = np.random.default_rng(seed), np.arange(n_cells) % n_types, []
        for own in types:
            means = usual.copy()
            means[markers[own]] *= 8
            genes = np.searchsorted(np.cumsum(means), np.sort(rng.random(depth)) * means.sum())
            genes, counts = np.unique(genes.clip(None, n_genes - 1), return_counts=True)
            counts = np.ceil(counts * rng.gamma(2, 0.5, len(genes))).astype(np.float32)
            rows.append(sparse.csr_matrix((counts, genes, [0, len(genes)]), shape=(1, n_genes)))
        obs = pd.DataFrame({"cell_type": pd.Categorical(types.astype(str))}).rename(index=str)
        var = pd.DataFrame(index=[f"GENE{at}" for at in range(n_genes)])
        return ad.AnnData(self._stored(sparse.vstack(rows, format="csr"), log=True), obs=obs, var=var)

    def clusters(self) -> ad.AnnData:
        """Return 29 real cluster means of about 13,000 genes, as linear values in float64."""
        table = pd.read_csv(self.folder / "clusters/lung_mca/expression.tsv.gz", sep="\t", index_col=0)
        return ad.AnnData(table[~table.index.duplicated()].T.astype(np.float64))

    def sets(self, genes: pd.Index, n_sets: int) -> dict[str, list[str]]:
        """Return random sets of 10 to 100 genes; ten times as many in the "many" variant."""
        rng = np.random.default_rng(1)
        sizes = rng.integers(10, 101, size=n_sets * (10 if self.variant == "many" else 1))
        return {f"set{at}": list(genes[rng.choice(len(genes), size, replace=False)]) for at, size in enumerate(sizes)}

    def _resampled(self, counts: sparse.csr_matrix, n_cells: int, seed: int) -> tuple[np.ndarray, sparse.csr_matrix]:
        rng = np.random.default_rng(seed)
        rows = rng.integers(counts.shape[0], size=max(100, round(n_cells * self.fraction)))
        counts = counts[rows]
        counts.data = rng.binomial(counts.data.astype(np.int64), 0.8).astype(np.float32)
        counts.eliminate_zeros()
        return rows, counts

    def _stored(self, counts: sparse.csr_matrix, *, log: bool) -> object:
        if log:
            totals = np.asarray(counts.sum(axis=1)).ravel()
            counts.data *= np.repeat(1e4 / np.maximum(totals, 1), np.diff(counts.indptr))
            np.log1p(counts.data, out=counts.data)
        return {"csc": counts.tocsc, "dense": counts.toarray}.get(self.variant, lambda: counts)()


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
    bytecode = os.environ.get("PYTHONPYCACHEPREFIX", str(folder / "bytecode"))
    variables |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=os.environ | variables, capture_output=True, check=True
    )
    return time.perf_counter() - start, done.stdout.decode()


def time_calls(folder: Path, setup: str, call: str, n_calls: int = 2, **variables: str) -> tuple[list[float], float]:
    """Return the seconds of each call in a new interpreter that has run `setup`, and its peak memory in GB."""
    script = _CALLS.format(setup=setup, call=call, n_calls=n_calls)
    seconds, status = run_python(folder, "-c", script, **variables)[1].split("seconds:")[-1].split("\n", 1)
    return [float(one) for one in seconds.split()], peak_memory(status)


def peak_memory(status: str) -> float:
    """Return the GB in Linux's record of a process. getrusage would include those of the process that started it."""
    return int(status.split("VmHWM:")[1].split()[0]) / 1e6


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
