"""What each cluster's own expression suggests, whatever its label: its top genes, and a built-in type."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._curation.marker_dots import gene_symbols
from sclabel._inputs.expression import open_expression
from sclabel._kernels.group_stats import GroupStats, group_stats
from sclabel._labels.columns import Groups
from sclabel._markers.builtin.sets import read_tissues
from sclabel._markers.derive import choose_markers
from sclabel._results.keys import UNKNOWN
from sclabel._util.messages import collect_messages, notify
from sclabel._util.typing import Ints
from sclabel._workflows.builtin import Request, name_with_builtin

_N_GENES = 8


def suggestions(adata: AnnData, clusters: Groups, request: Request, *, required: bool) -> pd.DataFrame:
    """Return ``top_genes``, ``suggestion`` and ``suggestion_confidence`` for each cluster.

    Labels can be reviewed without a usable matrix, or in a species without built-in types. So unless the suggestions
    are `required`, what cannot be found is left empty.
    """
    if request.tissue is not None:
        read_tissues(request.tissue)
    table = pd.DataFrame({"top_genes": "", "suggestion": UNKNOWN, "suggestion_confidence": 0.0}, index=clusters.names)
    if not required and request.layer is None and not adata.n_vars:
        return table
    try:
        with collect_messages(silent=not required):
            table["top_genes"] = _top_genes(adata, clusters, request)
            named = name_with_builtin(adata, clusters, request).table()
    except ValueError as error:
        if required:
            raise
        notify(f"The review suggests no types. {error}")
    else:
        table["suggestion"], table["suggestion_confidence"] = named["label"], named["confidence"].astype(np.float64)
    return table


def top_columns(stats: GroupStats, n_genes: int) -> list[Ints]:
    """Return the genes that set each cluster apart from the others or, for a lone one, its highest."""
    if len(stats.sizes) > 1:
        return choose_markers(stats.sizes, stats.means, stats.variances, n_genes)
    return [np.argsort(-stats.means[0], kind="stable")[:n_genes]]


def _top_genes(adata: AnnData, clusters: Groups, request: Request) -> list[str]:
    expression = open_expression(adata, request.layer, request.n_jobs)
    cells = expression.cells(gene_symbols(expression.var), sort=True).on("log")
    columns = top_columns(group_stats(cells, clusters.codes, len(clusters.names)), _N_GENES)
    return [", ".join(cells.genes[own]) for own in columns]
