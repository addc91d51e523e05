"""From any scorer's numbers to calls, and the evidence for them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import synthetic
from anndata import AnnData
from scipy.sparse import csr_array

import sclabel as sl
from sclabel._matrix.cells import Cells
from sclabel._results.calls import NO_TYPE
from sclabel._scorers.best_set import call_best_set
from sclabel._scorers.marker_means import marker_and_gene_means
from sclabel._scorers.spec import GeneSets, Scorer, Scores


@dataclass(frozen=True, kw_only=True)
class Fixed(Scorer):
    scores: Scores

    def score(self, rows, sets, rng):
        return self.scores


def call_one(values, tiebreak=None, row=(5, 5, 5, 0, 0, 0)):
    """Call one row, in which each of the first three genes is the marker of a set."""
    tiebreak = None if tiebreak is None else np.array([tiebreak], dtype=float)
    scores = Scores(np.array([values], dtype=float), tiebreak, {"p": np.zeros((1, 3))})
    sets = GeneSets(csr_array(np.eye(3)), np.arange(3))
    calls = call_best_set(Fixed(scores=scores), Cells.of(np.array([row], dtype=float)), sets, None)
    assert calls.scores is scores.values
    assert calls.details is scores.details
    return calls.take(0)


@pytest.mark.parametrize(
    ("values", "best", "confidence"),
    [
        ([1, 4, 3], 1, 0.25),
        ([-2, 1, 2], 2, 0.25),
        ([np.nan, -1, -3], 1, 1),
        ([np.nan, 2, np.nan], 1, 1),
        ([7, np.inf, 0], 1, 1),
    ],
)
def test_the_top_score_is_best_and_its_lead_is_the_confidence(values, best, confidence):
    calls = call_one(values)
    assert (calls.best, calls.ambiguous, calls.novel) == (best, False, False)
    assert calls.confidence == pytest.approx(confidence)


def test_a_tie_is_ambiguous_unless_the_scorer_breaks_it():
    assert call_one([2, 2, 1]).ambiguous
    assert call_one([2, 2, 1], [1, 1, 9]).ambiguous
    broken = call_one([2, 2, 1], [np.nan, -5, 9])
    assert (broken.best, broken.ambiguous) == (1, False)


@pytest.mark.parametrize("row", [(0, 5, 5, 1, 1, 1), (0.1, 5, 5, 1, 1, 1), (-0.1, 1, -2, -2, -2, -2)])
def test_a_top_set_without_detected_markers_stays_best_but_is_not_assigned(row):
    calls = call_one([3, 2, 1], row=row)
    assert (calls.best, calls.novel, calls.confidence) == (0, True, 0)
    assert 0.5 < calls.novelty <= 1


def test_no_evidence_gives_no_type():
    assert call_one([np.nan] * 3).best == NO_TYPE
    assert call_one([0, 0, np.nan], row=(0, 0, 0, 1, 2, 3)).best == NO_TYPE
    assert call_one([1, 1, 1]).best == 0


def test_gsva_assigns_no_absent_type_within_one_lineage():
    adata = synthetic.counts(100)
    adata = adata[adata.obs["cell_type"] == "CD4/CD8"].copy()
    adata.obs["cluster"] = pd.Categorical(np.arange(100) % 5)
    sl.tl.gsva(adata, synthetic.MARKERS, groupby="cluster")
    assert set(adata.obs["gsva_best"]) > {"CD4/CD8"}
    assert set(adata.obs["gsva"]) == {"CD4/CD8", "Unknown"}


def test_marker_means_read_unsorted_rows_and_empty_sets():
    block = csr_array(([3.0, 1.0, 7.0, 2.0], [2, 0, 1, 2], [0, 2, 2, 3, 4]), shape=(4, 4))
    members = csr_array(np.array([[1.0, 0, 3, 0], [0, 0, 0, 0]]))
    markers, genes = marker_and_gene_means(block, members, np.array([0, 0, 0, 1]))
    assert list(markers) == [2.5, 0, 0, 0]
    assert list(genes) == [1, 0, 1.75, 0.5]


@pytest.fixture
def small():
    genes = ["CD3D", "CD3E", "CD4", "CD8A", "MS4A1", "CD79A"]
    counts = [[6, 4, 0, 5, 0, 0], [8, 0, 0, 3, 0, 0], [0, 0, 0, 0, 9, 3], [0, 0, 0, 0, 5, 7], [1, 0, 0, 0, 0, 0]]
    adata = AnnData(pd.DataFrame(counts, index=list("abcde"), columns=genes, dtype=float))
    adata.obs["cluster"] = pd.Categorical(["t", "t", "b", "b", None])
    positive = {"CD4 T": ["CD4", "CD3E", "CD3D", "TRAC"], "B": ["MS4A1", "CD79A"]}
    return adata, sl.Markers(positive, {"CD4 T": ["CD8A"], "B": ["CD3D"]})


def test_evidence_for_clusters(small):
    with pytest.warns(UserWarning, match="'TRAC'"):
        sl.tl.aucell(*small, groupby="cluster")
    table = sl.get.evidence(small[0], "aucell")
    own = table.query("group == 't' and role == 'best'")
    assert list(zip(own["gene"], own["verdict"], strict=True)) == [
        ("CD3D", "supporting"),
        ("CD8A", "contradicting"),
        ("CD3E", "missing"),
        ("CD4", "missing"),
        ("TRAC", "unmeasured"),
    ]
    expected = [[1, 7, 1, 1 / 3], [-1, 4, 1, 0], [1, 2, 0.5, 0], [1, 0, 0, 0], [1, np.nan, np.nan, np.nan]]
    np.testing.assert_allclose(own[["weight", "mean", "detection", "mean_elsewhere"]], expected)
    assert list(table.query("group == 'b' and role == 'best'")["verdict"]) == ["supporting", "supporting", "absent"]
    assert set(table.query("group == 't' and role == 'runner_up'")["type"]) == {"B"}


def test_evidence_for_cells_is_by_best_type():
    adata = synthetic.counts()
    sl.tl.annotate(adata, synthetic.MARKERS)
    table = sl.get.evidence(adata, "annotate")
    best, runner_up = (table[table["role"] == role] for role in ("best", "runner_up"))
    assert list(best["group"].astype(str)) == list(best["type"].astype(str))
    assert (set(best["verdict"]), set(runner_up["verdict"])) == ({"supporting"}, {"missing"})
    means = synthetic.normalised(adata).to_df().groupby(adata.obs["annotate_best"], observed=True).mean()
    expected = [means.loc[group, gene] for group, gene in zip(table["group"], table["gene"], strict=True)]
    np.testing.assert_allclose(table["mean"], expected, rtol=1e-5)


def test_evidence_is_empty_and_can_be_saved_when_nothing_is_called(small, tmp_path):
    adata = small[0]
    sl.tl.annotate(adata, {"helper": ["CD4"]})
    adata.write_h5ad(tmp_path / "result.h5ad")
    assert sl.get.evidence(adata, "annotate").empty
