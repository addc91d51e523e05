import numpy as np
import pandas as pd
import pytest
from given_results import cells

import sclabel as sl


def experiment(n_unknown, n_cells=200):
    """Samples in turn of the conditions a and b, each with so many unknown cells."""
    label = np.concatenate([["Unknown"] * n + ["B"] * (n_cells - n) for n in n_unknown])
    sample = np.repeat(np.arange(len(n_unknown)), n_cells)
    return cells(label=label, sample=sample, condition=np.where(sample % 2, "b", "a"))


def test_counts_are_a_crosstab_with_unknown_last():
    rng = np.random.default_rng(0)
    adata = cells(label=rng.choice(["Z", "CD4/CD8", "Unknown"], 300), sample=rng.choice(list("xyz"), 300))
    expected = pd.crosstab(adata.obs["sample"], adata.obs["label"])[["CD4/CD8", "Z", "Unknown"]]
    assert sl.get.composition(adata, "label", "sample").to_dict() == expected.to_dict()
    assert list(sl.get.composition(adata[adata.obs["label"] == "Z"], "label", "sample")) == ["Z", "Unknown"]


def test_a_donor_in_two_conditions_has_two_rows_and_missing_values_are_told_of():
    adata = cells(label=["B", None, "B", "B", "B"], donor=[1, 1, 1, 2, None], state=list("aabbb"))
    with pytest.warns(UserWarning, match="1 of 5 cells have no value"):
        table = sl.get.composition(adata, "label", "donor", "state")
    assert table.reset_index().to_numpy().tolist() == [["1", "a", 1, 1], ["1", "b", 1, 0], ["2", "b", 1, 0]]


def test_a_gap_in_unknown_is_warned_of_unless_it_is_small_or_chance():
    with pytest.warns(UserWarning, match="25% .* Unknown in 'b', and 5% in 'a'"):
        sl.get.composition(experiment([8, 40, 12, 60]), "label", "sample", "condition")
    for quiet in (experiment([100, 200], 5000), experiment([1, 3], 20), experiment([0, 0])):
        assert len(sl.get.composition(quiet, "label", "sample", "condition")) == 2


@pytest.mark.parametrize(
    ("keys", "error", "message"),
    [(["sampel"], KeyError, "Did you mean 'sample'"), (["condition", "condition"], ValueError, "replicates")],
)
def test_mistakes_are_explained(keys, error, message):
    with pytest.raises(error, match=message):
        sl.get.composition(experiment([1]), "label", *keys)
