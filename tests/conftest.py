import matplotlib
import pytest

import sclabel as sl
from sclabel._matrix import storage

matplotlib.use("Agg")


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
