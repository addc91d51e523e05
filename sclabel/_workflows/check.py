"""The input checks of `annotate` and `transfer`, run without a method."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._inputs.expression import Expression, open_expression
from sclabel._inputs.genes import identifier_kind
from sclabel._inputs.overlap import shared_genes
from sclabel._inputs.pairing import Query, layer_of, match_model, pair
from sclabel._inputs.reference import TINY_TYPE, LabelColumns, References, name_references
from sclabel._inputs.shallow_cells import Screened, unnamed_rows
from sclabel._inputs.survey import survey
from sclabel._labels.columns import check_anndata, obs_groups
from sclabel._model.model import Model
from sclabel._results.record import GeneRecord, ReferenceFit
from sclabel._util.messages import collect_messages
from sclabel._util.typing import Bools, Orthologs
from sclabel._workflows.annotate import prepare
from sclabel._workflows.check_report import Report
from sclabel._workflows.transfer import check_reference_fit, loaded_if_model, restrict_model


def run_check(
    adata: AnnData,
    markers_or_reference: Any,
    labels: LabelColumns | None,
    *,
    groupby: str | None,
    layer: str | None,
    reference_layer: str | None,
    orthologs: Orthologs,
    min_genes: int | None,
    n_jobs: int | None,
) -> Report:
    """Run the checks, and collect their findings, messages and refusal in a report."""
    check_anndata(adata)
    prior = loaded_if_model(markers_or_reference)
    report = Report({"cells": adata.n_obs})
    with collect_messages(silent=True) as report.notes, _refusal_in(report):
        expression = open_expression(adata, layer, n_jobs)
        _describe(report, expression, "")
        if groupby is not None:
            report.facts["clusters"] = len(obs_groups(adata, groupby, "groupby").names)
        if prior is None:
            screened = [Screened.of(block, block.expression.cells().on("log")) for block in survey(expression)]
            report.facts["cells with too few genes"] = int(unnamed_rows(screened, adata.n_obs).sum())
        elif isinstance(prior, Model):
            report.facts["model"] = repr(prior)
            query = match_model(expression, prior, orthologs, min_genes)
            _describe_query(report, query, prior.types)
            for block in query.blocks:
                restrict_model(prior, block)
            _describe_fit(report, check_reference_fit(prior, query.blocks[0]))
        elif not _is_reference(prior):
            prepared = prepare(
                adata, prior, groupby=None, layer=layer, orthologs=orthologs, n_jobs=n_jobs, rescale=True
            )
            report.types = _coverage(prepared.record.genes, prepared.blocks[0].matched.types)
            screened = [replace(block.screened, cells=block.rows) for block in prepared.blocks]
            _describe_genes(report, prepared.record.genes, unnamed_rows(screened, adata.n_obs))
        elif labels is None:
            var = _describe_references(report, prior, layer_of(prior, layer, reference_layer), n_jobs)
            [whole] = survey(expression, split=False)
            overlap = shared_genes(whole.expression, var, "the reference", orthologs, min_genes)
            too_few, n_shared = unnamed_rows([Screened.of(whole, overlap.cells)], adata.n_obs), len(overlap.positions)
            _describe_match(report, overlap.matched_by, n_shared, len(var) - n_shared, too_few)
        else:
            _describe_references(report, prior, layer_of(prior, layer, reference_layer), n_jobs)
            pairing = pair(adata, prior, labels, None, layer, reference_layer, orthologs, min_genes, n_jobs)
            _describe_query(report, pairing.query, pairing.reference.types)
            _describe_fit(report, check_reference_fit(pairing.reference, pairing.query.blocks[0]))
    return report


@contextlib.contextmanager
def _refusal_in(report: Report) -> Iterator[None]:
    try:
        yield
    except (ValueError, MemoryError) as error:
        report.problem = str(error)


def _is_reference(prior: object) -> bool:
    items = prior.values() if isinstance(prior, Mapping) else prior if isinstance(prior, list | tuple) else [prior]
    return any(isinstance(item, AnnData) for item in items)


def _describe(report: Report, expression: Expression, side: str) -> None:
    values = expression.values
    ready = values.kind == "log_l2" or (values.base == np.e and values.factor == 1)
    report.facts |= {
        f"{side}matrix": expression.name,
        f"{side}scale": str(values),
        f"{side}conversion": "none needed" if ready else "to log1p of counts per 10,000, on a copy",
        f"{side}genes": int(expression.used.sum()),
        f"{side}identifiers": identifier_kind(np.asarray(expression.var.index.astype(str), dtype=object)),
    }


def _describe_references(report: Report, references: References, layer: str | None, n_jobs: int | None) -> pd.DataFrame:
    """Describe each reference's matrix, and return the first one's distinct genes."""
    expressions = {
        owner: open_expression(other, layer, n_jobs, owner) for owner, other in name_references(references).items()
    }
    for owner, expression in expressions.items():
        _describe(report, expression, f"{owner} ")
    var = next(iter(expressions.values())).var
    return var[~var.index.duplicated()]


def _describe_fit(report: Report, reference_fit: ReferenceFit | None) -> None:
    if reference_fit is not None:
        report.facts["reference fits"] = reference_fit.problem is None
        report.facts["cells like no known type"] = f"about {reference_fit.novel_share:.0%}"


def _coverage(genes: GeneRecord, types: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame({"markers listed": genes.markers_listed, "markers found": genes.markers_found}, list(types))


def _describe_match(report: Report, matched_by: str, n_shared: int, n_lost: int, too_few: Bools) -> None:
    report.facts |= {
        "matched by": matched_by,
        "shared genes": n_shared,
        "genes not in the data": n_lost,
        "cells with too few genes": int(too_few.sum()),
    }


def _describe_genes(report: Report, genes: GeneRecord, too_few: Bools) -> None:
    _describe_match(report, genes.matched_by, genes.n_matched, len(genes.lost), too_few)


def _describe_query(report: Report, query: Query, types: tuple[str, ...]) -> None:
    genes, reference = query.record.genes, query.record.reference or {}
    report.facts["reference rows"] = "bulk profiles" if reference["bulk"] else "single cells"
    report.types = _coverage(genes, types)
    if "type_sizes" in reference:
        sizes = np.asarray(reference["type_sizes"])
        report.types = report.types.assign(cells=sizes, tiny=(sizes < TINY_TYPE) & (not reference["bulk"]))
    _describe_genes(report, genes, query.too_few_genes())
