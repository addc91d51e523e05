"""Check the built-in cell types and write their table of genes: ``python benchmarks/check_cell_types.py KNOWLEDGE``.

Terms are checked against the Cell Ontology, and genes against GENCODE, HGNC and HCOP. The status is 1 on any fault.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from cellxgene_ontology_guide.ontology_parser import OntologyParser

TABLES = Path(__file__).parents[1] / "sclabel/_markers/builtin"
SPECIES = ("human", "mouse")


def read(path: Path) -> pd.DataFrame:
    return pd.read_table(path, dtype=str, keep_default_na=False)


def term_faults(types: pd.DataFrame, ontology: OntologyParser) -> Iterator[str]:
    for row in types.itertuples():
        if not ontology.is_valid_term_id(row.ontology_id, "CL") or ontology.is_term_deprecated(row.ontology_id):
            yield f"{row.name}: {row.ontology_id} is not a current term"
        elif (label := ontology.get_term_label(row.ontology_id)) != row.ontology_label:
            yield f"{row.name}: {row.ontology_id} is {label!r}, not {row.ontology_label!r}"


def tree_faults(types: pd.DataFrame, tissues: set[str]) -> Iterator[str]:
    for column in ("name", "ontology_id"):
        yield from (f"{value} is listed twice" for value in types[column][types[column].duplicated()])
    above = {"": ["all"]}
    for row in types.itertuples():
        own = above[row.name] = row.tissues.split(", ")
        yield from (f"{row.name}: {name!r} is not in tissues.tsv" for name in set(own) - tissues - {"all"})
        if row.parent not in above:
            yield f"{row.name}: its parent {row.parent!r} must come before it"
        elif above[row.parent] != ["all"] and not set(own) <= set(above[row.parent]):
            yield f"{row.name}: it has a tissue that its parent lacks"


def marker_faults(types: pd.DataFrame, species: str) -> Iterator[str]:
    for name, positive, negative in types[["name", f"{species}_positive", f"{species}_negative"]].to_numpy():
        counts = Counter(f"{positive} {negative}".split())
        yield from (f"{name}: {gene} is listed twice" for gene, count in counts.items() if count > 1)


def parents_by_markers(types: pd.DataFrame, ontology: OntologyParser) -> list[str]:
    """Return the types whose parent shares their markers, but is not their ancestor in the ontology."""
    terms = dict(zip(types["name"], types["ontology_id"], strict=True))
    return [
        f"{row.name} < {row.parent}"
        for row in types.itertuples()
        if row.parent and terms[row.parent] not in ontology.get_term_ancestors(row.ontology_id)
    ]


def support(types: pd.DataFrame, knowledge: Path, ontology: OntologyParser) -> pd.Series:
    """Return, for each type that ASCT+B gives genes for, how many of its human markers are among them."""
    listed = (
        read(knowledge / "asctb_markers.tsv.gz").query("hgnc_symbol != ''").groupby("cl_id")["hgnc_symbol"].agg(set)
    )
    shared = {}
    for row in types.query("human_positive != ''").itertuples():
        terms = listed.index.intersection(ontology.get_term_descendants(row.ontology_id, include_self=True))
        if len(terms):
            shared[row.name] = len(set(row.human_positive.split()) & set().union(*listed[terms]))
    return pd.Series(shared)


def earlier_symbols(knowledge: Path, species: str) -> pd.DataFrame:
    """Return pairs of an Ensembl id and a symbol that it has had."""
    if species == "mouse":
        pairs = read(knowledge / "orthologues_hcop.tsv.gz")[["mouse_ensembl", "mouse_symbol"]]
    else:
        hgnc = read(knowledge / "hgnc.tsv.gz")
        hgnc["symbols"] = (hgnc["symbol"] + "|" + hgnc["prev_symbol"]).str.split("|")
        pairs = hgnc[["ensembl_gene_id", "symbols"]].explode("symbols")
    return pairs.set_axis(["ensembl_id", "symbol"], axis=1).query("symbol != ''").drop_duplicates()


def gene_table(used: set[str], names: pd.DataFrame, knowledge: Path, species: str) -> pd.DataFrame:
    """Return a row for each gene, with no id if it is unknown. An older symbol that may mean another gene is left out.

    The symbols that have no namesake in the other species tell the species of an upper-cased file.
    """
    current = read(knowledge / f"gencode_{species}.tsv.gz")
    ids = current.sort_values("biotype", key=lambda kind: kind != "protein_coding", kind="stable")
    ids = ids.drop_duplicates("symbol").set_index("symbol")["ensembl_id"]
    earlier = earlier_symbols(knowledge, species).drop_duplicates("symbol", keep=False)
    earlier = earlier[~earlier["symbol"].isin(ids.index)].groupby("ensembl_id")["symbol"].agg(list)
    (other,) = set(SPECIES) - {species}
    namesakes = {*read(knowledge / f"gencode_{other}.tsv.gz")["symbol"], *earlier_symbols(knowledge, other)["symbol"]}
    namesakes = {symbol.upper() for symbol in namesakes}
    given = names.groupby([species, "kind"])["name"].agg(list).to_dict()
    return pd.DataFrame(
        {
            "species": species,
            "symbol": gene,
            "ensembl_id": ids.get(gene, ""),
            "older_symbols": " ".join(
                sorted({*earlier.get(ids.get(gene), []), *given.get((gene, "older symbol"), [])})
            ),
            "protein_names": " ".join(given.get((gene, "protein"), [])),
            "no_namesake": "" if gene.upper() in namesakes else "yes",
        }
        for gene in sorted(used | set(names[species]) - {""})
    )


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("knowledge", type=Path, help="the folder with the tables of GENCODE, HGNC, HCOP and ASCT+B")
    parser.add_argument("--tables", type=Path, default=TABLES, help="the folder with cell_types.tsv")
    options = parser.parse_args()
    types, tissues, states, names = (
        read(options.tables / f"{name}.tsv") for name in ("cell_types", "tissues", "states", "gene_names")
    )
    ontology = OntologyParser()
    faults = [*term_faults(types, ontology), *tree_faults(types, set(tissues["tissue"]))]
    tables = []
    for species in SPECIES:
        used = " ".join([*types[f"{species}_positive"], *types[f"{species}_negative"], *states[species]]).split()
        tables.append(gene_table(set(used), names, options.knowledge, species))
        unknown = tables[-1].query("ensembl_id == ''")["symbol"]
        faults += [*marker_faults(types, species), *(f"{gene} is not a current {species} symbol" for gene in unknown)]
    if faults:
        print("\n".join(faults))
        return True
    genes = pd.concat(tables)
    genes.to_csv(options.tables / "genes.tsv", sep="\t", index=False)
    shared, departures = support(types, options.knowledge, ontology), parents_by_markers(types, ontology)
    print(f"{len(types)} types in {len(tissues)} tissues; genes: {genes['species'].value_counts().to_dict()}")
    print(f"{len(departures)} parents are not ancestors in the ontology: {'; '.join(departures)}")
    print(f"ASCT+B has genes for {len(shared)} types, and none of ours for: {'; '.join(shared.index[shared == 0])}")
    return False


if __name__ == "__main__":
    raise SystemExit(main())
