"""Measure how well type names are matched to the Cell Ontology.

    python benchmarks/terms.py DATA studies [--part development|later] [--each]   # studies' own labels
    python benchmarks/terms.py DATA crosswalk                                      # HuBMAP's curators
    python benchmarks/terms.py DATA sctype [--each]                                # ScType's immune names

DATA holds ``naming/`` (cluster means, with each study's labels and their model-labelled terms),
``knowledge/hra_label_crosswalks.tsv.gz`` and ``markers/ScTypeDB_full.xlsx``. The rules were written with the
development studies in view, and revised once after the others were measured. Nothing is tuned to the last two files.
"""

import argparse
import logging
from pathlib import Path

import anndata as ad
import pandas as pd

import sclabel as sl
from sclabel._labels.ontology import common_parent, current_id, lineage, terms
from sclabel._labels.terms import match_terms

LATER = ("Darmanis 2017", "Lukowski 2019", "MacParland 2018", "Smillie 2019", "Sole-Boldo 2020")
OUTCOMES = ["same", "finer", "broader", "same lineage", "other lineage", "left open"]


def outcome(called: str | None, truth: str) -> str:
    """Say how a term relates to the true one."""
    if called not in terms():
        return "left open"
    if called == truth:
        return "same"
    if truth in lineage(called) or called in lineage(truth):
        return "finer" if truth in lineage(called) else "broader"
    return "same lineage" if common_parent([called, truth]) else "other lineage"


def studies(data: Path, part: str | None) -> pd.DataFrame:
    """Match each study's labels with its clusters' expression at hand, as a user would."""
    tables = []
    for row in pd.read_table(data / "naming" / "index.tsv").itertuples():
        if part not in (None, own := "later" if row.study in LATER else "development"):
            continue
        folder = data / "naming" / row.name
        gold = pd.read_table(folder / "gold.tsv", index_col="cluster", keep_default_na=False)
        adata = ad.AnnData(pd.read_table(folder / "expression.tsv.gz", index_col=0, keep_default_na=False).T)
        adata.obs["label"] = gold["source_label"]
        sl.tl.to_ontology(adata, "label")
        judged = gold.assign(called=adata.obs["label_ontology_id"].astype(str)).query("cl_id != '' and doubt == ''")
        tables.append(judged.rename(columns={"source_label": "label"}).assign(group=own))
    return pd.concat(tables)


def crosswalk(data: Path) -> pd.DataFrame:
    """Match the labels of each tool and organ together, by their names alone."""
    table = pd.read_table(data / "knowledge" / "hra_label_crosswalks.tsv.gz", keep_default_na=False)
    for _, rows in table.groupby(["tool", "organ_level"]):
        table.loc[rows.index, "called"] = rows["label"].map(match_terms(rows["label"])).fillna("")
    table["cl_id"] = table["cl_id"].map(current_id)
    table = table.dropna(subset="cl_id").drop_duplicates(["tool", "label", "cl_id", "called"])
    return table.assign(group=table["tool"] + ", " + table["match"].str.removeprefix("skos:"))


def main() -> None:
    """Print the share of each outcome."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("test", choices=["studies", "crosswalk", "sctype"])
    parser.add_argument("--part", choices=["development", "later"])
    parser.add_argument("--each", action="store_true", help="print the labels too")
    options = parser.parse_args()
    logging.getLogger("sclabel").setLevel(logging.ERROR)
    names = {key: term.label for key, term in terms().items()}
    if options.test == "sctype":
        labels = list(sl.read_markers(options.data / "markers" / "ScTypeDB_full.xlsx", tissue="Immune system"))
        found = match_terms(labels)
        if options.each:
            print(*(f"{label}: {names.get(found.get(label))}" for label in labels), sep="\n")
        print(f"{len(found)} of {len(labels)} names have a term.")
        return
    table = studies(options.data, options.part) if options.test == "studies" else crosswalk(options.data)
    table = table.reset_index(drop=True)
    table["outcome"] = list(map(outcome, table["called"], table["cl_id"]))
    if options.each:
        print(table.query("outcome != 'same'")[["label", "called", "cl_id", "outcome"]].replace(names).to_csv(sep="|"))
    counts = pd.crosstab(table["group"], table["outcome"], margins=True)
    shares = counts.reindex(columns=OUTCOMES, fill_value=0).div(counts["All"], axis=0)
    print(shares.round(3).assign(labels=counts["All"]).to_string())


if __name__ == "__main__":
    main()
