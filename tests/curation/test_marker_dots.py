"""The genes behind the labels, and behind each group of novel cells."""

import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sclabel as sl
from sclabel._curation.marker_dots import marker_dots
from sclabel._kernels.populations import MOST_CELLS, find_populations
from sclabel._matrix.cells import Cells

TYPES, N_OWN = "ABCXY", 20
GENES = [f"{name}G{at}" for name in TYPES for at in range(N_OWN)] + [f"H{at}" for at in range(200)]


def draw(sizes, seed, depths=1.0):
    """X and Y each have genes of their own, and a little of A's, which makes A the nearest type of both."""
    rates = np.tile(np.r_[np.full(len(TYPES) * N_OWN, 0.02), np.linspace(0.2, 3, 200)], (len(TYPES), 1))
    rates[3:, :N_OWN] = 0.4
    for at in range(len(TYPES)):
        rates[at, at * N_OWN : (at + 1) * N_OWN] = 6
    codes = np.repeat(np.arange(len(sizes)), sizes)
    counts = np.random.default_rng(seed).poisson(rates[codes] * depths).astype(np.float32)
    obs = pd.DataFrame({"truth": pd.Categorical([TYPES[at] for at in codes])}).rename(index=str)
    return ad.AnnData(sparse.csr_matrix(counts), obs=obs, var=pd.DataFrame(index=GENES))


def labelled(**options):
    query = draw([60, 60, 60, 40, 30], 1)
    sl.tl.transfer(query, draw([60, 60, 60], 0), "truth", **options)
    return query


@pytest.fixture(scope="module")
def query():
    return labelled()


def owners(genes):
    return {name: "".join({gene[0] for gene in own}) for name, own in genes.items()}


def gained(adata):
    table = sl.get.evidence(adata, "transfer").query("verdict == 'gained'")
    return owners({name: rows["gene"][:10] for name, rows in table.groupby("cluster", observed=True)})


def test_novel_populations_with_one_nearest_type_stay_apart(query):
    assert set(sl.get.evidence(query, "transfer").query("cells == 'novel'")["type"]) == {"A"}
    assert gained(query) == {"Novel 1": "X", "Novel 2": "Y"}
    assert owners(marker_dots(query, "transfer").genes) == {"A": "A", "B": "B", "C": "C"} | gained(query)


def test_novel_evidence_follows_the_users_clusters(tmp_path):
    labelled(groupby="truth").write_h5ad(tmp_path / "result.h5ad")
    query = ad.read_h5ad(tmp_path / "result.h5ad")
    assert gained(query) == {"X": "X", "Y": "Y"}
    assert owners(marker_dots(query, "transfer").genes)["Unknown, cluster Y"] == "Y"
    query.obs["truth"] = query.obs["truth"].cat.rename_categories({"X": "mine"})
    assert gained(query[query.obs["truth"] != "Y"]) == {"mine": "X"}


def test_depth_makes_no_population_and_cells_beyond_the_sample_find_theirs():
    sizes = [0, 0, 0, MOST_CELLS, 60]
    counts = draw(sizes, 2, np.random.default_rng(0).choice([0.4, 4], (sum(sizes), 1))).X
    cells = Cells.of((sparse.diags(1e4 / counts.sum(axis=1).A1) @ counts).log1p())
    np.testing.assert_array_equal(find_populations(cells).of_all(cells), np.repeat([0, 1], sizes[3:]))


def test_numbers_are_those_of_the_cells(query):
    dots = marker_dots(query, "transfer", groupby="truth")
    counts = query.to_df()
    logs = np.log1p(counts.div(counts.sum(axis=1), axis=0) * 1e4)[dots.means.columns]
    assert list(dots.sizes.index) == ["A: A", "B: B", "C: C", "X: Unknown", "Y: Unknown"]
    np.testing.assert_allclose(dots.means, logs.groupby(query.obs["truth"], observed=True).mean(), rtol=1e-4)
    np.testing.assert_allclose(dots.detection, (logs > 0).groupby(query.obs["truth"], observed=True).mean())


def test_backed_and_dask_input_give_the_same(query, tmp_path):
    query.copy().write_h5ad(tmp_path / "result.h5ad")
    backed, chunked, expected = (
        ad.read_h5ad(tmp_path / "result.h5ad", backed="r"),
        query.copy(),
        marker_dots(query, "transfer"),
    )
    chunked.X = da.from_array(query.X.toarray(), chunks=(70, -1))
    for adata in (backed, chunked):
        pd.testing.assert_frame_equal(marker_dots(adata, "transfer").means, expected.means, rtol=1e-4)
        assert sl.get.composition(adata, "transfer", "truth").equals(sl.get.composition(query, "transfer", "truth"))
    backed.file.close()


def test_the_gaps_of_an_outer_join_do_not_dilute_a_dot():
    whole = draw([60, 60, 60], 3)
    joined = ad.concat([whole, draw([60, 60, 60], 4)[:, ::2]], join="outer", index_unique="-")
    dots = marker_dots(joined, "truth", n_genes=N_OWN)
    assert {"AG0", "AG1"} <= set(dots.genes["A"])
    assert dots.detection.loc["A", ["AG0", "AG1"]].min() > 0.95


def test_a_marker_result_shows_the_users_genes_as_symbols():
    adata = draw([30, 30, 30], 3)
    adata.var["symbol"], adata.var_names = GENES, [f"ENSG{at:011}" for at in range(len(GENES))]
    markers = {name: [f"{name}G{at}" for at in (3, 7, 11)] for name in "ABC"}
    sl.tl.annotate(adata, markers, groupby="truth")
    assert {name: set(own) for name, own in marker_dots(adata, "annotate").genes.items()} == {
        name: set(own) for name, own in markers.items()
    }


def test_labels_without_evidence_get_the_genes_of_their_cells():
    adata = draw([30, 30, 30], 3)
    sl.tl.transfer(adata, draw([30, 30, 30], 0), "truth", method="singler")
    for key in ("transfer", "truth"):
        assert owners(marker_dots(adata, key).genes) == {name: name for name in "ABC"}
    adata.obs["nothing"] = "Unknown"
    with pytest.raises(ValueError, match="none to show"):
        marker_dots(adata, "nothing")
