"""What becomes of a method's doublets."""

from dataclasses import replace

import numpy as np
import pytest
from given_results import add_result, cells

import sclabel as sl
from sclabel._results.calls import Calls

TYPES = ["B", "CD4", "CD8"]
SCORES = [[0.9, 0.06, 0.04], [0.5, 0.3, 0.2], [0.1, 0.5, 0.4]]


@pytest.fixture(params=[None, "cluster"])
def adata(request):
    adata = cells(cluster=["a", "b", "c"], truth=["B", "B", "CD4"])
    add_result(adata, "given", TYPES, SCORES, novel=[1], doublets={1: (2, 0), 2: (0, 1)}, groupby=request.param)
    return adata


def test_a_doublet_has_two_types_and_no_name(adata):
    table = sl.get.labels(adata, "given")[["label", "best", "runner_up", "status"]]
    assert table.to_numpy().tolist() == [
        ["B", "B", "CD4", "assigned"],
        ["Unknown", "B", "CD8", "doublet"],
        ["Unknown", "CD4", "B", "doublet"],
    ]


def test_coarsen_names_no_doublet(adata):
    sl.tl.coarsen(adata, "given", {"CD4": "T", "CD8": "T"})
    assert list(adata.obs["coarsen_status"]) == ["assigned", "doublet", "doublet"]
    assert list(sl.get.labels(adata, "coarsen")["runner_up"][1:]) == ["CD8", "B"]


def test_evaluation_counts_a_doublet_as_unknown(adata):
    sl.tl.evaluate(adata, "given", "truth")
    assert sl.get.metrics(adata).loc["given", "unknown"] == pytest.approx(2 / 3)


def test_review_flags_doublets_and_consensus_counts_no_vote_for_them(adata):
    sl.tl.review(adata, "given", "cluster")
    assert sl.get.review(adata)["flags"].to_dict() == {"a": "", "b": "unknown, doublets", "c": "unknown, doublets"}
    sl.tl.consensus(adata, ["given", "truth"])
    assert list(adata.obs["consensus"]) == ["B", "Unknown", "Unknown"]


def test_doublets_follow_their_rows():
    flags = np.zeros(2, dtype=bool)
    singlets = Calls(np.eye(2), np.arange(2), np.ones(2), np.zeros(2), flags, flags)
    joined = Calls.concatenate([singlets, replace(singlets, doublet=np.array([[-1, -1], [1, 0]]))])
    assert joined.take(np.array([3, 0, 2])).doublet.tolist() == [[1, 0], [-1, -1], [-1, -1]]
