"""The methods that train a model, on arrays. The contract suite covers what they share with all methods."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import SVC

from sclabel._classifiers.itclust import training as itclust_training
from sclabel._classifiers.learner import separating_genes
from sclabel._classifiers.spec import Reference
from sclabel._kernels.sampling import thin_large_types
from sclabel._matrix.cells import Cells
from sclabel._results.calls import NO_TYPE
from sclabel.methods import Estimator, ItClust, Logistic, SignacX, SingleCellNet

QUICK = [
    Logistic(),
    Estimator(estimator=RidgeClassifier()),
    SingleCellNet(n_trees=30),
    ItClust(pretrain_epochs=10, max_epochs=150),
    ItClust(pretrain_epochs=10, max_epochs=150, adapt=True),
    SignacX(n_networks=8, n_steps=60),
    SignacX(n_networks=8, n_steps=60, smooth=True),
]
each_method = pytest.mark.parametrize("method", QUICK, ids=lambda method: method.name + "-adapting" * method.adapts)


def cells_of(values):
    return Cells.of(sparse.csr_array(values)).on("log")


def reference_of(values, labels, *, bulk=False):
    types = tuple(f"type {label:03}" for label in range(labels.max() + 1))
    return Reference(cells_of(values), labels, types, np.zeros_like(labels), bulk)


def fit(method, values, labels, *, bulk=False):
    return method.fit(reference_of(values, labels, bulk=bulk), np.random.default_rng(0))


def predict(method, state, values):
    return method.predict(state, cells_of(values).select(state["genes"]), np.random.default_rng(0))


def draw(sizes, seed=0, depth=1000):
    """Return log values on 200 genes, and labels. Each type has its own tenth of high genes."""
    rates = np.where(np.random.default_rng(99).random((len(sizes), 200)) < 0.1, 10.0, 1.0)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    counts = np.random.default_rng(seed).poisson(depth * normalize(rates, "l1")[labels])
    return np.log1p(1e4 * normalize(counts, "l1")).astype(np.float32), labels


@pytest.fixture
def split(pbmc):
    """The example with the study's ten labels, which are hard to tell apart."""
    sides = pbmc.reference, pbmc.query
    return [array for side in sides for array in (side.X.toarray(), side.obs["bulk_labels"].cat.codes.to_numpy(int))]


@pytest.mark.parametrize(
    ("method", "fewest"),
    [
        (Logistic(), 275),
        (SingleCellNet(n_trees=300), 270),
        (ItClust(), 245),
        (ItClust(adapt=True), 245),
        (SignacX(), 255),
        (SignacX(smooth=True), 255),
    ],
)
def test_real_cells_are_labelled(split, method, fewest):
    values, labels, query, truth = split
    calls = predict(method, fit(method, values, labels), query)
    right = calls.best == truth
    assert (right & ~calls.novel).sum() >= fewest
    assert calls.confidence[right].mean() > calls.confidence[~right].mean()
    assert right[~calls.ambiguous].mean() > right.mean()


@each_method
def test_a_type_of_one_cell_and_empty_query_cells(method):
    state = fit(method, *draw([30, 30, 1]))
    query, truth = draw([15, 15], seed=1)
    query[0] = 0
    calls = predict(method, state, query)
    assert calls.best.tolist() == [NO_TYPE, *truth[1:]]
    assert all(np.isfinite(array).all() for array in (calls.scores, calls.confidence, calls.novelty))
    assert predict(method, state, query[:1]).best.tolist() == [NO_TYPE]
    assert predict(method, state, query[-1:]).best.tolist() == [1]


@each_method
@pytest.mark.parametrize("n_cells", [1, 30])
def test_a_reference_of_one_type(method, n_cells):
    calls = predict(method, fit(method, *draw([n_cells])), draw([25], seed=1)[0])
    assert calls.scores.shape == (25, 1)
    assert (calls.best == 0).all()
    assert np.isfinite(calls.novelty).all()


