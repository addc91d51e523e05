"""The `Markers` class, and what may be passed as ``markers``."""

import copy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sclabel as sl
from sclabel._markers.convert import as_markers

SIGNED = sl.Markers({"T": ["CD3D", "CD4"], "B": ["CD19"]}, {"T": ["CD8A"]})


def test_markers_share_nothing_with_the_caller():
    positive = {"T": ["CD3D", "CD4", "CD3D"]}
    markers = sl.Markers(positive)
    positive["T"].append("X")
    markers["T"].append("Y")
    markers.weights["T"]["Z"] = 1
    assert markers.weights == {"T": {"CD3D": 1, "CD4": 1}}
    assert positive == {"T": ["CD3D", "CD4", "CD3D", "X"]}


def test_weights_carry_the_sign():
    markers = sl.Markers({"T": ["A", "B", "C", "D"]}, {"T": ["D", "E"]}, {"T": {"A": 2, "B": 0, "C": -3, "E": 0.5}})
    assert (markers["T"], markers.negative["T"]) == (["A"], ["C", "D", "E"])
    assert markers.to_frame().to_dict("list") == {"type": ["T"] * 4, "gene": list("ACDE"), "weight": [2, -3, -1, -0.5]}
    assert as_markers(markers.to_frame()) == markers


def test_a_profile_gives_its_top_five_percent_rounded_up():
    genes = [f"G{i}" for i in range(41)]
    signature = pd.DataFrame({"rising": np.arange(41.0), "tied": [0.0] + [2.0] * 40, "one": [0.0] * 40 + [5]}, genes)
    markers = as_markers(signature)
    assert markers == {"rising": ["G40", "G39", "G38"], "tied": ["G1", "G2", "G3"], "one": ["G40"]}
    signature.iloc[0, 0] = 99
    assert markers.signature.iloc[0, 0] == 0


@pytest.mark.parametrize(
    "markers",
    [
        {"T": ["CD3D", "CD4+", "CD8A-"], "B": "CD19"},
        {"T": "CD3D, CD4, CD8A-", "B": ("CD19", None, np.nan)},
        {"T": {"CD8A-", "CD4", "CD3D"}, "B": np.array(["CD19"])},
        {"T": {"CD3D": 1, "CD4": 1.0, "CD8A": -1}, "B": pd.Series({"CD19": 1.0})},
        {"T": {"positive": ["CD3D", "CD4"], "negative": "CD8A"}, "B": pd.Index(["CD19"])},
        pd.Series({"T": ["CD3D", "CD4", "CD8A-"], "B": ["CD19"]}),
        pd.DataFrame({"T": [1, 1, -1, 0], "B": [False, False, False, True]}, ["CD3D", "CD4", "CD8A", "CD19"]),
        pd.DataFrame({"T": ["CD3D", "CD4", "CD8A-"], "B": ["CD19", None, None]}),
        pd.DataFrame({"source": list("TTTB"), "target": ["CD3D", "CD4", "CD8A", "CD19"], "weight": [1, 1, -1, 1]}),
        SIGNED.to_frame().set_axis([9, 4, 7, 2]).astype({"type": "category"}),
        SIGNED.to_frame().set_index("gene"),
        pd.DataFrame({"genes": [["CD3D", "CD4", "CD8A-"], ["CD19"]]}, ["T", "B"]),
    ],
)
def test_every_form_of_markers(markers):
    before = copy.deepcopy(markers)
    assert as_markers(markers) == SIGNED
    assert len(repr(markers)) == len(repr(before))


def test_numbers_become_names():
    assert as_markers({0: [915, 916], 1: []}) == {"0": ["915", "916"], "1": []}
    assert as_markers(pd.DataFrame({"cluster": [0.0, 1.0], "gene": ["CD4", "CD19"]})) == {"0": ["CD4"], "1": ["CD19"]}
    assert as_markers(pd.DataFrame({0: ["g1", "g2"], 1: ["g3", "g4"]})) == {"0": ["g1", "g2"], "1": ["g3", "g4"]}
    assert as_markers(pd.DataFrame({"T": [1, 0], "B": [0, 1]}, [915, 930])) == {"T": ["915"], "B": ["930"]}


@pytest.mark.parametrize(
    ("markers", "error", "message"),
    [
        (["CD3D"], TypeError, "dict from cell type to genes"),
        ({}, ValueError, "no marker genes"),
        ({"T": 3}, TypeError, "'T' must be a list"),
        ({1: ["A"], "1": ["B"]}, ValueError, "'1' twice"),
        ({"T": {"CD3D": float("nan")}}, ValueError, "finite"),
        ({"T": {"CD3D": "high"}}, TypeError, "where a weight belongs"),
        (pd.DataFrame({"T": [2.0, np.inf]}, ["A", "B"]), ValueError, "infinite values, for 'B'"),
        (pd.DataFrame({"T": [1, 0], "B": [0, 1]}), ValueError, "Cannot tell"),
    ],
)
def test_bad_markers(markers, error, message):
    with pytest.raises(error, match=message):
        as_markers(markers)


NAMES = st.text("Tb1 +-/,;:#>{[\"'ïδ细", min_size=1, max_size=8)
GENES = st.from_regex(r"[A-Z][A-Za-z0-9.]{1,5}[-+]?|NA|nan|PIP1;2|A\|B", fullmatch=True)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.dictionaries(
        NAMES.map(str.strip).filter(bool), st.dictionaries(GENES, st.sampled_from([1, -1]), min_size=2), min_size=1
    )
)
def test_gmt_round_trips(tmp_path_factory, weights):
    markers = sl.Markers(weights, weights=weights)
    path = tmp_path_factory.getbasetemp() / "round-trip.gmt"
    markers.write_gmt(path)
    assert sl.read_markers(path) == markers


def test_gmt_says_what_it_cannot_hold(tmp_path):
    path = tmp_path / "markers.gmt"
    with pytest.warns(UserWarning, match="not their weights"):
        as_markers({"T": {"CD4": 2, "CD8A": -1}}).write_gmt(path)
    with pytest.raises(ValueError, match="tab or line break"):
        sl.Markers({"a\tb": ["CD4"]}).write_gmt(path)
    assert path.read_text() == "T\tna\tCD4\tCD8A-\n"
    with pytest.warns(UserWarning, match="not the signature"):
        as_markers(pd.DataFrame({"T": [2.0, 5.0]}, ["A", "B"])).write_gmt(path)


def test_printing_is_short_and_escaped():
    assert repr(SIGNED) == "Markers: 2 types, 4 genes\n  T  CD3D, CD4; not CD8A\n  B  CD19"
    many = sl.Markers({f"<b>{i}": [f"<i>{j}" for j in range(100)] for i in range(500)})
    page = many._repr_html_()
    assert "<b>" not in page
    assert "<i>" not in page
    assert "&lt;b&gt;0" in page
    assert repr(many).endswith("and 92 more\n  ... and 480 more types")
