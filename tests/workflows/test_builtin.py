import logging

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import sclabel as sl
from sclabel._cli import main
from sclabel._labels.columns import obs_groups
from sclabel._markers.builtin import tables
from sclabel._workflows.builtin import name_with_builtin

LIVER = ["Hepatocyte", "Cholangiocyte", "Kupffer cell", "NK cell", "Plasma cell"]
N_OTHER_GENES = 4000


def profiles(types, species="human"):
    """Return types x genes expected counts. A type shows its markers and its ancestors'; "A + B" shows both's."""
    markers, states = sl.datasets.markers(species=species), tables.state_genes(species)
    genes = [gene.symbol for gene in tables.known_genes(species)]
    table = pd.DataFrame(0.005, index=types, columns=genes + [f"other{at}" for at in range(N_OTHER_GENES)])
    table.iloc[:, len(genes) :] = np.random.default_rng(0).lognormal(-3, 2, N_OTHER_GENES)
    for name in types:
        for part in name.split(" + "):
            table.loc[name, states.get(part) or markers[part]] += 30 if part in states else 3
    return table


def cells(types, species="human", n_each=30):
    means = profiles(types, species).loc[np.repeat(types, n_each)]
    counts = csr_array(np.random.default_rng(0).poisson(means).astype(np.float32))
    obs = pd.DataFrame({"truth": pd.Categorical(means.index)}, index=[f"cell{at}" for at in range(len(means))])
    return ad.AnnData(counts, obs=obs, var=pd.DataFrame(index=means.columns))


def names(adata, **options):
    sl.tl.annotate(adata, groupby="truth", **options)
    return sl.get.labels(adata, "annotate")["label"].to_dict()


@pytest.fixture(scope="module")
def stored_liver():
    return cells(LIVER)


@pytest.fixture
def liver(stored_liver):
    return stored_liver.copy()


@pytest.mark.parametrize("species", tables.SPECIES)
def test_clusters_are_named_and_species_and_tissue_found(species, caplog):
    adata = cells(LIVER, species)
    with caplog.at_level(logging.WARNING, "sclabel"):
        assert names(adata) == dict(zip(LIVER, LIVER, strict=True))
    assert (adata.uns["annotate"]["species"], list(adata.uns["annotate"]["tissues"])) == (species, ["liver"])
    assert f"Species: {species}. Tissue: liver." in caplog.text
    assert set(adata.obs.query("truth == 'Hepatocyte'")["annotate_ontology_id"]) == {"CL:0000182"}
    evidence = sl.get.evidence(adata, "annotate").query("group == 'Kupffer cell' and role == 'best'")
    assert {"CD5L", "C1QA"} <= set(evidence.query("verdict == 'supporting'")["gene"].str.upper())


def test_real_blood_is_named():
    query = sl.datasets.pbmc().query
    sl.tl.annotate(query, groupby="louvain")
    labels = sl.get.labels(query, "annotate")["label"]
    assert "B cell" in labels["4"]
    assert "NK cell" in labels["3"]


def test_cells_are_named_alike_from_memory_disk_and_dask(liver, tmp_path):
    liver.write_h5ad(tmp_path / "liver.h5ad")
    backed, lazy = ad.read_h5ad(tmp_path / "liver.h5ad", backed="r"), liver[:, ::-1].copy()
    lazy.X = pytest.importorskip("dask.array").from_array(lazy.X.toarray(), chunks=(37, -1))
    for adata in (liver, backed, lazy):
        sl.tl.annotate(adata)
        pd.testing.assert_frame_equal(adata.obs, liver.obs, atol=1e-4, check_index_type=False, check_categorical=False)
    assert np.mean(liver.obs["annotate"].astype(str) == liver.obs["truth"].astype(str)) > 0.95
    assert liver.obsm["annotate"].shape[1] < 40


def test_rows_that_are_cluster_means_are_not_pooled():
    adata = ad.AnnData(100 * profiles(LIVER))
    sl.tl.annotate(adata)
    assert list(adata.obs["annotate"]) == LIVER


@pytest.mark.parametrize("spell", [lambda g: f"{g.ensembl_id}.3", lambda g: [*g.older_symbols, g.symbol][0]])
def test_ensembl_ids_and_older_symbols_give_the_same_result(liver, spell):
    respelt = liver.copy()
    spelling = {gene.symbol: spell(gene) for gene in tables.known_genes("human")}
    respelt.var_names = [spelling.get(name, name) for name in liver.var_names]
    assert names(respelt) == names(liver)
    np.testing.assert_allclose(respelt.obs["annotate_confidence"], liver.obs["annotate_confidence"], atol=1e-6)


def test_a_type_of_another_organ_is_never_given(liver):
    found = names(liver, tissue="PBMC")
    assert (found["Hepatocyte"], found["Kupffer cell"]) == ("Unknown", "Macrophage")
    assert set(liver.obs.query("truth == 'Hepatocyte'")["annotate_ontology_id"]) == {"unknown"}


