import anndata as ad
import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC
from stores import round_trip

import sclabel as sl

FIGURES = ["accuracy", "macro_f1", "unknown", "macro_f1_best", "calibration_error"]


def judged(query):
    sl.tl.evaluate(query, "transfer", "cell_type")
    return sl.get.metrics(query).loc["transfer", FIGURES].to_numpy(float)


def sweep(pbmc, reference=None, **options):
    options = {"truth": "cell_type", "methods": "singler", "n_repeats": 1} | options
    sl.tl.reference_sweep(pbmc.query, pbmc.reference if reference is None else reference, "cell_type", **options)
    return sl.get.metrics(pbmc.query, "reference_sweep")


def test_each_run_of_a_sweep_equals_the_public_calls(pbmc):
    query, reference, _ = pbmc
    table = sweep(pbmc, max_cells=[8, 500], n_genes=[100, None], n_repeats=2, rng=3, n_jobs=2)
    assert table["design"].value_counts().to_dict() == {"capped": 8, "full": 2}
    for _, run in table.iloc[::2].iterrows():
        subset = sl.pp.cap_reference(reference, "cell_type", run["max_cells"], rng=3 + run["repeat"])
        sl.tl.transfer(query, subset, "cell_type", method="singler", genes=run["n_genes"], rng=3)
        np.testing.assert_allclose(run[FIGURES].to_numpy(float), judged(query))
        assert run["n_reference"] == subset.n_obs
    per_type = sl.get.metrics(query, "reference_sweep", which="per_type")
    own_sizes = per_type[per_type["design"] == "full"].groupby("type")["n_reference"].max()
    assert own_sizes.to_dict() == reference.obs["cell_type"].value_counts().to_dict()


def test_a_sweep_compares_sources_and_the_bootstrap(pbmc):
    query, reference, _ = pbmc
    reference = sl.pp.cap_reference(reference, "cell_type", 8)
    reference.obs["lab"] = np.where(reference.obs["cell_type"].isin(["B cell", "T cell"]), "few", "rest")
    table = sweep(pbmc, reference, max_cells=[], bootstrap=True, source_key="lab").set_index(["source", "design"])
    assert len(table) == 6
    sl.tl.weighted_bootstrap(query, reference, "cell_type", method="singler", key_added="transfer")
    np.testing.assert_allclose(table.loc[("all", "bootstrap"), FIGURES].to_numpy(float), judged(query))
    with pytest.warns(UserWarning, match="does not fit"):
        sl.tl.transfer(query, reference[reference.obs["lab"] == "few"], "cell_type", method="singler")
    np.testing.assert_allclose(table.loc[("few", "full"), FIGURES].to_numpy(float), judged(query))


def test_a_failing_method_is_a_row_of_a_sweep_unless_all_fail(pbmc):
    with pytest.raises(ValueError, match="Every run failed"):
        sweep(pbmc, methods=SVC(C=-1), max_cells=5)
    assert "reference_sweep" not in pbmc.query.uns
    with pytest.warns(UserWarning, match="'SVC' failed"):
        table = sweep(pbmc, methods=[SVC(C=-1), "singler"], max_cells=5)
    assert table["macro_f1"].isna().tolist() == (table["error"] != "").tolist() == [True, True, False, False]


def donors(pbmc):
    return ad.concat({"one": pbmc.query, "two": pbmc.reference}, label="donor")


def test_benchmark_equals_labelling_each_donor_from_the_other(pbmc):
    both = donors(pbmc)
    with pytest.warns(UserWarning, match="'broken' failed"):
        table = sl.tl.benchmark(both, "cell_type", batch_key="donor", methods={"broken": SVC(C=-1)}, genes=100)
    assert table.index.tolist() == ["logistic", "broken"]
    assert "'C' parameter" in table.loc["broken", "error"]
    for query, reference in [pbmc[:2], pbmc[1::-1]]:
        sl.tl.transfer(query, reference, "cell_type", method="logistic", genes=100)
    both = donors(pbmc)
    np.testing.assert_allclose(table.loc["logistic", FIGURES].to_numpy(float), judged(both))
    b_cells = both.obs["transfer"][both.obs["cell_type"] == "B cell"]
    assert table.loc["logistic", "recall: B cell"] == pytest.approx((b_cells == "B cell").mean())


def test_a_type_of_one_donor_is_named_and_not_judged(pbmc):
    both = donors(pbmc)
    both = both[(both.obs["donor"] == "one") | (both.obs["cell_type"] != "B cell")]
    with pytest.warns(UserWarning, match="'B cell' all lie in one fold"):
        row = sl.tl.benchmark(both, "cell_type", batch_key="donor", methods="logistic", genes=100).iloc[0]
    assert np.isnan(row["recall: B cell"])
    assert row["macro_f1"] > 0.7


def test_a_random_split_is_warned_of_and_learns_nothing_from_shuffled_labels(pbmc):
    pbmc.query.obs["noise"] = np.random.default_rng(0).choice([*"abc"], pbmc.query.n_obs)
    with pytest.warns(UserWarning, match="split at random"):
        table = sl.tl.benchmark(pbmc.query, "noise", methods="logistic", n_folds=2, genes=100)
    assert table.loc["logistic", "accuracy_best"] < 0.42
    pbmc.query.obs["donor"] = "only"
    with pytest.raises(ValueError, match="no batch can be held out"):
        sl.tl.benchmark(pbmc.query, "cell_type", batch_key="donor")


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_everything_survives_saving_with_a_slash_in_a_name(pbmc, suffix, tmp_path):
    query, reference, markers = pbmc
    for adata in (query, reference):
        adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories({"T cell": "CD4/CD8"})
    sl.tl.transfer(query, reference, "cell_type", method="singler")
    sl.tl.consensus(query, ["transfer", "cell_type"], rename={"a/b": "CD4/CD8"})
    sl.tl.coarsen(query, "transfer", {"CD4/CD8": "T/NK", "NK cell": "T/NK"})
    sl.tl.evaluate(query, ["coarsen", "consensus"], "cell_type", rename={"T/NK": "CD4/CD8"})
    sl.tl.evaluate(query, "cell_type", "cell_type", key_added="plain")
    sl.tl.review(query, "transfer", "cell_type", {"CD4/CD8": markers["T cell"]}, override={"CD4/CD8": "a/b"})
    sweep(pbmc, max_cells=[])
    again = round_trip(query, tmp_path / f"saved.{suffix}")
    tables = [(sl.get.metrics, key, which) for key in ("evaluate", "plain") for which in ("metrics", "per_type", "roc")]
    tables += [(sl.get.metrics, "reference_sweep", "per_type"), (sl.get.review, "review", "clusters")]
    for read, key, which in tables:
        before, after = (read(adata, key, which=which) for adata in (query, again))
        pd.testing.assert_frame_equal(before, after, check_dtype=False, check_index_type=False)
    assert again.obs["review"].tolist() == query.obs["review"].tolist()
    assert "T/NK" in sl.get.scores(again, "coarsen")
