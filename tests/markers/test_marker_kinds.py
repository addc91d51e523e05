"""Each kind of marker file, in the spellings of the databases and tools that write it."""

import itertools
import json

import pandas as pd
import pytest

import sclabel as sl

BLOOD = {"T cell": ["CD3D", "CD3E", "IL7R"], "B cell": ["MS4A1", "CD79A"], "NK": ["GNLY", "NKG7"]}
PAIRS = [(name, gene) for name, genes in BLOOD.items() for gene in genes]


def long(header, row):
    return "\n".join([header, *(row.format(type=name, gene=gene, i=i + 1) for i, (name, gene) in enumerate(PAIRS))])


def joined(header, row, joiner=", "):
    return "\n".join([header, *(row.format(type=name, genes=joiner.join(genes)) for name, genes in BLOOD.items())])


def matrix(corner, yes, no):
    rows = [",".join([gene, *(yes if name == own else no for name in BLOOD)]) for own, gene in PAIRS]
    return "\n".join([",".join([corner, *BLOOD]), *rows])


@pytest.fixture
def read(tmp_path):
    def read(text, suffix=".txt", **options):
        path = tmp_path / f"markers{suffix}"
        path.write_text(text, encoding="utf-8")
        return sl.read_markers(path, **options)

    return read


SAME_MARKERS = {
    "long": long("cell_type,gene", "{type},{gene}"),
    "long, gene first": long("Marker Gene\tCell Type", "{gene}\t{type}"),
    "long, numbered rows": long('"","Population","Symbol"', '"{i}","{type}","{gene}"'),
    "long, write.table": long('"celltype" "gene"', '"{i}" "{type}" "{gene}"'),
    "long, no header": long("", "{type},{gene}"),
    "long, no header, gene first": long("", "{gene}\t{type}"),
    "long, unknown words": long("Zelltyp;Gen", "{type};{gene}"),
    "long, unknown type column": long("Zelltyp,gene", "{type},{gene}"),
    "long, unknown gene column": long("cell type,antigen", "{type},{gene}"),
    "long, merged cells": "type,gene\nT cell,CD3D\n,CD3E\n,IL7R\nB cell,MS4A1\n,CD79A\nNK,GNLY\n,NKG7",
    "long, Markdown": long("| type | gene |\n|---|---|", "| {type} | {gene} |"),
    "long, ids beside symbols": long("ensembl_id,gene_symbol,cluster,cell_type", "ENSG0000{i},{gene},{i},{type}"),
    "decoupler": long("source,target,weight", "{type},{gene},1.0"),
    "msigdbr": long("gs_cat,gs_name,gene_symbol,entrez_gene", "C8,{type},{gene},90{i}"),
    "OmniPath": long("genesymbol,canonical_marker,cell_type,human,organ", "{gene},True,{type},True,Blood"),
    "CellMarker 2": long("cell_type,cell_name,marker,Symbol,Genename", "Normal cell,{type},p{i},{gene},a long name"),
    "CellMarker 1": joined(
        "speciesType\ttissueType\tcellType\tcellName\tcellMarker\tgeneSymbol\tgeneID",
        "Human\tBlood\tNormal cell\t{type}\tx\t[{genes}], NA\t915, 916",
    ),
    "Azimuth": joined("Label,Expanded Label,Markers", '{type},The {type},"{genes}"'),
    "joined by semicolons": joined("cell type,markers", "{type},{genes}", ";"),
    "joined in a semicolon file": joined("cell type;markers", "{type};{genes}", ","),
    "joined by spaces": joined("name,genes", "{type},{genes}", " "),
    "joined without quotes": joined("cell type,markers", "{type},{genes}"),
    "joined, no header": joined("", "{type}\t{genes}"),
    "joined, Python lists": joined("type,genes", "{type},\"['{genes}']\"", "', '"),
    "numbered columns": joined("Cell type,Marker 1,Marker 2,Marker 3", "{type},{genes}"),
    "HuBMAP": joined(
        "Blood table,,\nAuthor Name(s):,Someone\n"
        "AS/1,CT/1,CT/1/ID,CT/2,CT/3,BGene/1,BGene/1/ID,BGene/2,BGene/2/ID,BGene/3",
        "blood,leukocyte,CL:1,{type},,{genes}",
        ",HGNC:1,",
    ),
    "joined by slashes": joined("Cell-type,Marker(s)", "{type},{genes}", " / "),
    "long, ids under a vague name": long("Gene,Gene name,Cell type", "ENSG0000{i},{gene},{type}"),
    "long, melted 0/1": long("gene,cell_type,value\nCD4,T cell,0", "{gene},{type},1"),
    "rows": joined("", "{type},{genes}"),
    "GMT": joined("", "{type}\thttps://example.org/a\t{genes}", "\t"),
    "GMT, empty description": joined("", "{type}\t\t{genes}\t", "\t"),
    "GMT, name as description": joined("", "{type}\t{type}\t{genes}", "\t"),
    "GMT, one word as description": joined("", "{type}\tcurated\t{genes}", "\t"),
    "GMT, Enrichr's weights": joined("", "{type}\t\t{genes},1.0", ",1.0\t"),
    "columns": "T cell,B cell,NK\nCD3D,MS4A1,GNLY\nCD3E,CD79A,NKG7\nIL7R,,",
    "columns from R": '"","T cell","B cell","NK"\n"1",CD3D,MS4A1,GNLY\n"2",CD3E,CD79A,NKG7\n"3",IL7R,NA,NA',
    "GMX": "T cell\tB cell\tNK\nna\tna\tna\nCD3D\tMS4A1\tGNLY\nCD3E\tCD79A\tNKG7\nIL7R",
    "0/1": matrix("Gene", "1", "0"),
    "0/1, no corner": matrix("", "1.0", "0.0"),
    "0/1 from R": matrix("", "TRUE", "FALSE")[1:],
    "ticks": matrix("marker", "x", ""),
    "0/1, a row per type": "cell type,CD3D,CD3E,IL7R,MS4A1,CD79A,GNLY,NKG7\nT cell,1,1,1,0,0,0,0\n"
    "B cell,0,0,0,1,1,0,0\nNK,0,0,0,0,0,1,1",
    "lines": joined("# Blood", "{type}: {genes}"),
    "YAML": joined("---", "{type}:\n  - {genes}", "\n  - "),
    "YAML, records": joined(
        "version: 2\ncell_types:", "  {type}:\n    markers: [{genes}]\n    description: a kind of cell"
    ),
    "YAML, a list": joined("", "- name: {type}\n  genes: [{genes}]"),
    "YAML, beside notes": joined("source: PanglaoDB\nspecies: human", "{type}:\n  core: [{genes}]"),
    "lines, indented": joined("", "  {type} = {genes}"),
    "lines, genes below": joined("", "{type}:\n{genes}"),
    "scGate": joined("name\tsignature", "{type}\t{genes}", ";"),
    "scGate, a model": joined("levels\tuse_as\tname\tsignature", "level1\tnegative\t{type}\t{genes}", ";"),
    "ASCT+B, short headings": joined("CT/1,BG/1,BG/1/ID,BG/2,BG/2/ID,BG/3", "{type},{genes}", ",HGNC:1,"),
    "ScType, stray zeros": joined("tissueType,cellName,geneSymbolmore1,geneSymbolmore2", 'Blood,{type},"{genes}",')
    + "\n,,,0" * 3,
    "long, with citations": long("kind,gene,source", "{type},{gene},Smith {i}"),
    "long, with counts": long("kind,gene,celltype_n_tissues,cells", "{type},{gene},{i},1{i}"),
    "Garnett": joined("# Blood", ">{type}\nexpressed: {genes} # why\nreferences: https://example.org,\ndoi\n", ",\n"),
    "JSON": json.dumps(BLOOD),
    "JSON, MSigDB": json.dumps(
        {name: {"pmid": "1", "geneSymbols": genes, "exactSource": ""} for name, genes in BLOOD.items()}
    ),
    "JSON, records": json.dumps([{"cell_type": name, "markers": genes} for name, genes in BLOOD.items()]),
    "JSON, long records": pd.DataFrame(PAIRS, columns=["type", "gene"]).to_json(orient="records"),
    "JSON, columns": pd.DataFrame(PAIRS, columns=["type", "gene"]).to_json(),
    "JSON, wrapped": json.dumps({"version": 2, "markers": BLOOD}),
    "JSON, Pegasus": json.dumps(
        {
            "title": "Blood",
            "cell_types": [
                {"name": n, "markers": [{"genes": [f"{x}+" for x in g], "weight": 1}]} for n, g in BLOOD.items()
            ],
        }
    ),
}