@each_method
def test_a_type_that_the_reference_lacks_is_more_novel(method):
    query, truth = draw([20, 20, 20, 20], seed=1)
    calls = predict(method, fit(method, *draw([30, 30, 30])), query)
    assert np.median(calls.novelty[truth == 3]) > np.quantile(calls.novelty[truth < 3], 0.9)
    assert calls.novel[truth < 3].mean() < 0.05


@each_method
def test_bulk_profiles_label_shallow_cells(method):
    query, truth = draw([25, 25, 25], seed=1, depth=300)
    calls = predict(method, fit(method, *draw([1, 2, 1], depth=10**6), bulk=True), query)
    assert np.mean((calls.best == truth) & ~calls.novel) > 0.9


@each_method
def test_a_query_that_lacks_most_genes(method):
    state = fit(method, *draw([30, 30, 30]))
    restricted = method.restrict(state, state["genes"] % 3 == 0)
    query, truth = draw([25, 25, 25], seed=1)
    assert (restricted["genes"] % 3 == 0).all()
    assert np.mean(predict(method, restricted, query).best == truth) > 0.95


@each_method
def test_rounding_of_the_input_does_not_steer_training(split, method):
    values, labels, query, _ = split
    nudged = values * np.random.default_rng(0).choice(np.float32([1 - 2**-23, 1 + 2**-23]), (len(values), 1))
    plain, other = (predict(method, fit(method, side, labels), query) for side in (values, nudged))
    np.testing.assert_array_equal(plain.best, other.best)
    np.testing.assert_allclose(plain.scores, other.scores, atol=1e-4)


@pytest.mark.parametrize(
    "method", [Logistic(), SingleCellNet(n_trees=40), ItClust(pretrain_epochs=5, max_epochs=100), SignacX(n_networks=8)]
)
def test_a_hundred_types(method):
    query, truth = draw([1] * 100, seed=1)
    assert np.mean(predict(method, fit(method, *draw([20] * 100)), query).best == truth) > 0.7


def test_thinning_spares_small_types():
    labels = np.repeat([0, 1, 2], [100, 3, 40])
    assert np.bincount(labels[thin_large_types(labels, 43, np.random.default_rng(0))]).tolist() == [20, 3, 20]
    assert fit(Logistic(max_cells=20), *draw([30, 30]))["sizes"].sum() == 20


def test_every_type_gets_genes():
    values, labels = draw([100, 100, 2])
    genes = separating_genes(reference_of(values, labels), 12)
    highest = np.argmax([values[labels == label][:, genes].mean(axis=0) for label in range(3)], axis=0)
    assert len(genes) == 12
    assert np.bincount(highest).min() >= 3


@pytest.mark.filterwarnings("ignore:'C' was deprecated")  # Its successor is missing before scikit-learn 1.10.
def test_logistic_equals_scikit_learn(split):
    values, labels, query, _ = split
    method = Logistic(n_genes=100)
    state = fit(method, values, labels)
    train, test = (normalize(side[:, state["genes"]].astype(float)) for side in (values, query))
    peer = LogisticRegression(
        C=1 / (method.penalty * len(labels)), class_weight="balanced", solver="newton-cg", tol=1e-10
    )
    expected = peer.fit(train, labels).predict_proba(test)
    np.testing.assert_allclose(predict(method, state, query).scores, expected, atol=1e-4)


