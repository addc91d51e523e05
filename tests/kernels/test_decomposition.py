from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import zscore

from sclabel._kernels.decomposition import cross_products, principal_axes, project, z_scaling
from sclabel._matrix.cells import Cells


def counts(n_cells, n_genes, rate):
    rng = np.random.default_rng(0)
    values = rng.poisson(rate * rng.gamma(2, 0.5, (n_cells, 4)) @ rng.gamma(2, 0.2, (4, n_genes))).astype(float)
    values[:, 0], values[0, 1:] = 0.1, 9
    return values


def clipped_z(values):
    return np.column_stack([np.zeros(len(values)), np.minimum(zscore(values[:, 1:], ddof=1), 3)])


@pytest.mark.parametrize(("n_cells", "n_genes", "rate"), [(600, 520, 0.1), (200, 30, 2.0), (40, 90, 0.5), (4, 90, 0.5)])
def test_principal_axes_equal_a_full_svd(n_cells, n_genes, rate):
    values = counts(n_cells, n_genes, rate)
    cells, z = Cells.of(csr_array(values)), clipped_z(values)
    scaling = z_scaling(cells, 3)
    singular_values, axes = principal_axes(cells, scaling, 5)
    _, expected, right = np.linalg.svd(z, full_matrices=False)
    rank = min(5, n_cells - 1)
    np.testing.assert_allclose(singular_values, expected[:rank])
    np.testing.assert_allclose(abs(right[:rank] @ axes), np.eye(rank), atol=1e-7)
    np.testing.assert_allclose(project(cells, scaling, axes), z @ axes, atol=1e-5)


@pytest.mark.parametrize("rate", [0.05, 2.0])
def test_products_of_standardised_cells(rate):
    values = counts(300, 50, rate)
    cells, z = Cells.of(csr_array(values)), zscore(clipped_z(values), axis=1, ddof=1)
    scaling = replace(z_scaling(cells, 3), standardise_cells=True)
    np.testing.assert_allclose(cross_products(cells, scaling), z.T @ z, atol=1e-9)


def test_constant_cells_have_no_axes():
    cells = Cells.of(np.ones((9, 4)))
    assert principal_axes(cells, z_scaling(cells), 3)[1].shape == (4, 0)


def test_rounding_adds_no_axes_to_many_copies_of_a_few_cells():
    cells = Cells.of(np.tile(counts(4, 520, 2.0), (150, 1)))
    assert principal_axes(cells, z_scaling(cells), 10)[1].shape == (520, 3)
