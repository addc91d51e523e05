import numpy as np
import pandas as pd
import pytest
import synthetic
from anndata import AnnData
from scipy import sparse
from stores import STORES

import sclabel as sl
from sclabel._curation.cross_labelling import CrossLabels
from sclabel._curation.harmonize import name_evidence
from sclabel._curation.type_groups import Relations

KINDS = ["t1", "t2", "b", "nk", "mono", "rare", "other"]


def study(names, seed):
    """30 cells of each kind, under its name. t1 and t2 share most markers. Each study has its own bias."""
    rates, rng = np.full((len(KINDS), synthetic.N_GENES), 0.3), np.random.default_rng(seed)
    for at in range(len(KINDS)):
        rates[at, 40 * at : 40 * at + 40] = 4
    rates[:2, :80] = 4
    rates[0, 300:312], rates[1, 312:324] = 4, 4
    kinds = np.repeat([KINDS.index(kind) for kind in names], 30)
    counts = rng.poisson(rates[kinds] * rng.lognormal(0, 0.3, synthetic.N_GENES)).astype(np.float32)
    obs = pd.DataFrame(
        {"label": np.repeat(list(names.values()), 30)}, index=[f"{seed}-{at}" for at in range(len(kinds))]
    )
    return AnnData(sparse.csr_matrix(counts), obs=obs, var=pd.DataFrame(index=synthetic.GENES))


@pytest.fixture(scope="module")
def studies():
    """The same numbers mean other types in each."""
    return {
        "fine": study({"t1": "1", "t2": "2", "b": "3", "nk": "4", "mono": "5", "rare": "6"}, 0),
        "broad": study({"t1": "T", "t2": "T", "b": "1", "nk": "3", "mono": "2", "other": "6"}, 1),
    }


@pytest.fixture(scope="module")
def table(studies):
    return sl.tl.harmonize(studies, "label")


def types(studies, rename):
    return sl.pp.mosaic(studies, "label", rename=rename).obs["label"].astype(str).to_dict()


def test_finds_same_contained_and_own_types_without_names(table):
    found = {(row.source, row.label): (row.type, row.relation) for row in table.itertuples()}
    assert found == {
        ("broad", "T"): ("T", "contains"),
        ("fine", "1"): ("T", "part"),
        ("fine", "2"): ("T", "part"),
        **{("fine", ours): (ours, "same") for ours in "345"},
        **{("broad", theirs): (ours, "same") for ours, theirs in zip("345", "132", strict=True)},
        ("fine", "6"): ("6 (fine)", "own"),
        ("broad", "6"): ("6 (broad)", "own"),
    }
    assert table.loc[table["type"] == "T", "subtype"].tolist() == ["T", "1", "2"]


@pytest.mark.parametrize("store", ["backed", "dask-dense"])
def test_cells_need_not_be_in_memory(studies, table, store, tmp_path):
    stored = studies | {"fine": STORES[store](studies["fine"], tmp_path)}
    pd.testing.assert_frame_equal(sl.tl.harmonize(stored, "label"), table)


def test_what_names_say():
    said = name_evidence(["NK cells", "natural killer cell", "T cell", "CD4 T", "cluster 1", "cluster 1"])
    assert said.same[0, 1]
    assert said.conflict[0, 2]
    assert (said.within[3, 2], said.within[2, 3], said.conflict[2, 3]) == (True, False, False)
    assert not said.same[4, 5]


def test_names_that_cut_across_each_other_do_not_conflict():
    said = name_evidence(["regulatory T cell", "CD4 T", "CD8 T"])
    assert (said.conflict[0, 1], said.conflict[1, 2]) == (False, True)


@pytest.mark.parametrize(
    ("name", "returned", "gap", "joins"),
    [
        ("3", [0.6, 0.4], 9, True),
        ("3", [0.6, 0.4], 20, False),
        ("3", [1, 0], 9, False),
        ("CD8 T", [1, 0], 20, True),
        ("B cell", [0.6, 0.4], 9, False),
    ],
)
def test_an_unlike_type_follows_its_neighbour_into_a_broad_or_named_type(name, returned, gap, joins):
    """The first study has one label. The second has one or two parts of it, and a type that is taken for it."""
    shares, likeness = np.zeros((2, 4, 4))
    shares[0, 1:3], shares[1:, 0] = returned, [1, returned[1] > 0, 1]
    likeness[0, 1:3] = likeness[1:3, 0] = 1
    gaps = np.full((4, 4), np.inf)
    gaps[1:, 1:] = [[0, 9, gap], [9, 0, 30], [gap, 30, 0]]
    cross = CrossLabels(shares, likeness, likeness, gaps)
    relations = Relations(np.array([0, 1, 1, 1]), cross, name_evidence(["T cell", "1", "2", name]))
    groups = relations.with_parts(relations.same_types())
    assert (groups[1] == groups[0], groups[3] == groups[0]) == (True, joins)


def test_transfer_and_fit_take_the_table(studies, table):
    query = study({"t1": "T", "b": "3", "mono": "5", "other": "6 (broad)"}, 2)
    sl.tl.transfer(query, studies, "label", rename=table)
    assert list(query.obs["transfer_best"]) == list(query.obs["label"])
    assert sl.tl.fit(studies, "label", rename=table).types == tuple(sorted(set(table["type"])))


def test_references_are_found_by_their_labels_in_any_order(studies, table):
    expected = types(studies, table)
    assert types([studies["broad"], studies["fine"]], table) == expected
    assert types(studies["broad"], table).items() < expected.items()


@pytest.mark.parametrize(
    "save",
    [
        lambda table: table.to_csv(),
        lambda table: "Our types\n\n" + table.rename(columns=str.title).to_csv(sep=";", index=False) + ";;;;;;\n",
        lambda table: "\ufeff" + table.iloc[::-1, ::-1].to_csv(sep="\t", index=False),
    ],
)
def test_an_edited_table_is_read_from_its_file(studies, table, save, tmp_path):
    edited = table.assign(type=table["type"].replace({"3": "B, naïve", "6 (fine)": None}))
    (tmp_path / "types.csv").write_text(save(edited), encoding="utf-8")
    with pytest.warns(UserWarning, match="Left out 30"):
        found = types(studies, tmp_path / "types.csv")
    assert (found["0-60"], found["1-60"], found["0-0"], "0-150" in found) == ("B, naïve", "B, naïve", "T", False)


def test_numbers_that_pandas_read_back_still_match(studies, table, tmp_path):
    numbered = table[table["label"] != "T"].assign(source=lambda rows: (rows["source"] == "broad").astype(int))
    numbered.to_csv(tmp_path / "types.csv")
    with pytest.warns(UserWarning, match="no row for 'T'"):
        assert types(list(studies.values()), pd.read_csv(tmp_path / "types.csv")) == types(studies, table)


def test_a_table_that_does_not_fit_is_refused(studies, table):
    with pytest.raises(ValueError, match="must have the columns"):
        types(studies, table.drop(columns="type"))
    with pytest.raises(ValueError, match="none of its sources has"):
        types(study({"b": "x", "nk": "y"}, 3), table)
    with pytest.raises(ValueError, match="several of its sources have"):
        types(study({"b": "1", "nk": "3"}, 3), table)
    with pytest.raises(ValueError, match="two different new names"):
        types(studies, pd.concat([table, table.assign(type="x")]))
    with pytest.raises(ValueError, match="several studies"):
        sl.tl.harmonize(studies["fine"], "label")