@pytest.mark.parametrize("kind", SAME_MARKERS)
def test_each_kind_gives_the_same_markers(read, kind):
    markers = read(SAME_MARKERS[kind])
    assert markers == sl.Markers(BLOOD)
    assert list(markers) == list(BLOOD)


@pytest.mark.parametrize("case", [str.capitalize, str.lower])
@pytest.mark.parametrize("kind", ["long, no header", "rows", "GMT", "columns", "0/1, no corner", "joined, no header"])
def test_the_letter_case_of_other_species_does_not_hide_the_layout(read, kind, case):
    text = SAME_MARKERS[kind]
    for _, gene in PAIRS:
        text = text.replace(gene, case(gene))
    assert read(text) == {name: [case(gene) for gene in genes] for name, genes in BLOOD.items()}


@pytest.mark.parametrize(
    "text",
    [
        "tissueType,cellName,geneSymbolmore1,geneSymbolmore2,shortName\nBlood,T,CD4,CD8A,t\nBlood,B,CD19,NA,b",
        "type,positive markers,negative markers\nT,CD4,CD8A\nB,CD19,",
        "type,Markers (+),Negative\nT,CD4,CD8A\nB,CD19,",
        'type,genes\nT,"CD4+, CD8A-"\nB,CD19',
        "type,gene,weight\nT,CD4,1\nT,CD8A,-1\nB,CD19,",
        "type,gene,direction\nT,CD4,up\nT,CD8A,down\nB,CD19,up",
        "cell,gene,type\nT,CD4,positive\nT,CD8A,negative\nB,CD19,positive",
        "type,gene,is_negative\nT,CD4,FALSE\nT,CD8A,TRUE\nB,CD19,FALSE",
        "gene,T,B\nCD4,1,0\nCD8A,-1,0\nCD19,0,1",
        "gene,T,B\nCD4,+,\nCD8A,-,\nCD19,,+",
        ">T\nexpressed: CD4\nnot expressed: CD8A\n>B\nexpressed above: CD19 0.5\nsubtype of: T",
        '{"T": {"positive": ["CD4"], "negative": ["CD8A"]}, "B": {"CD19": 1}}',
        "T\tna\tCD4\tCD8A-\nB\tna\tCD19",
    ],
)
def test_negative_markers(read, text):
    assert read(text) == sl.Markers({"T": ["CD4"], "B": ["CD19"]}, {"T": ["CD8A"]})


