"""Checking a query against a reference or a model, up to the point where a method can run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._classifiers.spec import Reference
from sclabel._inputs.expression import Expression, open_expression
from sclabel._inputs.genes import describe_names, match_genes
from sclabel._inputs.overlap import shared_genes
from sclabel._inputs.reference import LabelColumns, OpenReference, References, name_references, prepare_reference
from sclabel._inputs.shallow_cells import Screened, in_rows, unnamed_rows, without_empty
from sclabel._inputs.survey import Block, match_each, record_of, survey
from sclabel._labels.source_table import SourceRename
from sclabel._matrix.cells import Cells
from sclabel._model.model import Model
from sclabel._model.profile import Profile
from sclabel._results.calls import Calls
from sclabel._results.record import GeneRecord, InputRecord
from sclabel._util.messages import collect_messages, quoted, warn
from sclabel._util.options import check_count
from sclabel._util.typing import Bools, Ints, Orthologs

Genes = int | Iterable[str] | None
"""A number of Pearson genes, a curated list, or None for the method's own choice."""

_FEWEST_MARKERS = 2


@dataclass(frozen=True)
class MatchedBlock:
    """Query cells that were measured on the same genes, as log values on those that the reference or model has too."""

    screened: Screened
    positions: Ints
    """Each column's position among the genes of the reference or the model, ascending."""

    def on_genes(self, reference: Reference) -> Reference:
        """Return the reference with the same columns as these cells."""
        if len(self.positions) == reference.cells.n_genes:
            return reference
        return replace(reference, cells=reference.cells.select(self.positions))

    def among(self, genes: Ints) -> "MatchedBlock":
        """Keep the columns that are among the ascending `genes`, with their positions in that list."""
        columns = np.flatnonzero(np.isin(self.positions, genes))
        cells = self.screened.cells if len(columns) == len(self.positions) else self.screened.cells.select(columns)
        return MatchedBlock(replace(self.screened, cells=cells), np.searchsorted(genes, self.positions[columns]))


@dataclass(frozen=True)
class QueryCells:
    """The cells to label, in blocks, largest first. A row that is in no block gets no name."""

    blocks: Sequence[MatchedBlock]
    n_cells: int

    def label(
        self, run: Callable[[Reference, Cells, Ints | None], Calls], reference: Reference, batches: Ints | None
    ) -> Calls:
        """Return the calls of ``run(reference, cells, batches)`` on each block, with both sides on its genes."""
        return self.in_rows(
            [run(b.on_genes(reference), b.screened.cells, b.screened.batches(batches)) for b in self.blocks]
        )

    def in_rows(self, calls: Sequence[Calls]) -> Calls:
        """Turn the calls on each block into one call for each row of the data."""
        screened = (block.screened for block in self.blocks)
        parts = [(part.rows, without_empty(own, part.cells)) for part, own in zip(screened, calls, strict=True)]
        return in_rows(parts, self.n_cells)

    def too_few_genes(self) -> Bools:
        """Flag the rows that are too shallow to be labelled from this reference."""
        return unnamed_rows([block.screened for block in self.blocks], self.n_cells)


@dataclass(frozen=True)
class Query(QueryCells):
    """The cells of an AnnData, with what the checks saw."""

    record: InputRecord


@dataclass(frozen=True)
class Pairing:
    """A query, and a reference on the genes that any of the query's blocks has."""

    query: Query
    reference: Reference
    n_genes: int | None
    """How many Pearson genes to choose, afresh for each subset of the reference."""
    reference_rows: list[Ints]
    """For each reference, the rows that were kept."""


def pair(
    adata: AnnData,
    references: References,
    labels: LabelColumns,
    genes: Genes,
    layer: str | None,
    reference_layer: str | None,
    orthologs: Orthologs,
    min_genes: int | None,
    n_jobs: int | None,
    rows: Ints | None = None,
    rename: SourceRename = None,
) -> Pairing:
    """Check both sides, each on its own, and bring them to the same genes and scale."""
    expression = open_expression(adata, layer, n_jobs, rows=rows)
    reference_layer = layer_of(references, layer, reference_layer)
    opened = prepare_reference(
        references, labels, layer=reference_layer, n_jobs=n_jobs, rename=rename, orthologs=orthologs
    )
    if (expression.values.kind == "log_l2") != (opened.reference.cells.values.kind == "log_l2"):
        raise ValueError("Only one side holds log_l2 values. Run sl.pp.log_l2 on both, and pass its layer for both.")
    profile = Profile.of(opened.reference)
    query = _match_query(expression, opened.var, opened.reference.types, profile, opened.info, orthologs, min_genes)
    available = np.flatnonzero(np.bincount(np.concatenate([block.positions for block in query.blocks])))
    columns, n_genes = choose_genes(opened, genes, available)
    blocks = [block.among(columns) for block in query.blocks]
    if (fewest := min(len(block.positions) for block in blocks)) < min(2, len(columns)):
        raise ValueError(f"Some cells of {expression.name} were measured on only {fewest} of the listed genes.")
    reference = replace(opened.reference, cells=opened.reference.cells.select(columns))
    return Pairing(replace(query, blocks=blocks), reference, n_genes, opened.rows)


