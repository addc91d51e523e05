"""Matching markers with the genes of a matrix, and naming what does not match."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import NoReturn

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from sclabel._inputs.antibodies import named_antibodies
from sclabel._inputs.expression import Expression
from sclabel._inputs.genes import GeneMatch, TooFewGenesError, describe_names, match_genes
from sclabel._inputs.overlap import open_matched
from sclabel._markers.aliases import other_names
from sclabel._markers.markers import Markers
from sclabel._markers.orthologs import ortholog_pairs
from sclabel._matrix.cells import Cells
from sclabel._results.keys import UNKNOWN
from sclabel._results.record import GeneRecord
from sclabel._scorers.spec import UNMEASURED, GeneSets
from sclabel._util.messages import notify, quoted, warn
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


def match_sets(
    expression: Expression, markers: Markers, *, orthologs: Orthologs, sort: bool = True, antibodies: bool = False
) -> MatchedSets:
    """Open a matrix in float64 and find the markers in it. No set is dropped: one without genes scores NaN.

    With `antibodies`, an antibody that a marker names is a further marker of the same sets, beside its gene.
    """
    (set_codes, genes, weights), signature = markers._entries(), markers.signature
    codes, listed = pd.factorize(genes)
    if signature is not None:
        codes, listed = signature.index.get_indexer(genes), signature.index.to_numpy(dtype=object)
    if not len(listed):
        raise ValueError("The markers name no gene.")
    match, symbols = _match_markers(expression, listed, orthologs)
    named, features = named_antibodies(expression, listed if antibodies and signature is None else listed[:0])
    if len(match.measured) + len(named) < max(1, _ACCIDENTAL * min(len(listed), len(match.names))):
        _refuse(expression, markers, listed, match)
    match.announce("the markers")
    features, places = np.unique(features, return_inverse=True)
    cells = open_matched(expression, match, sort=sort, antibodies=features).on("given", np.float64)
    n_genes = cells.n_genes - len(features)
    columns = pd.Index(cells.genes[:n_genes], dtype=object).get_indexer(pd.Index(match.found, dtype=object))
    is_found = (columns != UNMEASURED) | np.isin(np.arange(len(listed)), named)

    types = [f"{name} (marker set)" if name == UNKNOWN else name for name in markers]
    n_found = np.bincount(set_codes[is_found[codes] & (weights > 0)], minlength=len(types))
    bare = [name for name, count in zip(types, n_found, strict=True) if not count]
    _report_losses(expression.name, listed[~is_found], len(listed), bare)
    n_listed = np.bincount(set_codes[weights > 0], minlength=len(types))
    record = GeneRecord(match.column, len(match.measured), listed[~is_found], n_listed, n_found, bare)

    if len(named):
        twice = np.flatnonzero(np.isin(codes, named))
        set_codes, weights = np.append(set_codes, set_codes[twice]), np.append(weights, weights[twice])
        codes = np.append(codes, len(listed) + np.searchsorted(named, codes[twice]))
        columns, symbols = np.append(columns, n_genes + places), np.append(symbols, cells.genes[n_genes + places])
    sets, kept = _merge_spellings(set_codes, codes, weights, columns, len(markers), signature)
    sets = replace(sets, antibodies=tuple(range(n_genes, cells.n_genes)))
    return MatchedSets(cells, sets, types, symbols[kept], record)


def _match_markers(expression: Expression, listed: Names, orthologs: Orthologs) -> tuple[GeneMatch, Names]:
    """Find each marker under its own name or, failing that, under another. Also return the names that served."""
    var = expression.var[expression.used]
    others = {at: other_names(listed[at]) for at in np.flatnonzero(~pd.Index(listed, dtype=object).isin(var.index))}
    wanted = pd.Index([*listed, *chain.from_iterable(others.values())], dtype=object).unique()
    match = match_genes(var, pd.DataFrame(index=wanted), ortholog_pairs(orthologs))
    found = {name: gene for name, gene in zip(wanted, match.found, strict=True) if gene is not None}
    symbols = listed.copy()
    for at, names in others.items():
        symbols[at] = next((name for name in (listed[at], *names) if name in found), listed[at])
    if len(renamed := np.flatnonzero(symbols != listed)):
        examples = ", ".join(f"{listed[at]} = {found[symbols[at]]}" for at in renamed[:5])
        notify(f"Found {len(renamed):,} markers under another name ({examples}).")
    own = set(listed)
    respelt = [pair for pair in match.respelt if pair[0] in own]
    served = wanted.get_indexer(pd.Index(symbols, dtype=object))
    return replace(match, found=match.found[served], features=match.features[served], respelt=respelt), symbols


def _refuse(expression: Expression, markers: Markers, listed: Names, match: GeneMatch) -> NoReturn:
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


def _merge_spellings(
    sets: Ints, genes: Ints, weights: Floats, columns: Ints, n_sets: int, signature: pd.DataFrame | None
) -> tuple[GeneSets, Ints]:
    """Make one listed gene of those that found the same column. Also return which listed genes stand for them."""
    identity = np.where(columns == UNMEASURED, -1 - np.arange(len(columns)), columns)
    merged, _ = pd.factorize(identity)
    kept = np.unique(merged, return_index=True)[1]
    order = np.argsort(weights > 0, kind="stable")  # A gene that is listed both ways is negative.
    first = np.sort(order[~pd.Index((sets * len(kept) + merged[genes])[order]).duplicated()])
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
