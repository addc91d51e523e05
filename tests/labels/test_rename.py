"""`rename=` takes the same forms wherever it is an argument."""

import numpy as np
import pandas as pd
import pytest
import synthetic
from given_results import cells

import sclabel as sl


def forms(mapping):
    series = pd.Series(mapping)
    return [mapping, series, series.astype("category"), series.to_frame(), series.reset_index()]


@pytest.mark.parametrize("rename", forms({"b": "B", "junk": None}))
def test_results_are_renamed(rename):
    adata = cells(one=["b", "T", "junk"], other=["B", "T", "junk"])
    sl.tl.consensus(adata, ["one", "other"], rename=rename)
    assert adata.obs["consensus"].tolist() == ["B", "T", "Unknown"]
    sl.tl.evaluate(adata, "one", "other", rename=rename)
    assert sl.get.metrics(adata).loc["one", ["n_cells", "accuracy"]].tolist() == [2, 1]


def test_references_are_renamed():
    reference = synthetic.counts()
    reference.obs["donor"] = np.arange(reference.n_obs) % 2
    first, *others = sorted(set(reference.obs["cell_type"]))
    for rename in forms({first: "new"}):
        assert set(sl.pp.mosaic([reference], "cell_type", rename).obs["cell_type"]) == {"new", *others}
    rename = pd.Series({first: "new"})
    table = sl.tl.benchmark(reference, "cell_type", batch_key="donor", methods="logistic", rename=rename)
    assert table.loc["logistic", "recall: new"] > 0.9
    sl.tl.reference_sweep(
        reference, reference, "cell_type", truth="cell_type", methods="logistic", max_cells=[], rename=rename
    )
    assert set(sl.get.metrics(reference, "reference_sweep", which="per_type")["type"]) == {"new", *others}


def test_two_new_names_for_one_type_are_refused():
    adata = cells(one=["b", "T"], other=["B", "T"])
    with pytest.raises(ValueError, match="'b' two different new names"):
        sl.tl.evaluate(adata, "one", "other", rename=pd.Series(["B", "T"], index=["b", "b"]))
