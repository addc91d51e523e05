import numpy as np
import pytest

from sclabel._classifiers.signacx.type_tree import FIRST, SECOND, as_tree, split_types

TYPES = ("a", "b", "c", "d")
PROFILES = np.array([[9, 8, 0, 0, 1], [8, 9, 0, 0, 1], [0, 0, 9, 5, 1], [0, 0, 5, 9, 1]], dtype=float)


def splits(parents):
    rows = split_types(TYPES, PROFILES, parents)
    return {"|".join(sorted("".join(np.array(TYPES)[row == side]) for side in (FIRST, SECOND))) for row in rows}


@pytest.mark.parametrize(
    ("parents", "expected"),
    [
        ({}, {"a|b", "c|d", "ab|cd"}),
        ({"a": "x", "c": "x", "b": "y", "d": "y", "x": None}, {"a|c", "b|d", "ac|bd"}),
        ({"a": "x", "b": "x", "c": "x"}, {"a|b", "ab|c", "abc|d"}),
        ({"c": "a", "a": "x", "d": "x"}, {"a|c", "ac|d", "acd|b"}),
        ({"a": "x", "b": "x", "c": "y", "d": "y", "e": "y"}, {"a|b", "c|d", "ab|cd"}),
    ],
)
def test_parents_decide_and_likeness_settles_the_rest(parents, expected):
    assert splits(parents) == expected


def test_a_misspelt_type_is_named():
    with pytest.warns(UserWarning, match="'D' where the labels have 'd'"):
        splits({"a": "x", "b": "x", "c": "y", "D": "y"})
    with pytest.raises(ValueError, match="none of the types"):
        splits({"A": "x"})


def test_other_things_than_trees_are_refused():
    with pytest.raises(ValueError, match="circle"):
        as_tree({"a": "x", "x": "a"})
    with pytest.raises(TypeError, match="each child to its parent"):
        as_tree({"x": ["a", "b"]})
