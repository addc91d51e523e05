"""Checking a query against a reference or a model, up to the point where a method can run."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._classifiers.spec import Reference
from sclabel._core.calls import Bools, Calls, Ints
from sclabel._core.cells import Cells
from sclabel._core.genes import Orthologs, describe_names, match_genes
from sclabel._core.inputs import Expression, open_expression
from sclabel._core.messages import some, warn
from sclabel._core.options import check_count
from sclabel._driver.depth import too_few_genes, without_empty
from sclabel._driver.overlap import shared_genes
from sclabel._driver.reference import LabelColumns, OpenReference, References, name_references, prepare_reference
from sclabel._model.profile import Profile

Genes = int | Iterable[str] | None
"""A number of Pearson genes, a curated list, or None for the method's own choice."""

_FEWEST_MARKERS = 2


@dataclass(frozen=True)
class Query:
    """A query, as log values on the genes that it shares with a reference or a model."""

    cells: Cells
    positions: Ints
    """Each column's position among the genes of the reference or the model."""
    usual_depth: float
    """How many of these genes a reference cell detects."""
    info: dict[str, Any]
    """What a result records of it."""

    def too_few_genes(self) -> Bools:
        """Flag the cells that are too shallow to be labelled from this reference."""
        return too_few_genes(self.cells.detected(), len(self.positions), self.usual_depth)

    def screen(self, calls: Calls) -> tuple[Calls, Bools]:
        """Return the calls without those of empty cells, and which cells have too few genes to be labelled."""
        return without_empty(calls, self.cells.detected()), self.too_few_genes()


@dataclass(frozen=True)
class Pairing:
    """A query and a reference with the same columns."""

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
) -> Pairing:
    """Check both sides, each on its own, and bring them to the same genes and scale."""
    expression = open_expression(adata, layer, n_jobs)
    reference_layer = layer_of(references, layer, reference_layer)
    opened = prepare_reference(references, labels, layer=reference_layer, n_jobs=n_jobs, orthologs=orthologs)
    if (expression.values.kind == "log_l2") != (opened.reference.cells.values.kind == "log_l2"):
        raise ValueError("Only one side holds log_l2 values. Run sl.pp.log_l2 on both, and pass its layer for both.")
    profile = Profile.of(opened.reference)
    query = open_query(expression, opened.var, opened.reference.types, profile, orthologs, min_genes)
    query.info["reference"] = opened.info
    columns, n_genes = choose_genes(opened, genes, query.positions)
    cells = query.cells.select(np.searchsorted(query.positions, columns))
    reference = replace(opened.reference, cells=opened.reference.cells.select(columns))
    if len(columns) < len(query.positions):
        query = replace(query, cells=cells, positions=columns)
    return Pairing(query, reference, n_genes, opened.rows)


def layer_of(references: References, layer: str | None, reference_layer: str | None) -> str | None:
    """Return the references' matrix: the one named for them, else the query's if they all have it."""
    others = name_references(references).values()
    shared = all(other.raw is not None if layer == "raw" else layer in other.layers for other in others)
    return layer if reference_layer is None and shared else reference_layer


def open_query(
    expression: Expression,
    var: pd.DataFrame,
    types: tuple[str, ...],
    profile: Profile,
    orthologs: Orthologs,
    min_genes: int | None,
) -> Query:
    """Match a query with the genes of a reference or model, and name the types whose markers it lacks."""
    overlap = shared_genes(expression, var, "the reference", orthologs, min_genes)
    measured = np.zeros(len(var), dtype=bool)
    measured[overlap.positions] = True
    found = profile.markers_found(measured)
    bare = [name for name, count in zip(types, found, strict=True) if count < min(_FEWEST_MARKERS, len(var))]
    if bare and len(types) > 1:
        warn(
            f"{expression.name} lacks nearly all of the {profile.markers.shape[1]} best markers of {some(bare, 20)}, "
            f"so calls of these are less certain. It has {measured.sum():,} of the reference's {len(var):,} genes."
        )
    genes = overlap.info | {
        "markers_listed": np.full(len(types), profile.markers.shape[1]),
        "markers_found": found,
        "types_without_markers": bare,
    }
    depth = float(profile.detection[measured].sum())
    return Query(overlap.cells.on("log"), overlap.positions, depth, expression.describe() | {"genes": genes})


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
        warn(f"{len(lost):,} of the {len(wanted):,} listed genes are not in all of the data: {some(lost)}.")
    return columns, None
