import matplotlib
import pytest

import sclabel as sl

matplotlib.use("Agg")


@pytest.fixture(scope="session")
def _example():
    return sl.datasets.pbmc()


@pytest.fixture
def pbmc(_example):
    return _example._replace(query=_example.query.copy(), reference=_example.reference.copy())
