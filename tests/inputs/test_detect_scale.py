"""Recognising the scale, and converting blocks, against plain numpy."""

import numpy as np
import pytest
import synthetic
from anndata import AnnData
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import sclabel as sl
from sclabel._inputs.expression import open_expression
from sclabel._kernels.group_stats import group_stats

COUNTS = synthetic.counts()
LOGS = synthetic.normalised(COUNTS).X.toarray()
CORRECTION = np.random.default_rng(0).uniform(0.7, 1, LOGS.shape)


def opened(adata):
    return open_expression(adata, None, 1).cells()


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(total=st.floats(50, 2e6), base=st.sampled_from([None, np.e, 2, 10, 5]))
def test_any_total_and_base_gives_the_same_log_values_and_counts(total, base):
    cells = opened(synthetic.normalised(COUNTS, total, base))
    np.testing.assert_allclose(cells.on("log").dense(), LOGS, rtol=2e-4)
    np.testing.assert_array_equal(cells.on("counts").dense(), COUNTS.X.toarray())


@pytest.mark.parametrize(("total", "base"), [(1e4, np.e), (1e4, 2), (1e6, 10)])
def test_cells_keep_their_factors_when_genes_were_cut_after_normalising(total, base):
    cells = opened(synthetic.normalised(COUNTS, total, base)[:, 20:300].copy())
    np.testing.assert_allclose(cells.on("log").dense(), LOGS[:, 20:300], rtol=1e-5)


def test_log_of_raw_counts_is_normalised():
    np.testing.assert_allclose(
        opened(synthetic.with_matrix(COUNTS, COUNTS.X.log1p())).on("log").dense(), LOGS, rtol=1e-5
    )


def test_samples_normalised_to_different_totals():
    parts = [synthetic.normalised(COUNTS, total).X[rows] for total, rows in [(1e4, slice(30)), (700, slice(30, 60))]]
    cells = opened(synthetic.with_matrix(COUNTS, sparse.vstack(parts).tocsr()))
    np.testing.assert_allclose(cells.on("log").dense(), LOGS, rtol=1e-5)


def test_counts_joined_with_log_values_are_refused():
    mixed = np.vstack([COUNTS.X[:30].toarray() * 3, LOGS[30:]])
    with pytest.raises(ValueError, match="counts in some cells and log values in others"):
        opened(synthetic.with_matrix(COUNTS, mixed))


def test_scaling_without_centring_is_recognised():
    adata = synthetic.with_matrix(COUNTS, LOGS / LOGS.std(axis=0).clip(1e-9))
    adata.var["std"] = LOGS.std(axis=0)
    with pytest.raises(ValueError, match="scaled values"):
        opened(adata)


def test_negative_value_outside_the_sample_is_counted():
    adata = synthetic.counts(200)
    adata.X.data[adata.X.indptr[50]] = -1
    with pytest.raises(ValueError, match="1 negative values, in 1 of 600 cells"):
        opened(adata).on("log").dense()


def test_renormalised_totals_outlast_a_selection():
    cells = opened(COUNTS).on("linear").select(np.arange(100)).renormalised().select(np.array([7, 3]))
    counts = COUNTS.X.toarray()[:, :100]
    np.testing.assert_allclose(cells.dense(), 1e4 * counts[:, [7, 3]] / counts.sum(axis=1, keepdims=True), rtol=1e-5)


def test_group_stats_equal_numpy():
    groups = np.arange(60) % 4 - 1
    stats = group_stats(opened(COUNTS), groups, 3)
    for group in range(3):
        rows = COUNTS.X.toarray()[groups == group].astype(float)
        np.testing.assert_allclose(stats.means[group], rows.mean(axis=0))
        np.testing.assert_allclose(stats.variances[group], rows.var(axis=0, ddof=1), atol=1e-12)
        np.testing.assert_allclose(stats.detection[group], (rows > 0).mean(axis=0))


def test_explicit_layer_wins_and_a_typo_gets_the_nearest_name():
    adata = synthetic.normalised(COUNTS)
    adata.layers["counts"] = COUNTS.X
    sl.tl.annotate(adata, synthetic.MARKERS, layer="counts")
    assert adata.uns["annotate"]["scale"] == "counts"
    with pytest.raises(KeyError, match="Did you mean 'counts'"):
        sl.tl.annotate(adata, synthetic.MARKERS, layer="count")


def test_scaling_without_centring_gives_way_to_counts_without_scanpys_notes():
    adata = synthetic.with_matrix(COUNTS, LOGS / LOGS.std(axis=0).clip(1e-9))
    adata.layers["counts"] = COUNTS.X
    assert open_expression(adata, None, 1).name == "adata.layers['counts']"
    with pytest.raises(ValueError, match="scaled values"):
        open_expression(adata, "X", 1)


@pytest.mark.parametrize("transform", [np.sqrt, np.arcsinh, lambda counts: counts.clip(0, 8) * CORRECTION])
def test_values_that_only_look_like_logs_are_refused(transform):
    with pytest.raises(ValueError, match="unclear scale"):
        opened(synthetic.with_matrix(COUNTS, transform(COUNTS.X.toarray())))


def test_counts_that_were_shared_between_genes_are_linear():
    counts = COUNTS.X.toarray().clip(0, 8) * np.where(CORRECTION < 0.8, CORRECTION, 1)
    assert opened(synthetic.with_matrix(COUNTS, counts)).values.kind == "linear"


def test_guessed_logs_are_used_unless_another_matrix_is_certain():
    adata = synthetic.with_matrix(COUNTS, LOGS * CORRECTION)
    assert str(opened(adata).values) == "log values (base e)"
    adata.raw = COUNTS
    assert open_expression(adata, None, 1).name == "adata.raw.X"


def test_scale_of_a_matrix_that_is_mostly_blank_rows():
    matrix = np.zeros((2000, synthetic.N_GENES), dtype=np.float32)
    matrix[100:160] = LOGS
    assert str(opened(AnnData(sparse.csr_array(matrix))).values) == "log values (base e)"
