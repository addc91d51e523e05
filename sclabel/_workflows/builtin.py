"""From AnnData through the built-in types to the result."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._inputs.builtin import match_builtin, species_of
from sclabel._inputs.expression import open_expression
from sclabel._inputs.sets import MatchedSets
from sclabel._inputs.shallow_cells import in_rows, unnamed_rows, without_empty
from sclabel._labels.columns import MISSING, Groups
from sclabel._markers.builtin.sets import read_species, read_tissues
from sclabel._markers.builtin.tables import Species, cell_types, tissue_names
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._results.keys import NO_TERM, UNKNOWN
from sclabel._results.record import RunRecord
from sclabel._results.write import Result
from sclabel._scorers.builtin.method import TypeGenes, Weighed, candidate_types, weigh
from sclabel._scorers.builtin.states import STATES
from sclabel._scorers.spec import UNMEASURED
from sclabel._util.messages import notify
from sclabel._util.threads import limit_blas
from sclabel._util.typing import Ints, Orthologs
from sclabel._workflows.annotate import Prepared, Scoring, clusters_by_block, evidence_of, prepare_blocks
from sclabel._workflows.classify import Seed, draw_seed
from sclabel._workflows.selection import MaskObs, Selection

METHOD = "builtin"
FEW_GENES = 5_000
"""Panels and selections of variable genes have fewer, and a transcriptome has more."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of :func:`sclabel.tl.annotate` that naming with the built-in types uses."""

    tissue: str | Sequence[str] | None = None
    species: str | None = None
    layer: str | None = None
    orthologs: Orthologs = None
    rng: Seed = 0
    n_jobs: int | None = None


@dataclass(frozen=True)
class Named:
    """The built-in types' verdict on each cluster or, without clusters, each cell."""

    calls: Calls
    kept: Ints
    """The rows of the table of types that the calls' columns stand for."""
    states: Ints
    """Positions in ``STATES``, or ``MISSING`` for a row that was not judged."""
    species: Species
    tissues: list[str]
    """Given or found. Empty if only types of every tissue were seen, as in blood."""
    prepared: Prepared

    def table(self) -> pd.DataFrame:
        """Return the columns ``label``, ``ontology_id``, ``confidence``, ``doublet`` and ``state``, by cluster."""
        types = [cell_types(self.species)[at] for at in self.kept]
        label = np.where(self.calls.abstains, NO_TYPE, self.calls.best)
        columns = {
            "label": np.array([*(kind.name for kind in types), UNKNOWN], dtype=object)[label],
            "ontology_id": np.array([*(kind.ontology_id for kind in types), NO_TERM], dtype=object)[label],
            "confidence": self.calls.confidence,
            "doublet": self.calls.is_doublet,
            "state": pd.Categorical.from_codes(self.states, STATES),
        }
        return pd.DataFrame(columns, index=None if self.prepared.groups is None else self.prepared.groups.names)