# Cluster, gene, log fold change, statistic, p-value. ACTB is down and XIST is not significant.
TESTED = [
    (0, "ACTB", -3.0, -9.0, 1e-30),
    (0, "CD3E", 2.5, 5.0, 1e-8),
    (0, "CD3D", 2.0, 7.0, 1e-12),
    (0, "IL7R", 1.0, 4.0, 1e-4),
    (1, "XIST", 6.0, 0.5, 0.7),
    (1, "MS4A1", 4.0, 8.0, 0.0),
    (1, "CD79A", 5.0, 8.5, 0.0),
    (1, "ACTB", -1.0, -3.0, 1e-3),
]


def results(header, row):
    return "\n".join(
        [header, *(row.format(c=c, g=g, l=fold, s=s, p=p, r=2**fold, a=0.5 + s / 20) for c, g, fold, s, p in TESTED)]
    )


def blocks(header, row):
    cells = [row.format(g=g, l=fold, s=s, p=p) for _, g, fold, s, p in TESTED]
    return "\n".join([header, *(f"{i},{cells[i]},{cells[i + 4]}" for i in range(4))])


TEST_RESULTS = {
    "scanpy": results("group,names,scores,logfoldchanges,pvals,pvals_adj", "{c},{g},{s},{l},{p},{p}"),
    "Seurat": results(",p_val,avg_log2FC,pct.1,pct.2,p_val_adj,cluster,gene", "{g}.1,{p},{l},1,0,{p},{c},{g}"),
    "Seurat 3, row names": results("p_val\tavg_logFC\tp_val_adj\tcluster", "{g}\t{p}\t{l}\t{p}\t{c}"),
    "presto": results("feature,group,avgExpr,logFC,auc,pval,padj", "{g},{c},1,{l},{a},{p},{p}"),
    "scran": results("gene,cluster,Top,p.value,FDR,summary.logFC,logFC.2", "{g},{c},1,{p},{p},{l},-1"),
    "linear fold change": results("Cluster,Gene,Fold change,Adjusted p-value", "{c},{g},{r},{p}"),
    "decimal commas": results("cluster;gene;log2FoldChange;padj", "{c};{g};{l};{p}").replace(".", ","),
    "scanpy, wide": blocks(",0_names,0_scores,0_pvals_adj,1_names,1_scores,1_pvals_adj", "{g},{s},{p}"),
    "Cell Ranger": "Feature ID,Feature Name,0 Mean Counts,0 Log2 fold change,0 Adjusted p value,"
    "1 Mean Counts,1 Log2 fold change,1 Adjusted p value\nE1,CD3E,1,2,1e-8,0,-2,1e-3\nE2,CD3D,1,2,1e-9,0,-2,1e-3\n"
    "E3,IL7R,1,1,1e-3,0,-1,1\nE4,MS4A1,0,-1,1,1,4,0\nE5,CD79A,0,-1,1,1,5,0",
}


