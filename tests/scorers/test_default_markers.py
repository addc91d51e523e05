"""The default marker method."""

import warnings

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import synthetic
from anndata import AnnData
from blood_profiles import GENES, MARKERS, annotate, cells, clusters, profile
from scipy.sparse import csr_array
from scipy.special import softmax

import sclabel as sl
from sclabel._kernels.group_stats import group_stats
from sclabel._matrix.cells import Cells
from sclabel._scorers.default import pools, scorer
from sclabel._scorers.default.enrichment import MarkerWeights, Profiles
from sclabel._scorers.default.parameters import PARAMETERS
from sclabel._scorers.default.probabilities import SetClassifier


def test_clear_clusters_are_assigned_with_confidence():
    adata = clusters(*map(profile, MARKERS))
    labels = annotate(adata)
    assert list(labels["label"]) == list(MARKERS)
    assert (labels["confidence"] > 0.9).all()
    scores = sl.get.scores(adata, "annotate")
    np.testing.assert_allclose(scores.max(axis=1), labels["confidence"], rtol=1e-6)
    assert (scores.sum(axis=1) < 1).all()


@pytest.mark.parametrize("n_clusters", [1, 2, 5])
def test_one_lineage_keeps_its_label(n_clusters):
    strays = [{}, {"NKG7": 2.0}, {"CD74": 8.0}, {"LYZ": 0.5}, {"MS4A1": 0.3}]
    assert set(annotate(clusters(*(profile("T", **stray) for stray in strays[:n_clusters])))["label"]) == {"T"}


def test_a_cytotoxic_cluster_does_not_turn_t_markers_into_baseline():
    labels = annotate(clusters(profile("T"), profile("T", level=12.0), profile("T", NKG7=25.0, GNLY=3.0)))
    assert set(labels["label"]) == {"T"}


def test_a_type_that_fills_most_clusters_keeps_its_markers():
    adata = clusters(*(profile("T", level=level) for level in np.linspace(8, 20, 9)), profile("B"), profile("NK"))
    assert list(annotate(adata)["label"]) == ["T"] * 9 + ["B", "NK"]


def test_a_gene_that_every_type_shows_does_not_decide():
    markers = MARKERS | {"Housekeeping": list(profile().nlargest(3).index)}
    assert list(annotate(clusters(*map(profile, MARKERS)), markers)["label"]) == list(MARKERS)


@pytest.mark.parametrize("others", [[], list(MARKERS)])
def test_a_type_without_a_set_is_novel(others):
    labels = annotate(clusters(profile(HBB=500.0), *map(profile, others)))
    assert list(labels["status"]) == ["novel"] + ["assigned"] * len(others)
    assert (labels["novelty"][1:] < labels["novelty"].iloc[0]).all()


def test_equal_sets_tie_and_share_the_confidence():
    labels = annotate(clusters(*map(profile, MARKERS)), MARKERS | {"mine": MARKERS["T"]})
    assert list(labels["status"]) == ["ambiguous"] + ["assigned"] * 3
    assert 0.4 < labels["confidence"].iloc[0] < 0.5


def test_negative_markers_part_two_types_with_the_same_positive_ones():
    markers = sl.Markers({"CD4 T": MARKERS["T"], "Any T": MARKERS["T"], "B": MARKERS["B"]}, {"CD4 T": ["CD8A"]})
    labels = annotate(clusters(profile("T", CD8A=15.0), profile("B")), markers)
    assert list(labels["label"]) == ["Any T", "B"]


def test_weights_count_as_ratios_within_a_set():
    sets = {"first": ["GNLY", "LYZ"], "second": ["GNLY", "LYZ"]}
    adata = clusters(profile(GNLY=30.0), profile(LYZ=30.0))
    weights = {"first": {"GNLY": 5, "LYZ": 1}, "second": {"GNLY": 1, "LYZ": 5}}
    labels = annotate(adata, sl.Markers(sets, weights=weights))
    assert list(labels["label"]) == ["first", "second"]
    weights["second"] = {"GNLY": 100, "LYZ": 500}
    pd.testing.assert_frame_equal(annotate(adata, sl.Markers(sets, weights=weights)), labels)