def name_with_builtin(
    adata: AnnData, groups: Groups | None, request: Request | None = None, selected: Ints | None = None
) -> Named:
    """Name the `groups`, or each row, and store nothing. Raises ``TooFewGenesError`` for genes of another species."""
    request = request or Request()
    given = None if request.tissue is None else [tissue_names().index(name) for name in read_tissues(request.tissue)]
    expression = open_expression(adata, request.layer, request.n_jobs, rows=selected)
    species = species_of(expression, request.orthologs) if request.species is None else read_species(request.species)
    matcher = functools.partial(match_builtin, species=species, orthologs=request.orthologs)
    prepared, seed = prepare_blocks(expression, groups, matcher), draw_seed(request.rng)

    def weigh_rows(block: Scoring, chosen: Ints, deep: Ints | None) -> Weighed:
        genes = _genes(block.matched, species)
        return weigh(block.rows.take(chosen), genes, given, np.random.default_rng(seed), deep=deep)

    # The rows of the result, which rows of the block they are, and the weighed block.
    parts: list[tuple[Ints, Ints, Weighed]] = []
    with limit_blas(expression.n_threads):
        if groups is None:
            for block in prepared.blocks:
                every, deep = np.arange(block.rows.n_cells), np.flatnonzero(~block.screened.shallow)
                parts.append((block.screened.rows, every, weigh_rows(block, every, deep)))
        else:
            for block, present, own in clusters_by_block(prepared.blocks, len(groups.names)):
                parts.append((present[own], own, weigh_rows(block, present, None)))
        kept = candidate_types([weighed for _, _, weighed in parts])
        states, pieces = np.full(adata.n_obs if groups is None else len(groups.names), MISSING), []
        for rows, own, weighed in parts:
            calls, of_block = weighed.calls(kept)
            calls = without_empty(calls, weighed.rows)
            pieces.append((rows, calls if len(own) == len(calls.best) else calls.take(own)))
            states[rows] = of_block[own]
    calls = in_rows(pieces, len(states))
    tissues = list(dict.fromkeys(tissue_names()[at] for _, _, weighed in parts for at in weighed.naming.tissues))
    if given is None:  # A tissue that no name came from was only a guess.
        called = [cell_types(species)[at] for at in kept[np.unique(calls.best[~calls.abstains])]]
        tissues = [tissue for tissue in tissues if any(tissue in kind.tissues for kind in called)]
    return Named(calls, kept, states, species, tissues, prepared)


def annotate_builtin(adata: AnnData, groupby: str | None, key: str, request: Request, mask_obs: MaskObs = None) -> None:
    """Name, report what was found, and store."""
    selection = Selection.of(adata, key, mask_obs)
    groups = selection.groups(groupby)
    seed = draw_seed(request.rng)
    named = name_with_builtin(adata, groups, replace(request, rng=seed), selection.rows)
    _report(named, request)

    types, blocks = [cell_types(named.species)[at] for at in named.kept], named.prepared.blocks
    matched = _on_types(blocks[0].matched, named.kept)
    evidence = evidence_of(replace(blocks[0], matched=matched), groups, matched.cells.on("log"), named.calls)
    params = {"tissue": request.tissue, "species": request.species, "layer": request.layer, "rng": seed}
    record = RunRecord(replace(named.prepared.record, genes=matched.genes), METHOD, params, True, groupby, evidence)
    info = record.as_entry() | {
        "species": named.species,
        "tissues": named.tissues,
        "parents": [kind.parent or "" for kind in types],
    }
    too_few = unnamed_rows([block.screened for block in blocks], adata.n_obs)
    states = named.states if groups is None else np.append(named.states, MISSING)[groups.codes]
    terms = {kind.name: kind.ontology_id for kind in types}
    result = Result(named.calls, matched.types, info, groups, too_few, terms=terms, states=Groups(states, list(STATES)))
    selection.write(result)


def _genes(matched: MatchedSets, species: Species) -> TypeGenes:
    found = {gene: at for gene, at in zip(matched.listed, matched.sets.columns, strict=True) if at != UNMEASURED}
    return TypeGenes.of(species, found, matched.cells.n_genes)


def _on_types(matched: MatchedSets, kept: Ints) -> MatchedSets:
    genes = matched.genes
    genes = replace(genes, markers_listed=genes.markers_listed[kept], markers_found=genes.markers_found[kept])
    sets = replace(matched.sets, weights=matched.sets.weights[kept])
    return replace(matched, sets=sets, types=[matched.types[at] for at in kept], genes=genes)


def _report(named: Named, request: Request) -> None:
    if request.species is None or request.tissue is None:
        where = ", ".join(named.tissues) or "not told by these cells, as is usual for blood"
        notify(f"Species: {named.species}. Tissue: {where}. If that is wrong, pass species= or tissue=.")
    record = named.prepared.record
    if record.block_genes[0] < FEW_GENES:
        notify(
            f"{record.matrix} has {record.block_genes[0]:,} genes, of which the built-in types use "
            f"{record.genes.n_matched:,}, so more names are broad or Unknown. If it was cut to variable genes, pass "
            "layer='raw' or use the full data. For a small panel, use a reference or markers of your own."
        )
