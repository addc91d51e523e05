"""Dask workers in other processes, and forks."""

import multiprocessing
import os
import sys

import dask
import dask.array as da
import numpy as np
import pytest
import synthetic
from distributed import Client, LocalCluster
from scipy import sparse

import sclabel as sl
from sclabel._matrix import convert

# distributed leaves sockets and coroutines to the garbage collector when a worker dies.
pytestmark = [
    pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning"),
    pytest.mark.filterwarnings("ignore::ResourceWarning"),
]

CALLS = {
    "transfer": lambda adata: sl.tl.transfer(adata, synthetic.counts(seed=1), "cell_type", key_added="result"),
    "singler": lambda adata: sl.tl.transfer(
        adata, synthetic.counts(seed=1), "cell_type", method="singler", key_added="result"
    ),
    "annotate": lambda adata: sl.tl.annotate(adata, synthetic.MARKERS, key_added="result"),
    "clusters": lambda adata: sl.tl.annotate(adata, synthetic.MARKERS, groupby="cluster", key_added="result"),
    "gsva": lambda adata: sl.tl.gsva(adata, synthetic.MARKERS, key_added="result"),
}


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "5s"}),  # How long a worker waits for a dead one.
        LocalCluster(**options, scheduler_kwargs={"dashboard": False}) as cluster,
        Client(cluster) as client,
    ):
        yield client


def scores(name, adata):
    CALLS[name](adata)
    return sl.get.scores(adata, "result").to_numpy()


def chunked(adata):
    return da.from_array(adata.X.toarray(), chunks=(15, -1)).map_blocks(sparse.csr_matrix)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.usefixtures("client")
def test_workers_give_the_result_of_memory(name):
    adata = synthetic.counts()
    np.testing.assert_allclose(
        scores(name, synthetic.with_matrix(adata, chunked(adata))), scores(name, adata), atol=1e-5
    )


@pytest.mark.usefixtures("client")
def test_the_client_reads_no_block(monkeypatch):
    adata = synthetic.counts()
    expected = sl.pp.cluster_means(adata, "cluster").X
    monkeypatch.setattr(convert, "read_rows", None)
    means = sl.pp.cluster_means(synthetic.with_matrix(adata, chunked(adata)), "cluster")
    np.testing.assert_allclose(means.X, expected)


def test_result_outlives_a_worker_that_dies_midway(client, tmp_path):
    reads, died = tmp_path / "reads", tmp_path / "died"

    def die_once(block, block_id=None):
        if block_id == (2, 0):
            if reads.exists() and not died.exists():  # Not on the first read, which only judges the scale.
                died.touch()
                os._exit(1)
            reads.touch()
        return block

    adata = synthetic.counts()
    matrix = chunked(adata)
    fragile = synthetic.with_matrix(adata, matrix.map_blocks(die_once, meta=matrix._meta))
    np.testing.assert_allclose(scores("transfer", fragile), scores("transfer", adata), atol=1e-5)
    assert died.exists()
    client.wait_for_workers(2, timeout=60)


@pytest.mark.skipif(sys.platform != "linux", reason="Forking is the default only on Linux.")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_kernels_run_in_a_child_forked_after_they_ran():
    adata = synthetic.counts(100)
    expected = scores("singler", adata)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(scores, ("singler", adata)).get(timeout=120), expected)