@pytest.mark.parametrize("tool", TEST_RESULTS)
def test_test_results_give_the_top_up_regulated_genes(read, tool):
    assert read(TEST_RESULTS[tool]) == sl.Markers({"0": ["CD3D", "CD3E", "IL7R"], "1": ["CD79A", "MS4A1"]})
    assert read(TEST_RESULTS[tool], n_top=1) == {"0": ["CD3D"], "1": ["CD79A"]}


def test_a_cluster_without_up_regulated_genes_is_named(read):
    with pytest.warns(UserWarning, match="Left out '1'"):
        assert read("cluster,gene,logFC\n0,CD3D,2\n1,CD3D,-2") == {"0": ["CD3D"]}


@pytest.mark.parametrize(
    "text",
    [
        "Gene symbol\tT\tB\nCD3D\t1200.5\t0.25\nCD19\t3\t80",
        ";T;B\nCD3D;1.200,5;0,25\nCD19;3;80",
        'NAME,Description,T,B\nCD3D,a chain,"1,200.5",0.25\nCD19,an antigen,3,80',
    ],
)
def test_a_continuous_table_is_a_signature(read, text):
    markers = read(text)
    assert markers.signature.to_dict() == {"T": {"CD3D": 1200.5, "CD19": 3}, "B": {"CD3D": 0.25, "CD19": 80}}
    assert markers == {"T": ["CD3D"], "B": ["CD19"]}


DATABASE = """species,tissue_class,tissue_type,cell_name,Symbol
Human,Blood,Peripheral blood,T cell,CD3D
Human,Blood,Cord blood,T cell,CD3E
Human,Lungs,Lungs,T cell,CD69
Mouse,Blood,Blood,T cell,Cd3g
Human,Liver,Liver,Hepatocyte,ALB"""


