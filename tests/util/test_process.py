"""The process around a call: other threads, limits on memory, and the disk that kernels are cached on."""

import errno
import importlib.util
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import psutil
import pytest
import synthetic
from numba.core.caching import IndexDataCacheFile
from scipy import sparse
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import OpenBLASController, threadpool_info, threadpool_limits

import sclabel as sl
from sclabel._classifiers.registry import CLASSIFIERS
from sclabel._classifiers.spec import Reference
from sclabel._matrix.cells import Cells
from sclabel._matrix.convert import take_columns
from sclabel._util import memory, threads
from sclabel._workflows import classify


def limits(api):
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == api}


@pytest.fixture
def three_threads():
    """Not in a `with` block, during which threadpoolctl would ignore all other threads."""
    limiter = threadpool_limits(3)
    OpenBLASController.clear_controlling_thread()
    yield
    limiter.restore_original_limits()
    OpenBLASController.clear_controlling_thread()


@pytest.mark.usefixtures("three_threads")
def test_overlapping_calls_give_blas_its_threads_back():
    first_began, second_began, first_ended = (threading.Event() for _ in range(3))

    def first():
        with threads.limit_blas(1):
            first_began.set()
            second_began.wait(60)
        first_ended.set()

    def second():
        first_began.wait(60)
        with threads.limit_blas(2):
            second_began.set()
            first_ended.wait(60)
            return limits("blas")

    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(first), pool.submit(second)]
        assert [call.result() for call in calls] == [None, {2}]
        assert limits("blas") == {3}


@pytest.mark.usefixtures("three_threads")
def test_a_lower_limit_of_the_users_stays():
    with threads.limit_blas(8):
        assert limits("blas") == {3}


@pytest.mark.usefixtures("three_threads")
def test_one_job_holds_openmp():
    seen = []

    class Watched(GaussianNB):
        def fit(self, values, labels):
            seen.append(limits("openmp"))
            return super().fit(values, labels)

        def predict_proba(self, values):
            seen.append(limits("openmp"))
            return super().predict_proba(values)

    sl.tl.transfer(synthetic.counts(), synthetic.counts(seed=1), "cell_type", method=Watched(), n_jobs=1)
    seen += threads.parallel_map(limits, ["openmp"] * 2, 2)
    assert seen == [{1}] * 4
    assert limits("openmp") == {3}


def test_negative_jobs_count_back_from_all_cores(monkeypatch):
    monkeypatch.setattr(threads, "_usable_cores", lambda: 8)
    assert [threads.count_threads(n) for n in (None, -1, -2, -20, np.int64(3))] == [8, 8, 7, 1, 3]
    for bad in (0, 1.5, True, "2"):
        with pytest.raises(ValueError, match="n_jobs"):
            threads.count_threads(bad)


@pytest.mark.parametrize(
    "files",
    [
        {
            "cgroup": "0::/job/step\n",
            "job/step/memory.max": "max\n",
            "job/memory.max": "5000\n",
            "job/memory.current": "4000\n",
            "job/memory.stat": "anon 3700\nactive_file 100\ninactive_file 200\n",
        },
        {
            "cgroup": "5:cpu,cpuacct:/\n4:memory:/docker/hidden\n0::/\n",
            "memory/memory.limit_in_bytes": "5000\n",
            "memory/memory.usage_in_bytes": "4000\n",
            "memory/memory.stat": "inactive_file 0\ntotal_active_file 100\ntotal_inactive_file 200\n",
        },
    ],
    ids=["v2", "v1"],
)
def test_limit_of_a_job_or_container_counts(files, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory.free_memory() == 1300


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces these limits.")
@pytest.mark.parametrize(("resource", "usage"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_ulimit_counts(resource, usage):
    process, resource = psutil.Process(), getattr(psutil, resource)
    before = process.rlimit(resource)
    process.rlimit(resource, (getattr(process.memory_info(), usage) + 2**28, before[1]))
    try:
        free = memory.free_memory()
    finally:
        process.rlimit(resource, before)
    assert free == pytest.approx(2**28, rel=0.2)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_fit_too_large_for_memory_is_refused_before_it_starts(name, monkeypatch):
    labels = np.repeat(np.arange(2000), 10)
    cells = Cells.of(sparse.eye_array(len(labels), format="csr"))
    reference = Reference(cells, labels, tuple(map(str, range(2000))), np.zeros_like(labels), bulk=False)
    monkeypatch.setattr("sclabel._util.limits.free_memory", lambda: 10**8)
    monkeypatch.setattr(CLASSIFIERS[name], "fit", None)
    with pytest.raises(MemoryError, match=f"Fitting '{name}' to 2,000 types.* 0.1 GB are free"):
        classify.fit(CLASSIFIERS[name](), reference, 0)


@pytest.mark.parametrize(
    "method",
    [
        sl.methods.Logistic(penalty=10),
        sl.methods.SingleCellNet(n_trees=1),
        sl.methods.ItClust(pretrain_epochs=0, max_epochs=1),
        sl.methods.SingleR(de_method="classic"),
    ],
    ids=lambda method: method.name,
)
def test_estimate_of_memory_is_near_the_peak(method):
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(120), 8)
    detected = rng.random((len(labels), 1000)) < np.where(rng.random((120, 1000)) < 0.03, 0.95, 0.05)[labels]
    cells = Cells.of(sparse.csr_array(detected * rng.uniform(1, 3, detected.shape), dtype=np.float32)).on("log")
    reference = Reference(cells, labels, tuple(map(str, range(120))), np.zeros_like(labels), bulk=False)
    method.fit(reference, rng)  # Compiling takes memory too.
    tracemalloc.start()
    try:
        method.fit(reference, rng)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0.5 < method.fit_memory(reference) / peak < 2.5


def test_kernel_runs_when_its_cache_is_full_or_damaged(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    source = tmp_path / "kernel.py"

    def write(factor):
        source.write_text(f"from sclabel._util.jit import jit\n@jit\ndef times(x):\n    return {factor} * x\n")

    def kernel():
        spec = importlib.util.spec_from_file_location("kernel", source)
        monkeypatch.setitem(sys.modules, "kernel", module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return module.times

    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write(2)
    assert kernel()(1) == 2
    write(30)
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", full_disk)
        assert kernel()(1) == 30
    assert kernel()(1) == 30
    cached = kernel()
    assert (cached(1), sum(cached.stats.cache_hits.values())) == (30, 1)
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    assert kernel()(1) == 30


def test_a_later_process_runs_cached_kernels_without_the_compiler():
    script = (
        "import sys, numpy, scipy.sparse; from sclabel._matrix.convert import take_columns;"
        "print(take_columns(scipy.sparse.csr_array(numpy.eye(3)), [2]).sum(), 'numba.np.linalg' in sys.modules)"
    )
    take_columns(sparse.csr_array(np.eye(3)), [2])
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "1.0 False\n"