def slow_pairs(values, labels):
    counts = np.expm1(values)
    scaled = 1e4 * normalize(counts, "l1")
    logs = np.log1p(np.where(scaled < 0.25, 0, scaled))
    seen = (logs > 0).mean(axis=0)
    genes = np.flatnonzero((seen > 0.05) | ((seen > 0.001) & (logs.mean(axis=0) > 2 * seen)))
    listed, pairs = set(), set()
    for member in labels == np.unique(labels)[:, None]:
        order = sorted(genes, key=lambda gene: -np.corrcoef(logs[:, gene], member)[0, 1])
        listed.update(order[:10] + order[-10:])
        features = {(i, j): counts[:, i] > counts[:, j] for i, j in itertools.combinations(order[:10] + order[-10:], 2)}
        varying = [pair for pair, feature in features.items() if feature.std() > 0]
        chosen = []
        for pair in sorted(varying, key=lambda pair: -round(np.corrcoef(features[pair], member)[0, 1], 12)):
            if len(chosen) < 25 and all(sum(gene in other for other in chosen) < 3 for gene in pair):
                chosen.append(pair)
        pairs.update(chosen)
    return listed, pairs


def test_singlecellnet_pairs_equal_a_slow_version(split):
    values, labels, _, _ = split
    state = fit(SingleCellNet(n_trees=1), values, labels)
    listed, expected = slow_pairs(values.astype(float), labels)
    assert (len(listed), len(expected)) == (127, 246)  # As in the R package.
    assert set(map(tuple, state["genes"][state["pairs"]])) == expected


def test_singlecellnet_gives_shuffled_cells_to_the_random_class(split):
    values, labels, query, _ = split
    method, shuffled = SingleCellNet(n_trees=50), np.random.default_rng(0).permuted(query, axis=1)
    calls = predict(method, fit(method, values, labels), shuffled)
    np.testing.assert_allclose(calls.scores.sum(axis=1) + calls.novelty, 1, atol=1e-6)
    assert calls.novel.mean() > 0.5
    without = replace(method, n_random=0)
    assert not predict(without, fit(without, values, labels), shuffled).novel.any()


def test_the_random_class_does_not_swamp_small_types():
    method = SingleCellNet(n_trees=50)
    assert predict(method, fit(method, *draw([3] * 25)), draw([2] * 25, seed=1)[0]).novel.mean() < 0.1


def test_itclust_keeps_names_when_a_type_draws_no_cell():
    method = ItClust(pretrain_epochs=3, adapt=True)
    state = fit(method, *draw([30, 30, 30]))
    before = {key: array.copy() for key, array in state.items()}
    query, truth = draw([0, 20, 20], seed=1)
    np.testing.assert_array_equal(predict(method, state, query).best, truth)
    np.testing.assert_equal(state, before)


def test_itclust_learns_the_same_from_half_batches_on_threads(monkeypatch):
    values, labels = draw([200, 57])  # The last batch has one cell, and so only one half.
    method, reference = ItClust(pretrain_epochs=0, max_epochs=1), reference_of(values, labels)
    whole = method.fit(reference, np.random.default_rng(0))
    monkeypatch.setattr(itclust_training, "_MIN_PARALLEL_WEIGHTS", 0)
    on_threads = replace(reference, cells=replace(reference.cells, n_threads=3))
    serial, shared = (method.fit(own, np.random.default_rng(0)) for own in (reference, on_threads))
    np.testing.assert_array_equal(shared["layer_0"], serial["layer_0"])
    np.testing.assert_allclose(shared["layer_0"], whole["layer_0"], atol=1e-6)


def test_itclust_stacks_layers_for_a_large_reference():
    method = ItClust(n_genes=30, pretrain_epochs=1, max_epochs=3)
    state = fit(method, *draw([2600, 2600]))
    query, truth = draw([20, 20], seed=1)
    assert (state["layer_0"].shape, state["layer_1"].shape) == ((31, 32), (33, 16))
    np.testing.assert_array_equal(predict(method, state, query).best, truth)


def test_signacx_follows_a_given_tree():
    method = SignacX(tree={"type 000": "odd couple", "type 002": "odd couple"}, n_networks=8)
    state = fit(method, *draw([30, 30, 30]))
    query, truth = draw([10, 10, 10], seed=1)
    calls = predict(method, state, query)
    assert [1, 0, -1] in state["splits"].tolist()
    np.testing.assert_array_equal(calls.best, truth)
    np.testing.assert_allclose(calls.scores.sum(axis=1), 1, atol=1e-6)


