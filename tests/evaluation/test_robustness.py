import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import average_precision_score, roc_auc_score

import sclabel as sl
from sclabel._evaluation.subsample import draw
from sclabel._scorers.registry import SCORERS
from sclabel._scorers.spec import GeneSets, Replicates, Scorer
from sclabel._workflows.annotate import prepare

TYPES = ["A", "B", "CD4/CD8"]
MARKERS = {name: [f"g{gene}" for gene in range(10 * at, 10 * at + 12)] for at, name in enumerate(TYPES)}
METRICS = ["roc_auc", "pr_auc", "average_precision", "accuracy"]


@pytest.fixture
def adata():
    rng = np.random.default_rng(0)
    clusters = np.repeat(np.arange(6), 8)
    rates = rng.lognormal(0, 0.6, (6, 120)) * np.where(np.arange(120) // 10 == np.arange(6)[:, None] % 3, 2, 1)
    obs = pd.DataFrame({"cluster": clusters, "type": np.array(TYPES)[clusters % 3]}).rename(index=str)
    counts = sparse.csr_array(rng.poisson(rates[clusters]).astype(np.float32))
    return ad.AnnData(counts, obs=obs, var=pd.DataFrame(index=[f"g{gene}" for gene in range(120)]))


def run(adata, **options):
    defaults = {"groupby": "cluster", "truth": "type", "methods": "gsva", "n_repeats": 5, "percents": [20, 100]}
    sl.tl.robustness(adata, MARKERS, **defaults | options)
    return adata.uns["robustness"]["metrics"]


@pytest.mark.parametrize(("percent", "sizes"), [(10, [1, 1, 1]), (50, [5, 1, 1]), (70, [7, 2, 2]), (100, [10, 3, 3])])
def test_each_set_keeps_its_share_of_either_sign_evenly(percent, sizes):
    weights = np.zeros((2, 13))
    weights[0], weights[0, [1, 4, 8]], weights[1, :3] = 1, -1, 2
    sets = GeneSets(sparse.csr_array(weights), np.arange(13))
    kept = draw(sets, percent, 2000, np.random.default_rng(0)).stacked().weights.toarray().reshape(2000, 2, 13)
    for members, size in zip([kept[:, 0] == 1, kept[:, 0] == -1, kept[:, 1] == 2], sizes, strict=True):
        assert (members.sum(axis=1) == size).all()
        shares = members.mean(axis=0)[members.any(axis=0)]
        assert np.ptp(shares) < 0.06


def test_a_replicate_shrinks_the_listed_genes_but_not_a_signature():
    weights, columns = sparse.csr_array([[1.0, 1, 0, 0], [0, 0, 1, 0]]), np.array([7, 8, 9, 3])
    kept, signature = np.array([[False, True, True]]), np.array([[9.0, 2], [8, 3], [4, 7], [1, 5]])
    binary = Replicates(GeneSets(weights, columns), kept).one(0)
    assert (binary.columns.tolist(), binary.weights.toarray().tolist()) == ([8, 9], [[1, 0], [0, 1]])
    continuous = Replicates(GeneSets(weights, columns, signature), kept).one(0)
    assert continuous.signature.tolist() == [[1, 2], [8, 3], [4, 7], [1, 5]]
    assert signature[0, 0] == 9


@pytest.mark.parametrize("name", ["gsva", "ssgsea", "aucell", "ucell"])
@pytest.mark.filterwarnings("ignore:.*marker genes are not in")  # Some are absent on purpose.
def test_a_batch_is_scored_as_its_replicates_are_alone(adata, name):
    markers = MARKERS | {"A": [*MARKERS["A"], "absent", "g50-", "g51-"], "D": ["g60", "absent"]}
    [scoring] = prepare(adata, markers, groupby="cluster", layer=None, orthologs=None, n_jobs=1, rescale=False).blocks
    scorer, rng, sets = SCORERS[name](), np.random.default_rng(0), scoring.matched.sets
    replicates = draw(sets, 50, 6, rng)
    alone = Scorer.replicate_scorer(scorer, scoring.rows, sets)(replicates, rng)
    np.testing.assert_allclose(scorer.replicate_scorer(scoring.rows, sets)(replicates, rng), alone, atol=1e-12)


@pytest.mark.parametrize("name", SCORERS)
def test_every_method_is_measured(adata, name):
    table = run(adata, methods=name, n_repeats=2)
    assert list(table) == ["method", "percent", "repeat", *METRICS]
    assert table[["percent", "repeat"]].to_numpy().tolist() == [[20, 0], [20, 1], [100, 0], [100, 1]]
    assert table[METRICS].stack().between(0, 1).sum() == 16


@pytest.mark.parametrize("name", ["gsva", "ucell"])
def test_complete_sets_give_the_figures_of_the_method_itself(adata, name):
    complete = run(adata, methods=name).iloc[-1]
    getattr(sl.tl, name)(adata, MARKERS, groupby="cluster")
    scores, truth = sl.get.scores(adata, name).to_numpy(), np.tile(np.eye(3), (2, 1))
    assert complete["roc_auc"] == pytest.approx(roc_auc_score(truth.ravel(), scores.ravel()))
    assert complete["average_precision"] == pytest.approx(average_precision_score(truth.ravel(), scores.ravel()))
    assert complete["accuracy"] == pytest.approx(np.mean(scores.argmax(axis=1) == truth.argmax(axis=1)))


def test_replicates_depend_on_the_seed_alone(adata):
    first = run(adata, n_repeats=120, n_jobs=1)[METRICS]
    table = run(adata, n_repeats=120, n_jobs=2, methods={"other": "ucell", "mine": sl.methods.GSVA()})
    np.testing.assert_array_equal(table.loc[table["method"] == "mine", METRICS], first)
    assert not run(adata, n_repeats=120, rng=1)[METRICS].equals(first)
    assert first["roc_auc"][:120].mean() < first["roc_auc"][120:].mean()


def test_truth_is_a_majority_or_a_mapping(adata):
    adata.obs.loc[["0", "9"], "type"] = ["B", None]
    expected = run(adata, truth={cluster: TYPES[cluster % 3] for cluster in range(6)})
    pd.testing.assert_frame_equal(run(adata), expected)
    means = sl.pp.cluster_means(adata, "cluster")
    assert run(means, groupby=None, truth=dict(zip(means.obs_names, TYPES * 2, strict=True))).shape == expected.shape


def test_a_cluster_without_truth_is_not_judged_and_one_without_a_set_is_wrong(adata):
    assert run(adata, truth={0: "A", 1: None})["accuracy"].iloc[-1] == 1
    with pytest.warns(UserWarning, match="No marker set is named 'Z'"):
        assert run(adata, truth={0: "A", 1: "Z"})["accuracy"].iloc[-1] == 0.5


def test_the_table_survives_saving(adata, tmp_path):
    table = run(adata)
    adata.write_h5ad(tmp_path / "saved.h5ad")
    pd.testing.assert_frame_equal(sl.get.metrics(ad.read_h5ad(tmp_path / "saved.h5ad"), "robustness"), table)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"truth": "cluster"}, ValueError, "No cluster's truth"),
        ({"truth": {9: "A"}}, KeyError, "truth names '9'"),
        ({"methods": ["gsva", sl.methods.GSVA(tau=2)]}, ValueError, "mapping"),
        ({"methods": []}, ValueError, "methods"),
        ({"percents": [0.5]}, ValueError, "percents"),
        ({"percents": [101]}, ValueError, "percents"),
        ({"n_repeats": 0}, ValueError, "n_repeats"),
        ({"n_repeats": 10**14}, MemoryError, "n_repeats"),
    ],
)
def test_bad_input_writes_nothing(adata, options, error, message):
    with pytest.raises(error, match=message):
        run(adata, **options)
    assert not adata.uns
