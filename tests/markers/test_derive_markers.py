"""Markers from a labelled reference."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sclabel as sl
from sclabel._markers import derive

GENES = [f"G{i:03}" for i in range(300)]
OWN = {"B": GENES[:5], "CD4/T": GENES[5:8], "CD8 T": GENES[8:11], "Mono": GENES[11:16]}
LINEAGE = GENES[20:50]


def rates(name):
    """The two T types share 30 strong genes and differ in three weaker ones each."""
    rate = pd.Series(1.0, GENES)
    rate[GENES[:50]] = 0.02
    rate[OWN[name]] = 3
    rate[LINEAGE] = 6 if "T" in name else 0.02
    return rate.to_numpy()


def cells(seed=0, n=60, depth=1):
    labels = np.repeat(list(OWN), n)
    counts = np.random.default_rng(seed).poisson(depth * np.array([rates(name) for name in OWN]).repeat(n, axis=0))
    obs = pd.DataFrame({"type": labels}, index=[f"c{i}" for i in range(len(labels))])
    return ad.AnnData(sparse.csr_array(counts.astype(np.float32)), obs, pd.DataFrame(index=GENES))


@pytest.fixture(scope="module")
def reference():
    return cells()


def test_siblings_get_the_genes_that_separate_them(reference):
    markers = sl.tl.derive_markers(reference, "type", n_genes=5)
    for name, genes in OWN.items():
        assert set(genes) <= set(markers[name]) <= {*genes, *LINEAGE}


def test_the_markers_label_new_cells(reference):
    query = cells(seed=1)
    sl.tl.annotate(query, sl.tl.derive_markers(reference, "type"), groupby="type")
    assert query.obs["annotate_best"].tolist() == query.obs["type"].tolist()


def test_scale_storage_order_and_splitting_change_nothing(reference):
    expected = sl.tl.derive_markers(reference, "type")
    logged = reference[:, ::-1].copy()
    counts = logged.X.toarray()
    logged.X = np.log2(1 + 1e6 * counts / counts.sum(axis=1, keepdims=True))
    assert sl.tl.derive_markers(logged, "type", n_jobs=1) == expected
    assert sl.tl.derive_markers([reference[:100], logged[100:]], "type") == expected


def test_one_bulk_profile_per_type():
    markers = sl.tl.derive_markers(cells(n=1, depth=1000), "type", n_genes=5)
    assert all(set(genes) <= set(markers[name]) for name, genes in OWN.items())


def test_a_signature_holds_linear_means(reference):
    markers = sl.tl.derive_markers(reference, "type", signature=True)
    signature = markers.signature
    counts = reference.to_df()
    means = (1e4 * counts.div(counts.sum(axis=1), axis=0)).groupby(reference.obs["type"], observed=True).mean().T
    assert dict(markers) == sl.tl.derive_markers(reference, "type")
    assert set(signature.index) == set().union(*markers.values())
    np.testing.assert_allclose(signature, means.loc[signature.index, signature.columns], rtol=1e-5)


def test_a_panel_and_other_names(reference):
    named = reference.copy()
    named.var["symbol"] = [f"S{gene}" for gene in GENES]
    markers = sl.tl.derive_markers(named, "type", n_genes=3, genes=GENES[2:], gene_symbols="symbol")
    assert sorted(markers["B"]) == ["SG002", "SG003", "SG004"]


def test_types_without_markers_are_named(reference):
    with pytest.warns(UserWarning, match="higher in 'Mono'"):
        markers = sl.tl.derive_markers(reference, "type", genes=GENES[:11])
    assert markers["Mono"] == []
    with pytest.raises(ValueError, match="only 'B'"):
        sl.tl.derive_markers(reference[:60], "type")


def test_many_types_are_compared_with_their_nearest():
    n = 2 * derive.MAX_RIVALS
    means = np.hstack([np.eye(n), 4 * np.eye(n // 2).repeat(2, axis=0)])  # A weak gene each, a strong one per pair.
    markers = derive.choose_markers(np.full(n, 50), means, np.zeros_like(means), 2)
    assert [sorted(genes) for genes in markers] == [[i, n + i // 2] for i in range(n)]
