"""The same labels however genes are ordered and named, or a refusal."""

import contextlib

import anndata as ad
import numpy as np
import pytest
import synthetic
from synthetic import GENES, renamed

from sclabel._classifiers.registry import CLASSIFIERS

IDS = [f"ENSG{at:011}" for at in range(len(GENES))][::-1]


def test_gene_order(method, query):
    query = query[:, np.random.default_rng(0).permutation(query.n_vars)].copy()
    method.run(query)
    method.assert_same_result(query)


def test_reference_gene_order(transfer, query, reference):
    transfer.run(query, reference[:, np.random.default_rng(0).permutation(query.n_vars)].copy())
    if transfer.name in CLASSIFIERS and CLASSIFIERS[transfer.name].ties_follow_gene_order:
        # Like its original, it takes the earlier of two equally good markers, which may move a cell across a cut-off.
        assert list(query.obs["result_best"]) == list(transfer.clean().obs["result_best"])
    else:
        transfer.assert_same_result(query)


def test_ensembl_ids_with_symbols_in_var(method, query):
    query = renamed(query, IDS)
    query.var["feature_name"] = GENES
    method.run(query)
    method.assert_same_result(query)


def test_versioned_ids_against_a_column_of_the_reference(transfer, query, reference):
    query = renamed(query, [f"{name}.7" for name in IDS])
    reference.var["gene_ids"] = IDS
    transfer.run(query, reference)
    transfer.assert_same_result(query)


def test_names_changed_by_r(method, query):
    query = renamed(query, [name.replace("-", ".") for name in GENES])
    method.run(query)
    method.assert_same_result(query)


def test_letter_case_is_matched_with_a_warning(method, query):
    query = renamed(query, map(str.capitalize, GENES))
    with pytest.warns(UserWarning, match="is not orthology"):
        method.run(query)
    method.assert_same_result(query)


def test_orthologue_table(method, query):
    theirs = [f"Zf{name.lower()}" for name in GENES]
    query = renamed(query, theirs)
    method.run(query, orthologs=dict(zip(GENES, theirs, strict=True)))
    method.assert_same_result(query)


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_repeated_names_are_summed(method, query):
    halves = query[:, :30].copy()
    halves.X.data //= 2
    matrix = query.X.toarray()
    matrix[:, :30] -= halves.X.toarray()
    split = ad.concat([synthetic.with_matrix(query, matrix), halves], axis=1, merge="first")
    with pytest.warns(UserWarning, match="'GENE1'.* are summed"):
        method.run(split)
    method.assert_same_result(split)


def test_partial_overlap(method, query):
    query = query[:, np.arange(query.n_vars) % 4 != 0].copy()
    with contextlib.nullcontext() if method.has_reference else pytest.warns(UserWarning, match="'HLA-D0'"):
        result = method.run(query)
    assert (result["result_best"].astype(str) == query.obs["cell_type"].astype(str)).mean() > 0.9
    assert "HLA-D0" in list(query.uns["result"]["genes"]["lost"])


def test_type_that_lost_its_markers_is_named(method, query):
    with pytest.warns(UserWarning, match="CD4/CD8"):
        method.run(query[:, np.r_[:40, 80 : query.n_vars]].copy())


def test_accidental_overlap_is_refused_with_names_from_both_sides(method, query):
    with pytest.raises(ValueError, match=r"Ensembl ids such as .*ENSG.*symbols in upper case such as 'HLA-D0'"):
        method.run(renamed(query, [*GENES[:1], *IDS[1:]]))
