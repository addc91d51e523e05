"""Empty droplets and the zeros that fill gaps change no cell's result."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import synthetic

pytestmark = pytest.mark.filterwarnings("ignore:.*anchor", "ignore:.*marker genes are not in")

PANEL = np.arange(synthetic.N_GENES) % 3 == 0


def test_empty_droplets_influence_nothing_and_get_no_name(method, query):
    unfiltered = synthetic.with_droplets(query, 500)
    with pytest.warns(UserWarning, match="looks unfiltered: 500 of its 560 rows"):
        result = method.run(unfiltered)
    assert set(result["result"][60:]) == {"Unknown"}
    assert set(result["result_status"][60:]) == {"too_few_genes"}
    method.assert_same_result(unfiltered[:60].copy())


def test_each_block_of_an_outer_join_is_labelled_as_it_is_alone(method, query):
    panel = synthetic.counts(15, seed=2)[:, PANEL].copy()
    panel.obs["cluster"] = panel.obs["cluster"].cat.rename_categories("panel{}".format)
    joined = ad.concat([query, panel], join="outer")
    result, alone = method.run(joined), pd.concat([method.run(query), method.run(panel)])
    assert list(joined.uns["result"]["block_genes"]) == [synthetic.N_GENES, PANEL.sum()]
    assert list(result["result"]) == list(alone["result"])
    np.testing.assert_allclose(result["result_confidence"], alone["result_confidence"], atol=1e-4)


def test_panel_padded_with_zeros_is_that_panel(method, query):
    result, alone = method.run(synthetic.padded(query, PANEL)), method.run(query[:, PANEL].copy())
    assert list(result["result"]) == list(alone["result"])
    np.testing.assert_allclose(result["result_confidence"], alone["result_confidence"], atol=1e-4)
