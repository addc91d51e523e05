"""Users' hierarchies."""

import pytest

from sclabel._labels.parents import check_types, read_parents


@pytest.mark.parametrize(
    "text",
    [
        "Term\tParent\tRank\nCD4 T\tT\t1\nCD8 T\tT\t2\nT\tNone\t3",
        "Our types, by lineage\n\n;id;name;parent type\n0;a;CD4 T;T\n1;b;CD8 T;T\n2;c;T;NA",
    ],
)
def test_further_columns_and_spelled_out_gaps(tmp_path, text):
    (tmp_path / "types").write_text(text)
    parents = read_parents("hierarchy", tmp_path / "types", ["CD4 T", "B"])
    assert parents == {"T": set(), "CD4 T": {"T"}, "CD8 T": {"T"}}


@pytest.mark.parametrize("child", ["cd8 t", "CD8+ T cells", "CD8_T "])
def test_a_child_that_nearly_matches_a_type_is_named(child):
    with pytest.warns(UserWarning, match="where the labels have 'CD8 T'") as caught:
        check_types("hierarchy", ["CD4 T", child, "T"], ["CD4 T", "CD8 T"])
    assert repr(child) in str(caught[0].message)


def test_a_sibling_is_no_slip(recwarn):
    check_types("hierarchy", ["CD4 memory T", "B"], ["CD8 memory T", "B"])
    assert not recwarn
