"""The same labels from any scale, or a refusal."""

import anndata as ad
import numpy as np
import pytest
import synthetic
from synthetic import normalised

from sclabel._scorers.registry import SCORERS

SCALES = {"cpm": (1e6, None), "log": (1e4, np.e), "log2-cpm": (1e6, 2), "log10-median": (483, 10)}


@pytest.mark.parametrize(("ours", "theirs"), list(zip(SCALES, [*list(SCALES)[1:], "cpm"], strict=True)))
def test_each_side_on_its_own_scale(method, query, reference, ours, theirs):
    query = normalised(query, *SCALES[ours])
    method.run(query, normalised(reference, *SCALES[theirs]))
    method.assert_same_labels(query)


@pytest.mark.parametrize("slot", ["raw", "layer"])
def test_scaled_x_falls_back_and_says_so(method, query, slot, caplog):
    prepared = synthetic.scaled(query)
    if slot == "raw":
        prepared.raw = query
        prepared = prepared[:, :50].copy()
    else:
        prepared.layers["counts"] = query.X
    method.run(prepared)
    method.assert_same_result(prepared)
    name = "adata.raw.X" if slot == "raw" else "adata.layers['counts']"
    assert prepared.uns["result"]["matrix"] == name
    assert name in caplog.text


def test_scaled_alone_is_refused(method, query):
    with pytest.raises(ValueError, match=r"adata.X holds scaled values \(negative"):
        method.run(synthetic.scaled(query))


def test_antibodies_are_never_taken_for_the_genes_of_their_names(method, query):
    uses_named = not method.has_reference and SCORERS[method.name].uses_antibodies
    names = ["GENE21", "GENE61"] if uses_named else ["GENE1", "GENE41"]  # Only the second two are markers.
    query.var["feature_types"] = "Gene Expression"
    antibodies = ad.AnnData(query.X[:, :3] * 500, var={"feature_types": ["Antibody Capture"] * 3})
    antibodies.obs_names, antibodies.var_names = query.obs_names, [*names, "CD3_TotalSeqB"]
    with pytest.warns(UserWarning, match="names are not unique"):
        both = ad.concat([query, antibodies], axis=1, merge="first")
    method.run(both)
    method.assert_same_result(both)
