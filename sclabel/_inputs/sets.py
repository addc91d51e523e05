"""Matching markers with the genes of a matrix, and naming what does not match."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from sclabel._inputs.expression import Expression
from sclabel._inputs.genes import TooFewGenesError, describe_names, match_genes
from sclabel._inputs.overlap import open_matched
from sclabel._markers.markers import Markers
from sclabel._markers.orthologs import ortholog_pairs
from sclabel._matrix.cells import Cells
from sclabel._results.keys import UNKNOWN
from sclabel._results.record import GeneRecord
from sclabel._scorers.spec import UNMEASURED, GeneSets
from sclabel._util.messages import quoted, warn
from sclabel._util.typing import Floats, Ints, Names, Orthologs

_ACCIDENTAL = 0.05
"""With less than this share of both the markers and the matrix's genes matched, the two use different names."""


@dataclass(frozen=True)
class MatchedSets:
    """A matrix, as given, and markers matched with its columns."""

    cells: Cells
    sets: GeneSets
    types: list[str]
    listed: Names
    """The name of each listed gene of `sets`."""
    genes: GeneRecord


def match_sets(expression: Expression, markers: Markers, *, orthologs: Orthologs, sort: bool = True) -> MatchedSets:
    """Open a matrix in float64 and find the markers in it. No set is dropped: one without genes scores NaN."""
    (set_codes, genes, weights), signature = markers._entries(), markers.signature
    codes, listed = pd.factorize(genes)
    if signature is not None:
        codes, listed = signature.index.get_indexer(genes), signature.index.to_numpy(dtype=object)
    if not len(listed):
        raise ValueError("The markers name no gene.")
    wanted = pd.DataFrame(index=pd.Index(listed, dtype=object))
    match = match_genes(expression.var[expression.used], wanted, ortholog_pairs(orthologs))
    if len(match.measured) < max(1, _ACCIDENTAL * min(len(listed), len(match.names))):
        if 2 * pd.Index(list(markers)).isin(match.names).sum() > len(markers):
            raise TooFewGenesError(
                f"The markers' types, {quoted(markers, 3)}, are genes of {expression.name}, and their genes, "
                f"{quoted(listed, 3)}, are not. Swap the two: in a table with a row for each type, head the first "
                "column, or name the index, 'cell_type'."
            )
        raise TooFewGenesError(
            f"Only {len(match.measured):,} of {len(listed):,} marker genes are in {expression.name}. It has "
            f"{describe_names(match.names)}; the markers have {describe_names(listed)}. Put names of the same kind in "
            "var_names or any column of var, or pass orthologs= across species."
        )
    match.announce("the markers")
    cells = open_matched(expression, match, sort=sort).on("given", np.float64)
    columns = pd.Index(cells.genes, dtype=object).get_indexer(pd.Index(match.found, dtype=object))
    sets, kept = _merge_spellings(set_codes, codes, weights, columns, len(markers), signature)

    types = [f"{name} (marker set)" if name == UNKNOWN else name for name in markers]
    measured = columns[codes] != UNMEASURED
    n_found = np.bincount(set_codes[measured & (weights > 0)], minlength=len(types))
    bare = [name for name, count in zip(types, n_found, strict=True) if not count]
    lost = listed[columns == UNMEASURED]
    _report_losses(expression.name, lost, len(listed), bare)
    n_listed = np.bincount(set_codes[weights > 0], minlength=len(types))
    record = GeneRecord(match.column, len(match.measured), lost, n_listed, n_found, bare)
    return MatchedSets(cells, sets, types, listed[kept], record)


def _merge_spellings(
    sets: Ints, genes: Ints, weights: Floats, columns: Ints, n_sets: int, signature: pd.DataFrame | None
) -> tuple[GeneSets, Ints]:
    """Make one listed gene of those that found the same column. Also return which listed genes stand for them."""
    identity = np.where(columns == UNMEASURED, -1 - np.arange(len(columns)), columns)
    merged, _ = pd.factorize(identity)
    kept = np.unique(merged, return_index=True)[1]
    first = ~pd.Index(sets * len(kept) + merged[genes]).duplicated()
    entries = (weights[first], (sets[first].astype(np.int32), merged[genes][first].astype(np.int32)))
    profiles = None if signature is None else signature.to_numpy()[kept]
    return GeneSets(csr_array(entries, shape=(n_sets, len(kept))), columns[kept], profiles), kept


def _report_losses(name: str, lost: Names, n_listed: int, bare: list[str]) -> None:
    if not len(lost):
        return
    seen = f"{len(lost):,} of {n_listed:,} marker genes are not in {name}: {quoted(lost, 12)}."
    if bare:
        seen += f" No marker is left of {quoted(bare, 20)}, which cannot be called."
    if bare or 2 * len(lost) > n_listed:
        seen += " If the matrix was cut to variable genes, pass layer='raw' or use the full data."
    warn(f"{seen} The result lists them all in uns[key]['genes']['lost'].")