def test_two_markers_hold_their_own_beside_a_long_list():
    markers = MARKERS | {"Monocyte": MARKERS["Monocyte"] + list(profile().nlargest(100).index)}
    assert list(annotate(clusters(*map(profile, ["T", "B", "NK"])), markers)["label"]) == ["T", "B", "NK"]


def test_one_set_of_one_gene():
    assert list(annotate(clusters(profile("B"), profile("T")), {"B": ["MS4A1"]})["label"]) == ["B", "Unknown"]


def test_sets_without_a_measured_positive_marker_are_never_best():
    markers = sl.Markers({"lost": ["ABSENT"], "B": MARKERS["B"]}, {"lost": ["CD3D"]})
    adata = clusters(profile("B"), profile("NK"))
    with pytest.warns(UserWarning, match="cannot be called"):
        assert list(annotate(adata, markers)["best"]) == ["B", "B"]
    assert not sl.get.scores(adata, "annotate")["lost"].any()
    with pytest.warns(UserWarning, match="cannot be called"):
        assert annotate(adata, sl.Markers({"lost": ["ABSENT"]}, {"lost": ["CD3D"]}))["best"].isna().all()


@pytest.mark.parametrize("numbers", [dict.fromkeys(MARKERS, 60), {"B": 100}, {"T": 1}, {"T": 300, "Monocyte": 2}])
def test_cells_of_any_composition(numbers):
    adata = cells(**numbers)
    right = annotate(adata)["label"].astype(str) == adata.obs["truth"]
    assert right.groupby(adata.obs["truth"]).mean().min() > 0.9


def test_stray_counts_do_not_split_many_cells_of_one_type():
    adata = cells(B=400)
    strays = np.random.default_rng(2).poisson(0.1, (400, 12))
    adata.X = csr_array(adata.X + csr_array(np.pad(strays, [(0, 0), (0, adata.n_vars - 12)]), dtype=np.float32))
    assert (annotate(adata)["label"] == "B").mean() > 0.9


def test_a_cell_is_not_assigned_on_its_pool_alone():
    adata = cells(T=50, B=50)
    counts = pd.DataFrame(adata.X.toarray(), adata.obs_names, GENES)
    counts.loc["0", GENES[:12]] = 0
    labels = annotate(AnnData(counts))
    assert labels.loc["0", "status"] == "novel"
    assert pd.isna(labels.loc["0", "best"])


def test_cells_do_not_depend_on_their_order_or_on_blocks(monkeypatch):
    adata = cells(T=60, B=30, NK=10)
    expected = annotate(adata)
    monkeypatch.setattr(scorer, "rows_per_block", lambda sets: 7)
    monkeypatch.setattr(Cells, "copy_if_small", lambda self: self)
    shuffled = adata[np.random.default_rng(0).permutation(100)].copy()
    pd.testing.assert_frame_equal(annotate(shuffled).loc[expected.index], expected)


def test_cells_are_told_from_clusters(pbmc):
    def are_cells(adata):
        return pools.are_cells(group_stats(Cells.of(adata.X), np.zeros(adata.n_obs, dtype=int), 1))

    assert are_cells(pbmc.query)
    assert not are_cells(sl.pp.cluster_means(pbmc.query, "louvain"))


def test_a_large_query_is_labelled_by_the_pools_of_a_sample(monkeypatch):
    adata = cells(T=150, B=80, NK=20)
    monkeypatch.setattr(scorer, "SAMPLE_RUNS", 30)
    monkeypatch.setattr(scorer, "RUN_ROWS", 3)
    right = annotate(adata)["label"].astype(str) == adata.obs["truth"]
    assert right.groupby(adata.obs["truth"]).mean().min() > 0.9


