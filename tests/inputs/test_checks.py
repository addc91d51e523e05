"""Mistakes get a message that names the cause, and odd input the right answer."""

import itertools

import anndata as ad
import numpy as np
import pytest
import stores
import synthetic
from synthetic import MARKERS

import sclabel as sl
from sclabel._util import limits


@pytest.fixture
def query():
    return synthetic.counts()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"labels": "celltype"}, KeyError, "Did you mean 'cell_type'"),
        ({"labels": None}, TypeError, "labels must name"),
        ({"method": "single_r"}, ValueError, "Did you mean 'singler'"),
        ({"method": sl.methods.SingleR}, TypeError, r"SingleR\(\)"),
        ({"method": sl.methods.GSVA()}, TypeError, "not a method of this function"),
        ({"batch_key": "Donor"}, KeyError, "Did you mean 'donor'"),
        ({"key_added": "a/b"}, ValueError, "cannot be saved"),
        ({"n_jobs": 0}, ValueError, "n_jobs must be"),
        ({"genes": "GENE1"}, TypeError, "list of gene names"),
        ({"genes": ["nothing", "at all"]}, ValueError, "Only 0 of the 2 listed genes"),
    ],
)
def test_bad_argument(query, options, error, message):
    with pytest.raises(error, match=message):
        sl.tl.transfer(query, synthetic.counts(seed=1), **{"labels": "cell_type"} | options)


def test_mistyped_option_gets_the_nearest_name():
    with pytest.raises(TypeError, match="Did you mean 'de_method'"):
        sl.methods.SingleR(demethod="classic")


def test_twenty_shared_genes_need_the_override(query):
    panel = query[:, np.r_[:7, 40:47, 80:86]].copy()
    with pytest.raises(ValueError, match="min_genes="):
        sl.tl.transfer(panel, query, "cell_type")
    sl.tl.transfer(panel, query, "cell_type", min_genes=20)
    assert (panel.obs["transfer_best"].astype(str) == panel.obs["cell_type"].astype(str)).all()


def test_features_without_names_do_not_match_by_accident(query):
    nameless = ad.AnnData(query.X, obs=query.obs)
    with pytest.raises(ValueError, match="positions, not names"):
        sl.tl.transfer(ad.AnnData(query.X[:, 100:]), nameless, "cell_type")


def test_too_many_types(query, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TYPES", 50)
    query.obs["barcode"] = query.obs_names
    with pytest.raises(ValueError, match="60 different values"):
        sl.tl.fit(query, "barcode")


def test_step_larger_than_memory():
    with pytest.raises(MemoryError, match=r"A step needs about 1,000,000\.0 GB"):
        limits.require_memory(1e15, "A step", "Do less.")


@pytest.mark.parametrize("slot", ["uns", "obsm"])
def test_users_other_entries_are_not_overwritten(query, slot):
    getattr(query, slot)["annotate"] = np.zeros((60, 2))
    with pytest.raises(ValueError, match=f"would overwrite adata.{slot}"):
        sl.tl.annotate(query, MARKERS)


def test_earlier_result_is_still_ours_after_concat(query):
    sl.tl.annotate(query, MARKERS)
    joined = ad.concat([query[:30], query[30:]])
    sl.tl.annotate(joined, MARKERS)
    assert list(joined.obs["annotate"]) == list(query.obs["annotate"])


def test_view_of_a_backed_file(query, tmp_path):
    backed = ad.read_h5ad(stores.save(query, tmp_path / "cells.h5ad"), backed="r")
    with pytest.raises(ValueError, match="to_memory"):
        sl.tl.annotate(backed[:10], MARKERS)


def test_cells_far_shallower_than_the_reference_are_flagged(query):
    matrix = query.X.toarray()
    matrix[0, 12:] = 0
    shallow = synthetic.with_matrix(query, matrix)
    sl.tl.transfer(shallow, query, "cell_type")
    assert shallow.obs["transfer_status"].iloc[0] == "too_few_genes"
    assert shallow.obs["transfer_best"].iloc[0] == synthetic.TYPES[0]


@pytest.mark.parametrize("separator", [",", "\t", ";"])
def test_orthologue_file_in_either_direction_beats_letter_case(query, tmp_path, separator):
    mouse = ["Other", *(name.capitalize() for name in synthetic.GENES[1:])]
    pairs = [separator.join([*pair, "one2one"]) for pair in zip(synthetic.GENES, mouse, strict=True)]
    rows = ["Orthologues", separator.join(["human", "mouse", "homology"]), "", *pairs]
    (tmp_path / "pairs.txt").write_text("\n".join(rows))
    for adata, reference in itertools.permutations([query, synthetic.renamed(query, mouse)]):
        sl.tl.transfer(adata, reference, "cell_type", method="logistic", orthologs=tmp_path / "pairs.txt")
        assert adata.uns["transfer"]["genes"]["n_lost"] == 0


def test_backed_file_that_anndata_has_closed(query, tmp_path):
    backed = ad.read_h5ad(stores.save(query, tmp_path / "cells.h5ad"), backed="r")
    sl.tl.transfer(backed, sl.pp.cap_reference(backed, "cell_type", 10), "cell_type")
    assert list(backed.obs["transfer_best"]) == list(query.obs["cell_type"])
