"""What the default transfer method promises beyond the contract of every method."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import multivariate_t

from sclabel._classifiers.default import Default, batches, mixture, summary
from sclabel._classifiers.default.discriminant import Discriminant
from sclabel._classifiers.default.mixture import Components
from sclabel._classifiers.default.rows import largest
from sclabel._classifiers.spec import Reference
from sclabel._evaluation.curves import auroc
from sclabel._matrix.cells import Cells
from sclabel._results.calls import NO_TYPE

N_GENES, N_MARKERS = 600, 25
BOTH = pytest.mark.parametrize("method", [Default(), Default(adapt=False)], ids=["adapted", "unadapted"])


def profiles(n_types, fold=6.0):
    """Type t has the genes from t * N_MARKERS raised."""
    rates = np.tile(np.random.default_rng(0).gamma(2, 0.3, N_GENES), (n_types, 1))
    for at in range(n_types):
        rates[at, at * N_MARKERS : (at + 1) * N_MARKERS] *= fold
    return rates


def draw(rates, sizes, seed):
    labels = np.repeat(np.arange(len(rates)), sizes)
    return np.random.default_rng(seed).poisson(rates[labels]), labels


def view(counts):
    return Cells.of(csr_array(np.log1p(counts).astype(np.float32))).on("log")


def fit(counts, labels, *, sources=None, bulk=False):
    types = tuple(map(str, range(labels.max() + 1)))
    reference = Reference(view(counts), labels, types, 0 * labels if sources is None else sources, bulk)
    return Default().fit(reference, np.random.default_rng(0))


def predict(state, counts, method=None):
    return (method or Default()).predict(state, view(counts), np.random.default_rng(0))


def unknown(calls):
    return calls.novel | calls.ambiguous


@pytest.fixture(scope="module")
def state():
    """Of the first four of five types."""
    return fit(*draw(profiles(4), 60, 1))


@BOTH
@pytest.mark.parametrize("sizes", [50, [1, 0, 0, 0], [3, 3, 3, 3], [0, 80, 0, 0], [300, 3, 0, 40]])
def test_clean_cells_are_named_whatever_the_query_is_made_of(state, method, sizes):
    counts, truth = draw(profiles(4), sizes, 2)
    calls = predict(state, counts, method)
    np.testing.assert_array_equal(calls.best, truth)
    assert unknown(calls).mean() < 0.02
    # Without the other cells, the chance that a cell is novel cannot be ruled out as well.
    assert calls.confidence.mean() > (0.9 if method.adapt else 0.8)


@BOTH
def test_scores_are_probabilities_and_the_confidence_counts_the_chance_of_no_known_type(method):
    rates = profiles(4, fold=1.5)
    calls = predict(fit(*draw(rates, 60, 1)), draw(rates, 50, 2)[0], method)
    np.testing.assert_allclose(calls.scores.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_array_equal(calls.scores.argmax(axis=1), calls.best)
    sure = calls.scores.max(axis=1) > 0.51
    np.testing.assert_allclose(
        (calls.scores.max(axis=1) * calls.details["known"])[sure], calls.confidence[sure], rtol=1e-5
    )


@BOTH
def test_confidence_is_lower_where_calls_are_wrong(method):
    rates = profiles(4, fold=2.0)
    counts, truth = draw(rates, 150, 2)
    calls = predict(fit(*draw(rates, 100, 1)), counts, method)
    right = calls.best == truth
    assert 0.5 < right.mean() < 0.97
    assert auroc(calls.confidence, right) > 0.75


@BOTH
@pytest.mark.parametrize("sizes", [50, [0, 0, 0, 0, 50]], ids=["among known types", "alone"])
def test_a_type_that_the_reference_lacks_is_novel(state, method, sizes):
    counts, truth = draw(profiles(5), sizes, 2)
    calls = predict(state, counts, method)
    assert calls.novel[truth == 4].mean() > 0.8
    assert calls.novel[truth != 4].sum() <= 4


def test_a_known_subtype_of_a_broad_label_is_not_novel():
    counts, labels = draw(profiles(5), [120, 30, 30, 60, 60], 1)
    counts_seen, truth = draw(profiles(5), 50, 2)
    broad = np.array([0, 0, 0, 1, 2])
    calls = predict(fit(counts, broad[labels]), counts_seen)
    np.testing.assert_array_equal(calls.best, broad[truth])
    assert calls.novel.mean() < 0.02


@pytest.mark.parametrize("sizes", [100, [200, 0, 0, 0]], ids=["among other types", "alone"])
def test_a_study_that_raises_one_types_genes_everywhere_gives_no_wrong_names(state, sizes):
    rates = profiles(4)
    rates[:, N_MARKERS : 2 * N_MARKERS] *= 5
    counts, truth = draw(rates, sizes, 2)
    unadapted, calls = predict(state, counts, Default(adapt=False)), predict(state, counts)
    assert (unadapted.best == truth)[truth == 0].mean() < 0.85
    assert (calls.best == truth)[~calls.abstains].mean() > 0.98
    assert calls.abstains.mean() < 0.25


def test_without_adaptation_a_cells_result_is_its_own(state):
    counts, _ = draw(profiles(5), 20, 2)
    rows = np.array([97, 3, 41])
    together = predict(state, counts, Default(adapt=False)).take(rows)
    for name, values in vars(predict(state, counts[rows], Default(adapt=False))).items():
        np.testing.assert_equal(values, getattr(together, name))


def test_threads_change_no_bit_of_a_query_in_batches(state):
    query = view(draw(profiles(4), 130, 2)[0]).select(state["genes"])
    serial, shared = (
        Default().predict_batches(state, replace(query, n_threads=n), np.arange(520) % 3, np.random.default_rng(0))
        for n in (1, 4)
    )
    for name, values in vars(serial).items():
        np.testing.assert_equal(values, getattr(shared, name))


@pytest.mark.parametrize("n_sampled", [600, 1500])
def test_cells_outside_the_sample_are_labelled_like_those_in_it(state, monkeypatch, n_sampled):
    monkeypatch.setattr(batches, "_SAMPLE_CELLS", n_sampled)
    counts, truth = draw(profiles(5), [900, 600, 400, 3, 60], 2)
    calls = predict(state, counts)
    known = truth < 4
    np.testing.assert_array_equal(calls.best[known], truth[known])
    assert unknown(calls)[known].mean() < 0.02
    assert calls.novel[~known].mean() > 0.8


@BOTH
@pytest.mark.parametrize("n_filled", [0, 30])
def test_empty_cells_have_no_type_and_change_no_other(state, method, n_filled):
    counts = draw(profiles(4), 10, 2)[0][:n_filled]
    calls = predict(state, np.vstack([np.zeros((3, N_GENES)), counts]), method)
    assert (calls.best[:3] == NO_TYPE).all()
    assert not calls.confidence[:3].any()
    assert np.isfinite(calls.scores).all()
    np.testing.assert_array_equal(calls.best[3:], np.repeat(np.arange(3), 10)[:n_filled])


@BOTH
@pytest.mark.parametrize("n_rows", [1, 3])
def test_bulk_profiles_label_single_cells(method, n_rows):
    counts, truth = draw(profiles(4) / 3, 50, 2)
    calls = predict(fit(*draw(1000 * profiles(4), n_rows, 1), bulk=True), counts, replace(method, min_confidence=0.5))
    assert (calls.best == truth).mean() > 0.98
    assert unknown(calls).mean() < 0.05


def test_a_type_of_five_cells_is_found_and_one_of_a_single_cell_is_not_misnamed():
    counts, truth = draw(profiles(4), 30, 2)
    five, one = (predict(fit(*draw(profiles(4), [60, 60, 60, n], 1)), counts) for n in (5, 1))
    assert (five.best == truth).mean() > 0.98
    assert ((one.best == truth) | one.abstains).all()


def test_a_reference_of_one_type_tells_its_cells_from_others():
    counts, truth = draw(profiles(2), 60, 2)
    calls = predict(fit(*draw(profiles(1), 60, 1)), counts)
    assert not calls.best.any()
    assert (calls.novel == (truth == 1)).mean() > 0.98


def test_a_type_does_not_draw_cells_for_sharing_their_study():
    rates, study = profiles(6, fold=3), np.random.default_rng(3).lognormal(0, 0.8, N_GENES)
    counts, labels = draw(np.vstack([rates[:3], rates[3:] * study]), 60, 1)
    query, truth = draw(rates, 40, 2)
    right = [
        (predict(fit(counts, labels, sources=sources), query, Default(adapt=False)).best == truth).mean()
        for sources in (0 * labels, labels // 3)
    ]
    assert right[1] > right[0] + 0.2


@pytest.mark.parametrize("bulk", [False, True])
def test_a_restricted_state_serves_as_well_as_a_fit_on_those_genes(bulk):
    counts, labels = draw(profiles(4) * (1000 if bulk else 1), 2 if bulk else 60, 1)
    measured = np.random.default_rng(3).random(N_GENES) < 0.3
    restricted = Default().restrict(fit(counts, labels, bulk=bulk), measured)
    np.testing.assert_array_equal(restricted["genes"], np.flatnonzero(measured))
    query = draw(profiles(4), 40, 2)[0][:, measured]
    served, fresh = (predict(state, query) for state in (restricted, fit(counts[:, measured], labels, bulk=bulk)))
    # The state holds no cells to fit again to, so its factors are still those of all genes.
    assert (served.best == fresh.best).mean() > 0.98
    assert np.abs(served.confidence - fresh.confidence).mean() < 0.05


def test_the_state_holds_means_of_all_cells_and_does_not_grow_with_them(monkeypatch):
    monkeypatch.setattr(summary, "_MAX_VALUES", 30_000)
    counts, labels = draw(profiles(4), 400, 1)
    few, many = fit(counts[::5], labels[::5]), fit(counts, labels)
    assert {name: values.shape for name, values in few.items()} == {name: values.shape for name, values in many.items()}
    roots = counts**0.25 / np.linalg.norm(counts**0.25, axis=1, keepdims=True)
    np.testing.assert_allclose(many["means"], roots.reshape(4, 400, -1).mean(axis=1), atol=1e-6)
    np.testing.assert_allclose(many["variances"], roots.reshape(4, 400, -1).var(axis=1), atol=1e-6)


def test_evidence_names_each_types_markers_and_what_sets_novel_cells_apart(state):
    counts, _ = draw(profiles(5), [50, 50, 50, 0, 50], 2)
    calls = predict(state, counts)
    known, novel = Default().evidence(state, view(counts), calls)
    assert known.n_cells.sum() + novel.n_cells.sum() + calls.is_doublet.sum() == len(counts)
    for own in range(3):
        assert (known.genes[own, :10] // N_MARKERS == own).all()
        assert (np.diff(known.effects[own]) < 1e-3).all()
    [taken_for], [genes], [effects] = novel.types, novel.genes, novel.effects
    assert set(genes[effects > 0] // N_MARKERS) == {4}
    assert set(genes[effects < 0] // N_MARKERS) == {taken_for}


def test_the_mixtures_evidence_is_a_t_density_about_the_other_cells_mean():
    rng = np.random.default_rng(0)
    places, shares = rng.normal(size=(30, 4)), rng.dirichlet(np.ones(3), 30)
    components = Components(np.eye(4), shares.T @ places, shares.sum(axis=0))
    expected = np.empty((30, 3))
    for cell, label in np.ndindex(30, 3):
        others = np.delete(shares[:, label], cell)
        mass = others.sum() + 0.3
        cloud = multivariate_t(others @ np.delete(places, cell, axis=0) / mass, (1 + 1 / mass) * np.eye(4), df=10)
        expected[cell, label] = cloud.logpdf(places[cell]) + np.log(others.sum() + 2)
    assert np.ptp(components.log_odds(places, shares, 1.0) - expected) < 1e-9


def test_the_rule_is_that_of_the_full_covariance(state):
    parameters = replace(Default.parameters, equalisation=0, factor_weight=1, prior_exponent=0)
    discriminant = Discriminant.of(summary.Summary.from_state(state), parameters)
    covariance = np.diag(summary.shrunk_deviations(discriminant.variances, parameters) ** 2).astype(float)
    covariance += discriminant.factors.T @ discriminant.factors
    cells = discriminant.means + np.random.default_rng(0).normal(0, 0.02, discriminant.means.shape)
    differences = cells[:, None] - discriminant.shrunk_means
    expected = -np.einsum("ckg,ckg->ck", differences @ np.linalg.inv(covariance), differences) / 2
    assert np.ptp(discriminant.rule().scores(cells) - expected, axis=1).max() < 1e-2


def test_the_largest_values_ignore_rounding_errors():
    np.testing.assert_array_equal(largest(np.array([[1, 2, 2 + 1e-6, -3, 5]]), 3), [[4, 1, 2]])


def test_adapt_must_be_true_or_false():
    with pytest.raises(ValueError, match="adapt='no'"):
        Default(adapt="no")


@pytest.mark.parametrize("max_values", [30_000, 10**9], ids=["streamed", "loaded"])
def test_types_may_be_summed_a_few_at_a_time(max_values, monkeypatch):
    monkeypatch.setattr(summary, "_MAX_VALUES", max_values)
    counts, labels = draw(profiles(5), 60, 1)
    shuffled = np.random.default_rng(0).permutation(len(labels))
    at_once = fit(counts[shuffled], labels[shuffled])
    monkeypatch.setattr(summary, "MAX_SUMS", 2 * N_GENES)
    for name, values in fit(counts[shuffled], labels[shuffled]).items():
        np.testing.assert_allclose(values, at_once[name], atol=1e-6)


def test_the_mixture_may_be_fitted_in_parts(state, monkeypatch):
    counts, _ = draw(profiles(4) * np.random.default_rng(3).lognormal(sigma=0.7, size=N_GENES), 60, 2)
    whole = predict(state, counts)
    monkeypatch.setattr(mixture, "_PART_ENTRIES", 100)
    monkeypatch.setattr(mixture, "_FEWEST_PART_CELLS", 50)
    in_parts = Default().predict(state, replace(view(counts), n_threads=3), np.random.default_rng(0))
    np.testing.assert_allclose(in_parts.scores, whole.scores, atol=1e-4)


def test_many_types_with_few_cells_each_do_not_merge():
    rng = np.random.default_rng(0)
    families = np.where(rng.random((10, 2000)) < 0.06, 5, 1).repeat(10, axis=0)
    rates = rng.lognormal(-1.8, 1.2, 2000) * families * np.where(rng.random((100, 2000)) < 0.015, 4, 1)
    state = fit(*draw(rates, 15, 1))
    counts, truth = draw(rates * rng.lognormal(sigma=0.7, size=2000), 8, 2)
    adapted, alone = (predict(state, counts, Default(adapt=adapt)) for adapt in (True, False))
    assert (adapted.best == truth).mean() > (alone.best == truth).mean() - 0.02
    assert ((adapted.best != truth) & ~adapted.abstains).mean() < 0.02