def test_smoothing_corrects_cells_that_their_neighbours_outvote():
    plain = SignacX(n_networks=8, max_markers=1)
    state = fit(plain, *draw([40, 40], depth=300))
    query, truth = draw([60, 60], seed=1, depth=300)
    assert (predict(plain, state, query).best != truth).any()
    np.testing.assert_array_equal(predict(replace(plain, smooth=True), state, query).best, truth)


class Bare(ClassifierMixin, BaseEstimator):
    def fit(self, values, labels):
        self.model_ = GaussianNB().fit(values, labels)

    def predict(self, values):
        return self.model_.predict(values)


@pytest.mark.parametrize("sizes", [[20, 20], [20, 20, 20, 20]])
@pytest.mark.parametrize(
    "estimator",
    [
        GaussianNB(),
        make_pipeline(StandardScaler(), RidgeClassifier(class_weight={"type 001": 2})),
        SVC(decision_function_shape="ovo"),
        OutputCodeClassifier(RidgeClassifier(), code_size=8),
        Bare(),
    ],
    ids=["probabilities", "pipeline", "one against one", "labels only", "no classes_"],
)
def test_any_classifier_runs(estimator, sizes):
    method = Estimator(estimator=estimator, n_genes=50)
    query, truth = draw(sizes, seed=1)
    calls = predict(method, fit(method, *draw(sizes)), query)
    assert np.mean((calls.best == truth) & ~calls.ambiguous) > 0.95
    np.testing.assert_allclose(calls.scores.sum(axis=1), 1, atol=1e-6)


@pytest.mark.parametrize(
    ("types", "given", "expected"),
    [
        (("1", "10", "2"), {2: 5, np.int64(10): 3}, {2: 5, 1: 3}),
        (("1", "10", "2"), {1: 5}, {0: 5}),
        (("B", "NK", "T"), {"T": 5, 0: 3}, {2: 5, 0: 3}),
        (("B", "NK", "T"), {"B": 1, "DC": 9, "NK": 2, "T": 3}, {0: 1, 1: 2, 2: 3}),
        (("1", "10", "2"), {0: 5}, None),
    ],
)
def test_class_weights_reach_the_types_that_they_name(types, given, expected):
    method = Estimator(estimator=RidgeClassifier(class_weight=given))
    reference, rng = replace(reference_of(*draw([5, 5, 5])), types=types), np.random.default_rng(0)
    if expected:
        assert method.fit(reference, rng)["model"][0].class_weight == expected
    else:
        with pytest.raises(ValueError, match="class_weight names '0'"):
            method.fit(reference, rng)


def test_a_classifier_is_seeded_in_a_clone():
    given = make_pipeline(RandomForestClassifier(3))
    first, second = (fit(Estimator(estimator=given), *draw([9, 9]))["model"][0][-1] for _ in range(2))
    assert first.random_state == second.random_state is not None
    assert given[-1].random_state is None
    assert not hasattr(given[-1], "classes_")
    assert (
        fit(Estimator(estimator=RandomForestClassifier(3, random_state=7)), *draw([9, 9]))["model"][0].random_state == 7
    )


@pytest.mark.parametrize("given", [LinearRegression(), StandardScaler(), SVC, "svm"])
def test_other_things_than_classifiers_are_refused(given):
    with pytest.raises(TypeError, match="classifier"):
        Estimator(estimator=given)


@pytest.mark.parametrize(
    ("method", "option", "value"),
    [
        (Logistic, "penalty", 0),
        (Logistic, "max_cells", 0),
        (SingleCellNet, "n_trees", 0),
        (ItClust, "adapt", "yes"),
        (SignacX, "n_networks", 1.5),
    ],
)
def test_bad_options_are_refused(method, option, value):
    with pytest.raises(ValueError, match=option):
        method(**{option: value})
