"""Names of genes and types as users hold them, and what stands in for a model."""

import numpy as np
import pytest
import synthetic
from synthetic import GENES, MARKERS, N_GENES, TYPES

import sclabel as sl

IDS = [f"ENSG{at:011}" for at in range(N_GENES)]


@pytest.mark.parametrize(
    "pattern",
    ["GRCh38_{0}", "mm10___{0}", "GRCh38-{0}", "{1}_{0}", "{0}|{1}", "{0} ({1})", "{0}__chr1", "hg19_{1}_{0}"],
)
def test_symbols_joined_to_a_genome_or_an_id(pattern):
    plain = synthetic.counts()
    joined = synthetic.renamed(plain, map(pattern.format, GENES, IDS))
    sl.tl.annotate(joined, MARKERS)
    assert list(joined.obs["annotate"]) == list(joined.obs["cell_type"])
    for query, reference in [(joined, plain), (plain, joined)]:
        assert sl.pp.check(query, reference, "cell_type").facts["shared genes"] == N_GENES


def test_the_identifier_that_matches_most_is_used():
    query, reference = synthetic.renamed(synthetic.counts(), [*GENES[:-3], "A", "B", "C"]), synthetic.counts(seed=1)
    query.var["gene_ids"] = reference.var["gene_ids"] = IDS
    facts = sl.pp.check(query, reference, "cell_type").facts
    assert (facts["matched by"], facts["shared genes"]) == ("var['gene_ids']", N_GENES)


@pytest.mark.parametrize("table", [{"fish1": "frog1"}, dict(zip(IDS, GENES, strict=True))])
def test_orthologues_that_translate_nothing_are_refused(table):
    mouse = synthetic.renamed(synthetic.counts(), [f"m{name}" for name in GENES[:-100]] + GENES[-100:])
    mouse.var_names = mouse.var_names.str.capitalize()
    with pytest.raises(ValueError, match="orthologs translates no gene"):
        sl.tl.transfer(mouse, synthetic.counts(seed=1), "cell_type", orthologs=table)


def test_orthologues_for_one_of_several_references():
    fish = [f"zf{at}" for at in range(N_GENES)]
    query, references = (
        synthetic.counts(),
        [synthetic.counts(seed=1), synthetic.renamed(synthetic.counts(seed=2), fish)],
    )
    sl.tl.transfer(query, references, "cell_type", orthologs=dict(zip(fish, GENES, strict=True)))
    assert query.uns["transfer"]["genes"]["n_matched"] == N_GENES


def test_an_imaging_panel_is_labelled_but_not_an_accidental_overlap():
    panel, reference = synthetic.counts()[:, :120:4].copy(), synthetic.counts(seed=1)
    sl.tl.transfer(panel, reference, "cell_type")
    assert list(panel.obs["transfer_best"]) == list(panel.obs["cell_type"])
    with pytest.raises(ValueError, match="Too few shared genes"):
        sl.tl.transfer(synthetic.renamed(reference, [*GENES[:120:4], *IDS[30:]]), reference, "cell_type")


def test_placeholders_are_no_types():
    reference, placeholders = synthetic.counts(seed=1), ["unknown", "NA", "n/a", "nan", "Unassigned ", "unlabeled", "?"]
    reference.obs["cell_type"] = [*placeholders, *reference.obs["cell_type"][7:-3], *["unknown T"] * 3]
    with pytest.warns(UserWarning, match="Left out 7 of 60 cells"):
        assert sl.tl.fit(reference, "cell_type").types == (*TYPES, "unknown T")


def test_measurements_are_no_labels():
    reference = synthetic.counts()
    reference.obs["score"] = np.tile([0.25, 0.5, 1], 20)
    with pytest.raises(ValueError, match=r"holds numbers such as 0\.25"):
        sl.tl.fit(reference, "score")


def test_a_models_path_serves_as_the_model(tmp_path):
    query, path = synthetic.counts(), tmp_path / "blood"
    sl.tl.fit(synthetic.counts(seed=1), "cell_type", method="logistic").save(path)
    sl.tl.transfer(query, str(path), method="logistic")
    assert list(query.obs["transfer"]) == list(query.obs["cell_type"])
    assert "Logistic" in sl.pp.check(query, path).facts["model"]
    for method in ("default", "singler"):
        with pytest.raises(ValueError, match="Leave out method"):
            sl.tl.transfer(query, path, method=method)
