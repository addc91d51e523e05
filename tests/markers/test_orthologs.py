"""Orthologue tables in the shapes in which they are published."""

import gzip
import io

import pandas as pd
import pytest

from sclabel._inputs.genes import match_genes
from sclabel._markers.orthologs import ortholog_pairs

MGI = """DB Class Key|Common Organism Name|NCBI Taxon ID|Symbol|EntrezGene ID|Mouse MGI ID|HGNC ID|OMIM Gene ID|Location
1|mouse, laboratory|10090|Trp53|11|MGI:1|||Chr11
1|human|9606|TP53|21||HGNC:1|OMIM:1|Chr17
2|mouse, laboratory|10090|Cd8b1|12|MGI:2|||Chr6
2|human|9606|CD8B|22||HGNC:2||Chr2
3|mouse, laboratory|10090|Gzmc|13|MGI:3|||Chr14
3|mouse, laboratory|10090|Gzmb|14|MGI:4|||Chr14
3|human|9606|GZMB|23||HGNC:3||Chr14
4|mouse, laboratory|10090|Ly6a|15|MGI:5|||Chr15"""
HCOP = """human_entrez_gene|human_ensembl_gene|hgnc_id|human_name|human_symbol|mouse_entrez_gene|mouse_symbol|support
21|ENSG01|HGNC:1|a protein|TP53|19|Trp63|OrthoDB
21|ENSG01|HGNC:1|a protein|TP53|11|Trp53|Ensembl,OMA,NCBI
22|ENSG02|HGNC:2|a chain|CD8B|-|-|Ensembl,OMA,NCBI,Panther
22|ENSG02|HGNC:2|a chain|CD8B|12|Cd8b1|Ensembl,OMA
23|ENSG03|HGNC:3|an enzyme|GZMB|13|Gzmc|Ensembl
23|ENSG03|HGNC:3|an enzyme|GZMB|14|Gzmb|OMA"""
HUMAN, MOUSE = ["TP53", "CD8B", "GZMB"], ["Trp53", "Cd8b1", "Gzmb"]


@pytest.mark.parametrize("text", [MGI, HCOP], ids=["MGI", "HCOP"])
@pytest.mark.parametrize("form", ["file", "frame"])
@pytest.mark.parametrize(("ours", "wanted"), [(HUMAN, MOUSE), (MOUSE, HUMAN)])
def test_published_tables_give_the_best_orthologue(tmp_path, text, form, ours, wanted):
    path = tmp_path / "table.txt.gz"
    path.write_bytes(gzip.compress(text.replace("|", "\t").encode()))
    table = path if form == "file" else pd.read_csv(io.StringIO(text), sep="|")
    match = match_genes(pd.DataFrame(index=ours), pd.DataFrame(index=wanted), ortholog_pairs(table))
    assert list(match.names) == wanted


def test_an_unknown_wide_table_is_refused():
    with pytest.raises(ValueError, match="9 columns"):
        ortholog_pairs(pd.DataFrame([list("abcdefghi")]))