def test_a_type_under_several_species_or_tissues_is_kept_apart(read):
    assert read(DATABASE) == {
        "T cell (human, Blood)": ["CD3D", "CD3E"],
        "T cell (human, Lungs)": ["CD69"],
        "T cell (mouse, Blood)": ["Cd3g"],
        "Hepatocyte": ["ALB"],
    }
    assert list(read(DATABASE, species="Hs", tissue=["blood", "lung"])) == ["T cell (Blood)", "T cell (Lungs)"]


def test_species_and_tissue_filter(read):
    assert read(DATABASE, species="Homo sapiens", tissue="BLOOD") == {"T cell": ["CD3D", "CD3E"]}
    assert read(DATABASE, tissue="cord blood") == {"T cell": ["CD3E"]}
    assert read('{"Blood": {"T": ["CD3D"]}, "Lung": {"T": ["CD69"]}}', tissue="Lung") == {"T": ["CD69"]}


def test_rows_that_serve_two_species(read):
    text = "species\tofficial gene symbol\tcell type\nMm Hs\tCD3D\tT\nHs\tGNLY\tT\nMm\tLY6C2\tT"
    assert read(text) == {"T": ["CD3D", "GNLY", "LY6C2"]}
    assert read(text, species="mouse") == {"T": ["CD3D", "LY6C2"]}


def test_a_published_name_stands_in_for_a_missing_symbol(read):
    text = "cell_name,marker,Symbol\nHSC,Sca-1,Ly6a\nHSC,CD34,\nHSC,Cd34,Cd34\nHSC,CD48,NA"
    assert read(text) == {"HSC": ["Ly6a", "Cd34", "CD48"]}


