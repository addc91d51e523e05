"""Finding the built-in types' genes in a matrix, and its species."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from sclabel._inputs.expression import Expression
from sclabel._inputs.genes import GeneMatch, TooFewGenesError, describe_names, match_genes
from sclabel._inputs.overlap import open_matched
from sclabel._inputs.sets import MatchedSets
from sclabel._markers.builtin.sets import inherited_markers
from sclabel._markers.builtin.tables import Species, find_species, gene_positions, known_genes, read_table
from sclabel._markers.orthologs import ortholog_pairs
from sclabel._results.record import GeneRecord
from sclabel._scorers.spec import UNMEASURED, GeneSets
from sclabel._util.typing import Orthologs

_FEWEST_GENES = 10
_ACCIDENTAL = 0.02
"""The share of the known genes, or of a shorter list, whose names a distant species may have for other reasons."""


def species_of(expression: Expression, orthologs: Orthologs) -> Species:
    """Return the species of a matrix's genes, or of their orthologues."""
    return find_species(list(_match(expression, read_table("genes"), orthologs).names))


def match_builtin(expression: Expression, species: Species, orthologs: Orthologs) -> MatchedSets:
    """Open a matrix and find all known genes in it. Each type's set includes its ancestors' markers."""
    table = read_table("genes")
    match = _match(expression, table[table["species"] == species], orthologs)
    cells = open_matched(expression, match, sort=True).on("given", np.float64)
    found, listed = gene_positions(cells.genes, species), pd.Index([gene.symbol for gene in known_genes(species)])
    if len(found) < max(_FEWEST_GENES, _ACCIDENTAL * min(len(listed), cells.n_genes)):
        raise TooFewGenesError(
            f"Only {len(found):,} of the built-in types' {len(listed):,} {species} genes are in {expression.name}, "
            f"which has {describe_names(match.names)}. Put symbols or Ensembl ids in var_names or any column of var. "
            "For a species other than human and mouse, pass markers of your own, or orthologs=."
        )
    markers = inherited_markers(species)
    types, genes, weights = markers._entries()
    codes, columns = listed.get_indexer(genes), np.array([found.get(gene, UNMEASURED) for gene in listed])
    sets = GeneSets(csr_array((weights, (types, codes)), shape=(len(markers), len(listed))), columns)
    n_listed, n_found = (
        np.bincount(types[(weights > 0) & counted], minlength=len(markers))
        for counted in (True, columns[codes] != UNMEASURED)
    )
    bare = [name for name, some, left in zip(markers, n_listed, n_found, strict=True) if some and not left]
    names = listed.to_numpy(dtype=object)
    record = GeneRecord(match.column, len(found), names[columns == UNMEASURED], n_listed, n_found, bare)
    return MatchedSets(cells, sets, list(markers), names, record)


def _match(expression: Expression, genes: pd.DataFrame, orthologs: Orthologs) -> GeneMatch:
    """Choose the matrix's identifiers that agree most with these rows of the table of genes."""
    wanted = genes.set_index("symbol")[["ensembl_id"]]
    return match_genes(expression.var[expression.used], wanted, ortholog_pairs(orthologs))
