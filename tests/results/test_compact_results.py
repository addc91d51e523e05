"""A result with very many scores is stored compactly, and reads like any other."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import sclabel as sl
from sclabel._results import implied


@pytest.fixture
def example():
    query, _, markers = sl.datasets.pbmc()
    return query[:120].copy(), markers


def assert_same_tables(adata, key, expected):
    assert list(adata.uns[key]["details"]) == list(expected.uns[key]["details"])
    pd.testing.assert_frame_equal(sl.get.labels(adata, key), sl.get.labels(expected, key))
    for which in (None, *expected.uns[key]["details"]):
        found, wanted = (sl.get.scores(data, key, which=which) for data in (adata, expected))
        pd.testing.assert_frame_equal(found, wanted, check_dtype=which is not None, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("method", ["ora", "gsva", "ssgsea", "aucell", "ucell"])
def test_a_compact_result_reads_like_a_full_one_after_saving_and_subsetting(example, monkeypatch, tmp_path, method):
    full, markers = example
    compact = full.copy()
    getattr(sl.tl, method)(full, markers)
    assert all(f"{method}_{name}" in full.obsm for name in full.uns[method]["details"])
    monkeypatch.setattr(implied, "MAX_FULL_SCORES", 100)
    getattr(sl.tl, method)(compact, markers)
    assert compact.obsm[method].dtype == np.float32
    assert f"{method}_pvalue" not in compact.obsm
    compact.write_h5ad(tmp_path / "result.h5ad")
    assert_same_tables(compact, method, full)
    assert_same_tables(ad.read_h5ad(tmp_path / "result.h5ad")[10:50], method, full[10:50])


def test_a_compact_result_replaces_all_tables_of_a_full_one(example, monkeypatch):
    adata, markers = example
    sl.tl.ora(adata, markers)
    monkeypatch.setattr(implied, "MAX_FULL_SCORES", 100)
    sl.tl.ora(adata, markers, n_top=10)
    assert not {"ora_pvalue", "ora_fdr"} & set(adata.obsm)


@pytest.mark.parametrize("method", ["ora", "gsva"])
def test_cells_that_are_labelled_again_leave_the_others_their_tables(example, monkeypatch, method):
    full, markers = example
    compact, some = full.copy(), {name: list(markers[name]) for name in list(markers)[:4]}

    def label_twice(adata):
        sl.tl.annotate(adata, markers, method=method, key_added="key")
        sl.tl.annotate(adata, some, method=method, key_added="key", mask_obs=np.arange(120) < 40)

    label_twice(full)
    monkeypatch.setattr(implied, "MAX_FULL_SCORES", 100)
    label_twice(compact)
    assert_same_tables(compact, "key", full)