@pytest.mark.parametrize("is_panel", [False, True])
def test_a_glance_at_many_cells_gives_the_scores_of_reading_them_all(monkeypatch, is_panel):
    query, _, markers = sl.datasets.pbmc()
    if is_panel:
        query = query[:, query.var_names.isin([gene for name in markers for gene in markers[name]])].copy()
    sl.tl.annotate(query, markers, key_added="all")
    for name, value in {"MAX_PROFILES": 100, "_GLANCE_RUNS": 2, "_MAX_HELD": 0}.items():
        monkeypatch.setattr(scorer, name, value)
    sl.tl.annotate(query, markers, key_added="glance")
    np.testing.assert_allclose(query.obsm["glance"], query.obsm["all"], atol=1e-7)


def weights_of(weights, n_listed):
    return MarkerWeights.of(csr_array(weights), n_listed, np.zeros(weights.shape[1], dtype=bool), PARAMETERS)


def test_only_the_largest_pools_are_kept(monkeypatch):
    monkeypatch.setattr(pools, "MAX_POOLS", 2)
    values = np.repeat(np.eye(3), [10, 5, 30], axis=0)
    kept = pools.Pools.of(Cells.of(values), values.mean(axis=0), weights_of(np.eye(3), np.ones(3)), 10, 100)
    assert list(kept.profiles.means.argmax(axis=1)) == [2, 0]


def test_probabilities_follow_the_documented_formulas():
    rng, p = np.random.default_rng(0), PARAMETERS
    values = rng.gamma(1, 1, (6, 30)) * (rng.random((6, 30)) < 0.6)
    weights = rng.choice([0, 0, 0, 1, 3, -1], (4, 30)).astype(float)
    measured, unmeasured = (weights > 0).sum(axis=1), np.array([0, 1, 2, 50])
    ours = weights_of(weights, measured + unmeasured)
    classifier = SetClassifier.learn(Profiles.of_rows(values), ours, 0.49, p)

    y = np.maximum(np.sqrt(values) - (0.7 - np.sqrt(p.ordinary_level)), 0)
    relative = np.array([own / own[own > 0].mean() for own in weights])
    a = relative / np.sqrt(np.maximum((weights > 0).sum(axis=0), 1))
    a /= (1 + np.sum(a.clip(min=0) ** 2, axis=1, keepdims=True)) ** p.size_exponent
    levels = y**1.5 / np.sqrt(y.max(axis=0) + p.peak_offset) @ a.clip(min=0).T
    levels /= levels.max(axis=0).clip(min=1)
    lead = np.mean([max(0, *(own - np.median(levels, axis=0))) for own in levels])
    shared = np.mean([own / own.max() for own in levels], axis=0).max()
    d = 1 / (1 + (p.half_diversity / lead / (1 - p.lineage_discount * shared**4)) ** p.diversity_exponent)
    baseline = d * np.minimum(np.median(y, axis=0), (y.min(axis=0) + y.max(axis=0)) / 2)
    excess = np.maximum(y - baseline, 0) ** 1.5 / np.sqrt(y.max(axis=0) + p.peak_offset)
    enrichment = excess @ a.T - p.centring * np.outer(excess.sum(axis=1), a.sum(axis=1) * (30 - measured)) / 31**2
    np.testing.assert_allclose(classifier.baseline.enrichment(csr_array(values), ours), enrichment)

    peaks = enrichment.max(axis=0).clip(min=0)
    scores = enrichment / (1 + peaks) ** (d / 2) - p.peak_penalty * d * peaks
    coverage = np.minimum(y**2 / p.detected_level, 1) @ relative.clip(min=0).T
    coverage /= measured + np.minimum(unmeasured, p.max_unmeasured)
    top = scores.max(axis=1).clip(min=0)
    evidence = top * coverage[np.arange(6), scores.argmax(axis=1)] ** (1.5 - d)
    threshold = p.threshold_diverse + (p.threshold_uniform - p.threshold_diverse) * (1 - d) ** 2
    n = measured[scores.argmax(axis=1)]
    expected = softmax(scores * (p.inverse_temperature * n / (n + 1) / (top + p.lead_offset))[:, None], axis=1)
    expected *= (evidence**2 / (evidence**2 + p.odds_at_threshold * threshold**2))[:, None]
    np.testing.assert_allclose(classifier.call_profiles(csr_array(values), np.arange(6))[0], expected, atol=2e-6)


