import gc

import matplotlib
import pytest
from threadpoolctl import threadpool_limits

import sclabel as sl
from sclabel._matrix import storage

matplotlib.use("Agg")


def pytest_configure():
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.


def pytest_collection_finish():
    gc.freeze()
    threadpool_limits(1, "blas")  # The tests run side by side, and BLAS's idle threads would spin on the others' cores.


@pytest.fixture(autouse=True)
def _stream_small_files(monkeypatch):
    """The tests' files stand for large ones."""
    monkeypatch.setattr(storage, "LOADED_VALUES", 0)


@pytest.fixture(scope="session")
def _example():
    return sl.datasets.pbmc()


@pytest.fixture
def pbmc(_example):
    return _example._replace(query=_example.query.copy(), reference=_example.reference.copy())
