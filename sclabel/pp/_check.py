"""The input check, run on its own."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._core.columns import check_anndata, obs_groups
from sclabel._core.genes import Orthologs, identifier_kind
from sclabel._core.inputs import Expression, open_expression
from sclabel._core.messages import heard
from sclabel._driver.depth import shallow_among
from sclabel._driver.overlap import shared_genes
from sclabel._driver.pairing import Query, layer_of, open_query, pair
from sclabel._driver.reference import TINY_TYPE, LabelColumns, References, name_references
from sclabel._driver.sets import match_sets
from sclabel._driver.transfer import serve
from sclabel._markers.convert import as_markers
from sclabel._model.model import Model
from sclabel.pp._report import Report


def check(
    adata: AnnData,
    markers_or_reference: Any = None,
    labels: LabelColumns | None = None,
    *,
    groupby: str | None = None,
    layer: str | None = None,
    reference_layer: str | None = None,
    orthologs: Orthologs = None,
    min_genes: int | None = None,
    n_jobs: int | None = None,
) -> Report:
    """Return what the input check sees and would do, without running a method or changing anything.

    These are the checks of :func:`sclabel.tl.annotate` and :func:`sclabel.tl.transfer`, with the same arguments. What
    they would warn of is listed in the report, and data that they would refuse gives ``report.problem``, not an error.

    Parameters
    ----------
    adata
        The cells to label.
    markers_or_reference
        Markers in any form, a reference, a list of references or a model. Without it, `adata` alone is checked.
    labels
        The reference's column of types. Without it, the report has no table of types.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, markers = sl.datasets.pbmc()
    >>> report = sl.pp.check(query, reference, "cell_type")
    >>> report.ok, report.facts["shared genes"]
    (True, 765)
    >>> sl.pp.check(query, markers).types.loc["B cell", "markers found"].item()
    6
    """
    check_anndata(adata)
    prior = markers_or_reference
    report = Report({"cells": adata.n_obs})
    with heard(silent=True) as report.notes, _refusal_in(report):
        expression = open_expression(adata, layer, n_jobs)
        _describe(report, expression, "")
        if groupby is not None:
            report.facts["clusters"] = len(obs_groups(adata, groupby, "groupby").names)
        if prior is None:
            cells = expression.cells().on("log")
            report.facts["cells with too few genes"] = int(shallow_among(cells).sum())
        elif isinstance(prior, Model):
            report.facts["model"] = repr(prior)
            query = open_query(expression, prior.var, prior.types, prior.profile, orthologs, min_genes)
            _describe_query(report, query, prior.types, prior.info)
            serve(prior, query)
        elif not _is_reference(prior):
            matched = match_sets(expression, as_markers(prior), orthologs=orthologs)
            report.types = _coverage(matched.info["genes"], matched.types)
            _describe_match(report, matched.info["genes"], shallow_among(matched.cells.on("log")))
        elif labels is None:
            var = _describe_references(report, prior, layer_of(prior, layer, reference_layer), n_jobs)
            overlap = shared_genes(expression, var, "the reference", orthologs, min_genes)
            _describe_match(report, overlap.info, shallow_among(overlap.cells))
        else:
            _describe_references(report, prior, layer_of(prior, layer, reference_layer), n_jobs)
            pairing = pair(adata, prior, labels, None, layer, reference_layer, orthologs, min_genes, n_jobs)
            _describe_query(report, pairing.query, pairing.reference.types, pairing.query.info["reference"])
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
        f"{side}genes": int(expression.rna.sum()),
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


def _coverage(genes: Mapping[str, Any], types: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(
        {"markers listed": genes["markers_listed"], "markers found": genes["markers_found"]}, list(types)
    )


def _describe_match(report: Report, genes: Mapping[str, Any], too_few: Any) -> None:
    report.facts |= {
        "matched by": genes["matched_by"],
        "shared genes": genes["n_matched"],
        "genes not in the data": genes["n_lost"],
        "cells with too few genes": int(too_few.sum()),
    }


def _describe_query(report: Report, query: Query, types: tuple[str, ...], reference: Mapping[str, Any]) -> None:
    genes, sizes = query.info["genes"], np.asarray(reference["type_sizes"])
    report.facts["reference rows"] = "bulk profiles" if reference["bulk"] else "single cells"
    report.types = _coverage(genes, types).assign(cells=sizes, tiny=(sizes < TINY_TYPE) & (not reference["bulk"]))
    _describe_match(report, genes, query.too_few_genes())