@pytest.mark.parametrize("lacking", [[], ["FCN1", "CD14", "LYZ"]])
def test_one_abundant_gene_of_a_longer_list_names_no_cluster(lacking):
    adata = clusters(*(profile(CST3=level) for level in (30.0, 45.0, 60.0)))
    with warnings.catch_warnings(action="ignore"):
        assert set(annotate(adata[:, ~adata.var_names.isin(lacking)].copy())["status"]) == {"novel"}


def test_one_modest_gene_names_the_lineage_of_all_clusters():
    adata = clusters(*(profile(name, CD8A=level) for name, level in zip(MARKERS, (2.5, 3.0, 4.0, 5.0), strict=True)))
    assert set(annotate(adata, {"ours": ["CD8A"], "other": ["HBB"]})["label"]) == {"ours"}


def test_a_panel_that_measures_little_of_long_lists_is_still_labelled():
    markers = {name: genes + [f"{name}{at}x" for at in range(30)] for name, genes in MARKERS.items()}
    with pytest.warns(UserWarning, match="marker genes are not in"):
        assert list(annotate(clusters(*map(profile, MARKERS)), markers)["label"]) == list(MARKERS)


def test_random_sets_are_mostly_unknown():
    rng = np.random.default_rng(0)
    adata = synthetic.counts()
    markers = {f"set{at}": list(rng.choice(synthetic.GENES[120:], 10, replace=False)) for at in range(5)}
    sl.tl.annotate(adata, markers, groupby="cluster")
    assert (adata.obs["annotate"] == "Unknown").mean() > 0.8


def are_right(labels, query):
    best, truth = labels["best"].astype(str), query.obs["cell_type"].astype(str)
    parents = {"T or NK cell": ["T cell", "NK cell"], "Mononuclear phagocyte": ["Monocyte", "Dendritic cell"]}
    return pd.Series([own in parents.get(name, [name]) for name, own in zip(best, truth, strict=True)], best.index)


def test_real_cells_are_as_often_right_as_their_confidence_says(pbmc):
    labels = annotate(pbmc.query, pbmc.markers)
    right = are_right(labels, pbmc.query)
    assert right.mean() > 0.8
    assert abs(labels["confidence"].mean() - right.mean()) < 0.1
    assert labels["confidence"][right].mean() > labels["confidence"][~right].mean()


@pytest.mark.parametrize("derived", [False, True])
def test_five_kinds_of_real_t_cell_stay_t_cells(pbmc, derived):
    cells = ad.concat([pbmc.query, pbmc.reference])
    markers = sl.tl.derive_markers(pbmc.reference, "cell_type") if derived else pbmc.markers
    t_cells = cells[cells.obs["cell_type"] == "T cell"].copy()
    sl.tl.annotate(t_cells, markers, groupby="bulk_labels")
    assert list(sl.get.scores(t_cells, "annotate")[list(markers)].idxmax(axis=1)) == ["T cell"] * 5


def test_confidence_is_calibrated_where_many_calls_are_wrong(pbmc):
    """With one marker for each type, the calls that are given as sure must be right far more often than the rest."""
    tables = []
    for at in range(5):
        labels = annotate(pbmc.query, {name: genes[at] for name, genes in pbmc.markers.items()})
        tables.append(labels.assign(right=are_right(labels, pbmc.query)))
    calls = pd.concat(tables)
    bins = calls.groupby((calls["confidence"] * 5).clip(upper=4) // 1)
    assert calls["right"].mean() > 0.6
    assert (bins["confidence"].sum() - bins["right"].sum()).abs().sum() / len(calls) < 0.1
    assert calls.query("confidence > 0.8")["right"].mean() > calls.query("confidence < 0.5")["right"].mean() + 0.3


def test_real_clusters_without_their_set_are_unknown(pbmc):
    kept = [name for name in pbmc.markers if name != "B cell"]
    markers = sl.Markers({name: pbmc.markers[name] for name in kept})
    sl.tl.annotate(pbmc.query, markers, groupby="cell_type")
    assert dict(sl.get.labels(pbmc.query, "annotate")["label"]) == {"B cell": "Unknown"} | {name: name for name in kept}
