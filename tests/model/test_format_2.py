"""Files of format 2, as users stored them, open whole."""

from pathlib import Path

import anndata as ad
import pytest

import sclabel as sl

FOLDER = Path(__file__).parents[1] / "data" / "format_2"


@pytest.fixture
def stored():
    return ad.read_h5ad(FOLDER / "transfers.h5ad")


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.sclabel")), ids=lambda path: path.stem)
def test_models_give_their_stored_best_types(path, stored):
    model = sl.load_model(path)
    sl.tl.transfer(stored, model, key_added="again")
    assert model.description == "Synthetic counts"
    assert list(stored.obs["again_best"]) == list(stored.obs[f"{path.stem}_best"])


@pytest.mark.parametrize(("key", "n_rows"), [("default", 60), ("clusters", 6), ("annotate", 6)])
def test_results_have_their_tables(stored, key, n_rows):
    assert len(sl.get.labels(stored, key)) == n_rows
    assert sl.get.scores(stored, key).shape == (n_rows, 3)
    assert len(sl.get.evidence(stored, key)) > 0
