"""The tables of the built-in types, and finding their genes among a query's.

``cell_types.tsv`` is model-labelled, and is edited directly. A parent comes before its children, and a type shows its
parent's markers as well as its own. One without markers is a mere group, or is not found in that species.
``subtypes_complete`` says that every cell of the type is of one of its subtypes. ``tissues.tsv`` gives each tissue's
everyday words, ``states.tsv`` the genes of each state, and ``gene_names.tsv`` protein names and older symbols.
``benchmarks/check_cell_types.py`` checks them all and writes ``genes.tsv``.
"""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

Species = Literal["human", "mouse"]
SPECIES: tuple[Species, ...] = ("human", "mouse")


@dataclass(frozen=True)
class CellType:
    """A built-in type, with its markers in one species."""

    name: str
    parent: str | None
    ontology_id: str
    tissues: tuple[str, ...]
    """Empty for a type of every tissue."""
    subtypes_complete: bool
    positive: tuple[str, ...]
    negative: tuple[str, ...]

    def is_in(self, tissues: Iterable[str]) -> bool:
        """Whether the type is found in any of these tissues."""
        return not self.tissues or any(tissue in self.tissues for tissue in tissues)


@dataclass(frozen=True)
class Gene:
    """A marker and the other names that it goes by."""

    symbol: str
    ensembl_id: str
    older_symbols: tuple[str, ...]
    """Only those that mean no other gene."""
    protein_names: tuple[str, ...]


@functools.cache
def read_table(name: str) -> pd.DataFrame:
    """Return one of the tables. It is shared, so do not change it."""
    return pd.read_table(Path(__file__).with_name(f"{name}.tsv"), dtype=str, keep_default_na=False)


@functools.cache
def cell_types(species: Species = "human") -> tuple[CellType, ...]:
    """Return the types, each after its parent. Only their markers depend on the species."""
    return tuple(
        CellType(
            row["name"],
            row["parent"] or None,
            row["ontology_id"],
            () if row["tissues"] == "all" else tuple(row["tissues"].split(", ")),
            row["subtypes_complete"] == "yes",
            tuple(row[f"{species}_positive"].split()),
            tuple(row[f"{species}_negative"].split()),
        )
        for row in read_table("cell_types").to_dict("records")
    )


@functools.cache
def known_genes(species: Species) -> tuple[Gene, ...]:
    """Return the markers of the types and states, and other genes that are often called by a protein's name."""
    return tuple(
        Gene(row.symbol, row.ensembl_id, tuple(row.older_symbols.split()), tuple(row.protein_names.split()))
        for row in read_table("genes").itertuples()
        if row.species == species
    )


def gene_spellings() -> list[str]:
    """Return the symbols and Ensembl ids of the known genes of both species."""
    return [*read_table("genes")["symbol"], *read_table("genes")["ensembl_id"]]


def gene_positions(genes: Iterable[str], species: Species) -> dict[str, int]:
    """Return where the known genes are among `genes`: by symbol in any case, else Ensembl id, else older symbol."""
    at: dict[str, int] = {}
    for position, gene in enumerate(genes):
        at.setdefault(gene.partition(".")[0] if gene.startswith("ENS") else gene.upper().replace(".", "-"), position)
    found = {}
    for known in known_genes(species):
        names = (name.upper() for name in (known.symbol, known.ensembl_id, *known.older_symbols))
        if positions := [at[name] for name in names if name in at]:
            found[known.symbol] = positions[0]
    return found


def find_species(genes: Sequence[str]) -> Species:
    """Return the species whose Ensembl ids or symbols the genes are.

    Files of mouse genes are often upper-cased, so capitals mean human only if the mouse's own symbols are missing.
    """
    table, names = read_table("genes"), {gene.partition(".")[0] for gene in genes}
    exact = (table["symbol"].isin(names) | table["ensembl_id"].isin(names)).groupby(table["species"]).sum()
    upper = table["symbol"].str.upper().isin({name.upper() for name in names})
    peculiar = (upper & (table["no_namesake"] == "yes")).groupby(table["species"]).sum()
    return "mouse" if exact["mouse"] > exact["human"] or peculiar["mouse"] > peculiar["human"] else "human"


def state_genes(species: Species) -> dict[str, list[str]]:
    """Return the genes of each state."""
    table = read_table("states")
    return dict(zip(table["state"], table[species].str.split(), strict=True))


def tissue_names() -> list[str]:
    """Return the tissues."""
    return list(read_table("tissues")["tissue"])


def tissues_named(word: str) -> list[str]:
    """Return the tissues that an everyday word stands for, which may be none."""
    table = read_table("tissues")
    words = (table["tissue"] + ", " + table["words"]).str.lower().str.split(", ")
    return [tissue for tissue, known in zip(table["tissue"], words, strict=True) if word.strip().lower() in known]