def test_states_are_noted_and_two_lineages_are_a_doublet():
    noted = {f"NK cell + {state}": state for state in ("cycling", "stressed", "low quality")}
    adata = cells([*LIVER, *noted, "Hepatocyte + Plasma cell"], n_each=10)
    found = names(adata)
    assert {found[name] for name in noted} == {"NK cell"}
    states = adata.obs.groupby("truth", observed=True)["annotate_state"].first().to_dict()
    assert {name: state for name, state in states.items() if state != "normal"} == noted
    labels = sl.get.labels(adata, "annotate")
    assert list(labels.index[labels["status"] == "doublet"]) == ["Hepatocyte + Plasma cell"]
    assert labels.loc["Hepatocyte + Plasma cell", "confidence"] <= 0.5


def test_coarsen_climbs_the_tree():
    adata = cells(["Beta cell", "Delta cell", "Pancreatic acinar cell", "B cell"], n_each=10)
    assert names(adata)["Delta cell"] == "Delta cell"
    before = sl.get.labels(adata, "annotate").loc["Delta cell", "confidence"]
    sl.tl.coarsen(adata, "annotate")
    assert list(adata.obs["coarsen_ontology_id"]) == list(adata.obs["annotate_ontology_id"])
    sl.tl.coarsen(adata, "annotate", min_confidence=before + 1e-3)
    after = sl.get.labels(adata, "coarsen").loc["Delta cell"]
    assert after["label"] in ("Islet cell", "Epithelial cell")
    assert before < after["confidence"] < 1


def test_a_panel_without_the_subtypes_markers_gives_their_parent():
    adata = cells(["Beta cell", "Alpha cell", "Pancreatic acinar cell", "B cell"], n_each=10)
    subtypes = [kind for kind in tables.cell_types() if kind.parent == "Islet cell" and kind.name != "Beta cell"]
    panel = adata[:, ~adata.var_names.isin([gene for kind in subtypes for gene in kind.positive])].copy()
    found = names(panel)
    assert (found["Alpha cell"], found["Beta cell"]) == ("Islet cell", "Beta cell")


def test_one_abundant_gene_names_no_cluster():
    table = profiles(["Hepatocyte", "NK cell", "Cholangiocyte"])
    table.loc["stray"] = table.min()
    table.loc["stray", "IGKC"] = 100
    adata = ad.AnnData(100 * table)
    sl.tl.annotate(adata)
    assert adata.obs.loc["stray", ["annotate", "annotate_status"]].tolist() == ["Unknown", "novel"]


def test_clusters_can_be_named_without_storing(liver):
    table = name_with_builtin(liver, obs_groups(liver, "truth", "groupby")).table()
    assert list(table["label"]) == list(table.index)
    assert list(liver.obs) == ["truth"]


def test_a_later_result_takes_the_terms_away_and_a_users_column_is_kept(liver):
    names(liver)
    sl.tl.annotate(liver, {"liver": ["ALB", "TTR"], "NK": ["GNLY", "NKG7"]}, groupby="truth")
    assert not {"annotate_ontology_id", "annotate_state"} & set(liver.obs)
    liver.obs["mine_state"] = "treated"
    with pytest.raises(ValueError, match="mine_state"):
        sl.tl.annotate(liver, groupby="truth", key_added="mine")
    assert "mine" not in liver.obs


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tissue": "leaf"}, "'leaf' is not known.*'liver'"),
        ({"species": "zebrafish"}, "no built-in types"),
        ({"method": "gsva"}, "needs markers"),
        ({"markers": {"a": ["ALB"]}, "tissue": "liver"}, "read_markers"),
    ],
)
def test_bad_options_are_refused(liver, options, message):
    with pytest.raises(ValueError, match=message):
        sl.tl.annotate(liver, groupby="truth", **options)


def test_genes_of_a_distant_species_are_refused(liver):
    liver.var_names = [f"WBGene{at:08}" for at in range(liver.n_vars)]
    with pytest.raises(ValueError, match="other than human and mouse"):
        sl.tl.annotate(liver, groupby="truth")


def test_markers_of_a_tissue_keep_the_types_of_every_tissue():
    markers = sl.datasets.markers("gut", "Mus musculus")
    assert {"Paneth cell", "B cell", "Fibroblast"} <= set(markers)
    assert "Hepatocyte" not in markers
    assert markers.parents["Paneth cell"] == "Intestinal epithelial cell"
    assert "Cd3e" in markers["Regulatory T cell"]


def test_the_command_needs_no_marker_file(liver, tmp_path):
    liver.write_h5ad(tmp_path / "liver.h5ad")
    for _ in range(2):  # Its own output may be replaced.
        assert not main(["annotate", str(tmp_path / "liver.h5ad"), "--groupby=truth", "-o", str(tmp_path / "out.csv")])
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table["annotate"]) == list(table["truth"])
    assert table["annotate_ontology_id"].str.startswith("CL:").all()