def match_model(expression: Expression, model: Model, orthologs: Orthologs, min_genes: int | None) -> Query:
    """Match a query with the genes of a model."""
    return _match_query(expression, model.var, model.types, model.profile, model.info, orthologs, min_genes)


def layer_of(references: References, layer: str | None, reference_layer: str | None) -> str | None:
    """Return the references' matrix: the one named for them, else the query's if they all have it."""
    others = name_references(references).values()
    shared = all(other.raw is not None if layer == "raw" else layer in other.layers for other in others)
    return layer if reference_layer is None and shared else reference_layer


def _match_query(
    expression: Expression,
    var: pd.DataFrame,
    types: tuple[str, ...],
    profile: Profile,
    reference_info: Mapping[str, Any],
    orthologs: Orthologs,
    min_genes: int | None,
) -> Query:
    """Match each block of a query with the genes `var` of a reference or model, and screen its rows."""

    def match(block: Block) -> tuple[Block, MatchedBlock, GeneRecord]:
        overlap = shared_genes(block.expression, var, "the reference", orthologs, min_genes)
        if block.lacks(overlap.features, profile.detection[overlap.positions]):
            block = block.without_padding()
            overlap = shared_genes(block.expression, var, "the reference", orthologs, min_genes)
        measured = np.zeros(len(var), dtype=bool)
        measured[overlap.positions] = True
        screened = Screened.of(block, overlap.cells.on("log"), float(profile.detection[measured].sum()))
        found = profile.markers_found(measured)
        bare = [name for name, count in zip(types, found, strict=True) if count < min(_FEWEST_MARKERS, len(var))]
        n_markers, lost = profile.markers.shape[1], np.asarray(var.index, dtype=object)[~measured]
        if bare and len(types) > 1:
            warn(
                f"{block.expression.name} lacks nearly all of the {n_markers} best markers of {quoted(bare, 20)}, so "
                f"calls of these are less certain. It has {measured.sum():,} of the reference's {len(var):,} genes."
            )
        genes = GeneRecord(
            overlap.matched_by, len(overlap.positions), lost, np.full(len(types), n_markers), found, bare
        )
        return block, MatchedBlock(screened, overlap.positions), genes

    with collect_messages():
        blocks, matched, genes = zip(*match_each(survey(expression), match), strict=True)
    record = replace(record_of(expression, blocks, genes[0]), reference=reference_info)
    return Query(matched, expression.matrix.shape[0], record)


def choose_genes(opened: OpenReference, genes: Genes, available: Ints) -> tuple[Ints, int | None]:
    """Return those of the `available` reference columns that `genes` allows, and how many Pearson genes it asks for."""
    if genes is None:
        return available, None
    if isinstance(genes, Integral):
        check_count("genes", genes, 2)
        return available, int(genes)
    listed = list(genes) if isinstance(genes, Iterable) and not isinstance(genes, str) else []
    if not listed or not all(isinstance(name, str) for name in listed):
        raise TypeError(
            "genes must be a number of Pearson genes or a list of gene names, such as adata.var_names[mask]."
        )
    wanted = pd.DataFrame(index=pd.Index(listed).unique())
    match = match_genes(opened.var, wanted)
    columns = available[pd.Index(match.names[available]).isin(match.found)]
    if len(columns) < 2:
        raise ValueError(
            f"Only {len(columns)} of the {len(wanted):,} listed genes can be used. The list has "
            f"{describe_names(np.array(listed, dtype=object))}; the reference has {describe_names(match.names)}."
        )
    if len(columns) < len(wanted):
        lost = wanted.index[~pd.Index(match.found).isin(match.names[columns])]
        warn(f"{len(lost):,} of the {len(wanted):,} listed genes are not in all of the data: {quoted(lost)}.")
    return columns, None
