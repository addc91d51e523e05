"""The general table reader."""

import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest

from sclabel._util import limits, tables

TABLE = pd.DataFrame({"gene": ["CD3D", "NA", "CD19"], "T cell": [1200.5, 0.0, 3.0], "0": [0.25, np.nan, 80.0]})


def assert_same(table, expected):
    pd.testing.assert_frame_equal(table, expected, check_dtype=False)
    assert table["0"].dtype == np.float64


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
        return tables.read_table(tmp_path / "table", **options)

    return read


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), ("\t", "."), (";", ",")])
@pytest.mark.parametrize("above", ["", "Means of all clusters\n\n", "# made in R\n"])
def test_separators_titles_and_notes(read, separator, decimal, above):
    text = above + TABLE.to_csv(sep=separator, decimal=decimal, index=False, na_rep="NA")
    assert_same(read(text + f"Total{separator}1{separator}2\n\nSource: us\n"), TABLE)


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress, lambda data: bz2.compress(data, 1)])
def test_compression_and_its_limit(read, pack, monkeypatch):
    data = TABLE.to_csv(index=False).encode("utf-16")
    assert_same(read(pack(data)), TABLE)
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 2**20)
    with pytest.raises(ValueError, match="limit of 1 MB"):
        read(pack(data + bytes(2**20)))


def test_a_workbook(tmp_path):
    TABLE.to_excel(tmp_path / "table.xlsx", index=False, startrow=2, startcol=1)
    assert_same(tables.read_table(tmp_path / "table.xlsx"), TABLE)


def test_row_names_without_a_heading(read):
    assert read('"T" "B"\n"CD3D" 1 0\n"CD19" 0 2').to_dict("list") == {"": ["CD3D", "CD19"], "T": [1, 0], "B": [0, 2]}


@pytest.mark.parametrize(("separator", "joiner"), ["\t,", ";,", ",;", ",|"])
def test_joined_genes_are_no_columns(separator, joiner):
    rows = [[name, joiner.join(f"CD{i}" for i in range(10))] for name in ("T cell", "B cell", "NK")]
    assert tables.split_rows("".join(separator.join(row) + "\n" for row in rows))[:3] == rows


def test_numbers_are_not_guessed(read):
    with pytest.raises(ValueError, match=r"'1,250'.*decimal="):
        read("gene;T\nCD4;1,250\nCD2;3")
    assert list(read("gene;T\nCD4;1,250\nCD2;3", decimal=".")["T"]) == [1250, 3]
    assert list(read("gene;T;B\nCD4;1.250;0,5\nCD2;3;1")["T"]) == [1250, 3]
    with pytest.raises(ValueError, match="Column 'T' has '1O'"):
        read("gene,T\nCD4,1\nCD2,1O\nCD5,2")