@pytest.mark.parametrize(
    ("text", "message", "remedy", "expected"),
    [
        (
            "cell_type_l1,cell_type_l2,gene\nT,CD4 T,CD4\nT,CD8 T,CD8A",
            "'cell_type_l1', 'cell_type_l2'.*type_column=",
            {"type_column": "cell_type_l1"},
            {"T": ["CD4", "CD8A"]},
        ),
        (
            "type,human markers,mouse markers\nT,CD4,Cd4",
            "'human markers', 'mouse markers'.*gene_column=",
            {"gene_column": "Mouse markers"},
            {"T": ["Cd4"]},
        ),
        (
            "a,b,c\nT cell,blood,CD4\nT cell,blood,CD2\nB cell,blood,CD19",
            "'a', 'b', 'c'.*type_column=.*gene_column=",
            {"type_column": "a", "gene_column": "c"},
            {"T cell": ["CD4", "CD2"], "B cell": ["CD19"]},
        ),
        ("DC1,DC2\nXCR1,CD1C", "layout='columns'", {"layout": "columns"}, {"DC1": ["XCR1"], "DC2": ["CD1C"]}),
        ("type;gene;weight\nT;CD4;1,250", "'1,250'.*decimal=", {"decimal": ","}, {"T": ["CD4"]}),
    ],
)
def test_an_ambiguous_table_names_the_argument_that_settles_it(read, text, message, remedy, expected):
    with pytest.raises(ValueError, match=message):
        read(text)
    assert read(text, **remedy) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (DATABASE, {"tissue": "Livr"}, "Did you mean 'Liver'"),
        (DATABASE, {"species": "rat"}, "species='rat'.*'human', 'mouse'"),
        (DATABASE, {"gene_column": "Symbl"}, "Did you mean 'Symbol'"),
        (DATABASE, {"n_top": 0}, "n_top must be"),
        (DATABASE, {"layout": "column"}, "Did you mean 'columns'"),
        (SAME_MARKERS["GMT"], {"species": "human"}, "Leave out `species=`"),
        ("", {}, "empty"),
        ("<!DOCTYPE html>\n<title>404: Not Found</title>", {}, "web page"),
        ("markers = {'B': ['CD19']}", {}, "program code"),
        ("type,gene", {}, "no rows"),
        ("Sell\nCcr7\nLef1\nTcf7", {}, "Cannot tell"),
        ("gene,source\nCD3D,Smith\nCD19,Jones", {}, "type_column="),
        ("levels\tuse_as\tname\tsignature\nlevel1\tpositive\tTcell\t", {}, "master_table.tsv"),
        ("gene\nCD3D\nCD3E", {}, "type_column="),
        ("CD3D\nCD3E\nCD19", {}, "Cannot tell"),
        ("gene,p_val,avg_log2FC\nCD3D,0.1,2\nCD3E,0.2,1", {}, "type_column="),
        ("gene,T,B\nCD3D,5,0\nCD19,1O,7\nCD4,3,1", {}, "Column 'T' has '1O'"),
        ("gene,T,B\nCD3D,5,\nCD19,1,7", {}, "1 missing.*'CD3D'"),
        ('type,gene\nT,"CD3D\nB,CD19', {}, "quote in row 2"),
        ('{"T": ["CD3D",]}', {}, "line 1, column"),
        ('{"T": ["CD3D"], "T": ["CD4"]}', {}, "'T' twice"),
        ('{"T": 3}', {}, "'T' must be a list"),
        ("[" * 100_000, {}, "nested too deeply"),
        (">T\nexpressed: CD3D\nnot expresed: CD19", {}, "Line 3"),
    ],
    ids=itertools.count(),
)
def test_errors_name_the_cause(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


@pytest.mark.parametrize(
    ("kind", "old", "new", "suffix"),
    [
        ("GMT", "\thttps://example.org/a", "", ".gmt"),
        ("GMT", "https://example.org/a", "PBMC", ".gmt"),
        ("GMX", "na\tna\tna", "\t\t", ".gmx"),
        ("GMX", "na\tna\tna\n", "", ".gmx"),
    ],
)
def test_sets_keep_their_first_gene_with_or_without_descriptions(read, kind, old, new, suffix):
    assert read(SAME_MARKERS[kind].replace(old, new), suffix) == BLOOD


def test_a_short_first_set_is_no_title(read):
    text = "Hepatocyte\tfrom a paper\tALB\nT\tfrom a book\t" + "\t".join(f"CD{i}" for i in range(9))
    assert read(text, layout="gmt")["Hepatocyte"] == ["ALB"]


def test_a_blank_row_of_descriptions_costs_no_gene(read):
    assert read("T,B\n,\nCD3D,CD19\nCD2,CD22", layout="gmx") == {"T": ["CD3D", "CD2"], "B": ["CD19", "CD22"]}


def test_the_columns_that_were_used_are_named(read, caplog):
    read(DATABASE)
    assert "types from 'cell_name', genes from 'Symbol', species from 'species'" in caplog.text


def test_rows_without_a_type_are_left_out(read):
    with pytest.warns(UserWarning, match="'PTPRC', in rows that name no cell type"):
        assert read(long("gene,cell_type\nPTPRC,NA", "{gene},{type}")) == BLOOD


def test_an_r_object_gets_the_commands_that_convert_it(read):
    with pytest.raises(ValueError, match=r"readRDS\(\).*write\.csv"):
        read("X", ".RData")


def test_yaml_is_read_as_text_and_within_bounds(read):
    assert read("007: [NO, ON, 915]\nB: {CD19: 2}", ".yaml").weights == {
        "007": {"NO": 1, "ON": 1, "915": 1},
        "B": {"CD19": 2},
    }
    nested = [f"n{i + 1}: &n{i + 1} [{', '.join([f'*n{i}'] * 9)}]" for i in range(12)]
    with pytest.raises(ValueError, match="aliases"):
        read("\n".join(["n0: &n0 [CD4]", *nested]), ".yaml")
