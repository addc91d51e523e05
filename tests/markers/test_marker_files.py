"""Marker files as people and spreadsheets save them, and broken ones."""

import bz2
import csv
import datetime
import gzip
import io
import json
import lzma
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sclabel as sl
from sclabel._util import limits

MARKERS = {"Naïve T": ["CCR7", "SELL", "LEF1"], "Müller glia": ["RLBP1", "GLUL"], "7": ["PPBP", "PF4"]}
LONG = [["Cell type", "Gene"], *([name, gene] for name, genes in MARKERS.items() for gene in genes)]

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def delimited(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **options).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


def zipped(data):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("markers.csv", data)
    return packed.getvalue()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("markers") / "markers"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return sl.read_markers(path, **options)

    return read


def as_rows(markers, layout):
    genes = [gene for listed in markers.values() for gene in listed]
    if layout == "long":
        return [["Cell type", "Gene"], *([name, gene] for name in markers for gene in markers[name])]
    if layout == "joined":
        return [["cell_type", "markers"], *([name, ", ".join(markers[name])] for name in markers)]
    if layout == "matrix":
        return [["gene", *markers], *([gene, *(int(gene in x) for x in markers.values())] for gene in genes)]
    if layout == "gmt":
        return [[name, "na", *markers[name]] for name in markers]
    depth = max(map(len, markers.values()))
    return [list(markers), *([x[i] if i < len(x) else "" for x in markers.values()] for i in range(depth))]


@st.composite
def marker_sets(draw):
    name = st.from_regex(r"[A-Z][a-zï]{2,6}(\+|/[A-Z]|, late|; 2)? cells", fullmatch=True)
    names = draw(st.lists(name, min_size=2, max_size=4, unique=True))
    gene = st.from_regex(r"[A-H]{2,4}[1-9]", fullmatch=True)
    genes = draw(st.lists(gene, min_size=2 * len(names), max_size=14, unique=True))
    return {name: genes[i :: len(names)] for i, name in enumerate(names)}


@quick
@given(
    markers=marker_sets(),
    layout=st.sampled_from(["long", "joined", "matrix", "gmt", "columns"]),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    changes=st.sets(st.sampled_from(["title", "empty rows", "spaces", "margin", "note"])),
)
def test_how_a_table_is_saved_does_not_matter(read, markers, layout, separator, encoding, line_end, quoting, changes):
    rows = as_rows(markers, layout)
    if "spaces" in changes:
        rows = [[f" {cell} " for cell in row] for row in rows]
    if "title" in changes:
        rows = [["Table S2. Markers of all clusters"], *rows]
    if "note" in changes:
        rows = [*rows, ["Source: our own data"]]
    if "empty rows" in changes:
        rows = [row for filled in rows for row in (filled, ["", ""])]
    if "margin" in changes:
        rows = [["", *row, ""] for row in rows]
    text = delimited(rows, separator, lineterminator=line_end, quoting=quoting)
    assert read(text.encode(encoding)) == sl.Markers(markers)


@pytest.mark.parametrize("name", ["\N{GREEK SMALL LETTER ALPHA} Müller β", "T细胞", "CD4⁺ T"])
def test_utf8_is_never_taken_for_another_encoding(read, name):
    assert read(f"type,gene\n{name},CD4\xa0\n") == {name: ["CD4"]}


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_compressed_files_and_their_limit(read, pack, monkeypatch):
    data = delimited(LONG).encode()
    assert read(pack(data)) == MARKERS
    with pytest.raises(ValueError, match="damaged or cut short"):
        read(pack(data)[:-20])
    monkeypatch.setattr(limits, "MAX_MARKER_FILE_BYTES", 2**20)
    with pytest.raises(ValueError, match="limit of 1 MB"):
        read(pack(data + b"\n" * 2**20))


def test_too_many_sets_are_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SETS", 2)
    with pytest.raises(ValueError, match="3 marker sets, and the limit is 2"):
        read(delimited(LONG))


def test_a_workbook_with_notes_and_numbered_clusters(read):
    rows = [[int(name) if name.isdigit() else name, gene] for name, gene in LONG]
    notes = [["About this file"], ["Made by", "the lab"], ["Version", 2]]
    assert read(workbook(Notes=notes, Markers=[["Table 1"], [], *rows], Empty=[])) == MARKERS


def test_a_sheet_per_cluster(read):
    header = [None, "p_val", "avg_log2FC"]
    data = workbook(T=[header, ["CD3D", 0.01, 2], ["CD19", 0.0, -2]], B=[header, ["CD19", 0.01, 3]])
    assert read(data) == {"T": ["CD3D"], "B": ["CD19"]}


def test_sheets_that_disagree_need_a_choice(read):
    data = workbook(Human=[["type", "gene"], ["T", "CD3D"]], Mouse=[["type", "gene"], ["T", "Cd3d"]])
    with pytest.raises(ValueError, match=r"'Human', 'Mouse'.*sheet="):
        read(data)
    assert read(data, sheet="Mouse") == {"T": ["Cd3d"]}


def test_a_stray_far_cell_is_refused_before_memory_runs_out(read):
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(data)
    with pytest.raises(MemoryError, match="XFD1048576"):
        read(data.getvalue())


@pytest.mark.parametrize("date", ["7-Sep", "Sep-07", "07. Sep", datetime.date(2021, 9, 7), datetime.date(2007, 9, 1)])
@pytest.mark.parametrize("case", [str.upper, str.capitalize])
def test_dates_become_genes_again(read, date, case):
    with pytest.warns(UserWarning, match="turned genes into dates"):
        markers = read(workbook(Sheet1=[["type", "gene"], ["T", case("CD3D")], ["T", date]]))
    assert markers == {"T": [case("CD3D"), case("SEPT7")]}


@pytest.mark.parametrize("layout", ["long", "joined", "matrix", "gmt", "columns"])
def test_genes_called_na_or_nan_are_genes(read, layout):
    markers = {"Sensory neuron": ["NAN", "iav", "nompC", "nan"], "Clock neuron": ["NA", "Pdf"]}
    assert read(delimited(as_rows(markers, layout))) == markers


def test_paths_that_are_no_file(tmp_path):
    (tmp_path / "markers.csv").touch()
    with pytest.raises(FileNotFoundError, match=r"Did you mean 'markers\.csv'"):
        sl.read_markers(tmp_path / "marker.csv")
    with pytest.raises(IsADirectoryError, match="folder"):
        sl.read_markers(tmp_path)


INTACT = [
    *(delimited(as_rows(MARKERS, layout)).encode() for layout in ["long", "joined", "matrix", "gmt", "columns"]),
    json.dumps(MARKERS).encode(),
    b">T\nexpressed: CD3D, CD3E\nnot expressed: CD19\n",
    b"group,names,scores,pvals_adj\n0,CD3D,3.5,0.01\n1,CD19,2,1e-5\n",
]


@quick
@given(data=st.sampled_from(INTACT), start=st.integers(0, 60), length=st.integers(0, 40), noise=st.binary(max_size=4))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_damaged_file_gives_markers_or_a_clear_error(read, data, start, length, noise):
    try:
        outcome = repr(read(data[:start] + noise + data[start + length :]))
    except ValueError as error:
        outcome = str(error)
    assert outcome.startswith(("Markers: ", "Cannot read markers from 'markers'. "))
