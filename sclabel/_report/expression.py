"""What the report takes from the matrix. Of large data it reads a sample, once."""

import contextlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from anndata import AnnData

from sclabel._curation.marker_dots import MarkerDots, gene_symbols, marker_dots, open_as_labelled, stored_genes
from sclabel._inputs.expression import Expression
from sclabel._kernels.group_stats import group_stats
from sclabel._labels.columns import Groups, in_memory
from sclabel._matrix.cells import Cells
from sclabel._report.genes import ClusterGenes
from sclabel._report.subject import Subject
from sclabel._results.keys import UNKNOWN
from sclabel._util.messages import collect_messages, warn
from sclabel._util.typing import Ints
from sclabel._workflows.builtin import METHOD, Request, name_with_builtin

_MOST_CELLS = 50_000
"""Enough for the average of a gene in each group."""
_DOT_COLUMNS, _MOST_GENES = 44, 5
"""The genes that fit across the page, and the most for one label."""
MOST_ROWS = 120
"""Of the dot plot and of the samples' table, which grow with the product of their sides."""


@dataclass
class ReportGenes:
    """Each part is there as far as the data allow."""

    suggest: Callable[[], list[str]]
    """Returns each cluster's built-in type, or nothing."""
    cells: Cells | None = None
    """All rows of the data."""
    by_cluster: ClusterGenes | None = None
    dots: MarkerDots | None = None
    notes: list[str] = field(default_factory=list)


def look_at_genes(subject: Subject, layer: str | None, n_jobs: int | None) -> ReportGenes:
    """Measure the clusters' genes and the dot plot."""
    adata, key, clusters, n_types = subject.adata, subject.key, subject.clusters, len(subject.labels.label.names)
    found = ReportGenes(lambda: [""] * len(clusters.names))
    try:
        with collect_messages(silent=True):  # The labelling has said which matrix it chose.
            expression = open_as_labelled(adata, subject.origin, layer, n_jobs)
            found.cells = expression.cells()
            request = Request(layer=layer or subject.origin.get("params", {}).get("layer"), n_jobs=n_jobs)
            if adata.n_obs > _MOST_CELLS:
                rows = subject.sample(subject.counted | (clusters.codes >= 0), _MOST_CELLS)
                adata, clusters = _in_rows(subject, expression, rows), Groups(clusters.codes[rows], clusters.names)
                request = Request(n_jobs=n_jobs)
                expression = open_as_labelled(adata, {}, None, n_jobs)
                if len(rows) < subject.counted.sum():
                    found.notes.append(f"Averaged the genes in this report over a sample of {len(rows):,} cells.")
            symbols = gene_symbols(expression.var)
            cells = expression.cells(symbols, sort=True).on("log")
            markers = stored_genes(adata, key, expression, symbols, None) if "evidence" in subject.entry else {}
            found.by_cluster = ClusterGenes(
                group_stats(cells, clusters.codes, len(clusters.names)), cells.genes, markers
            )
            if subject.origin.get("method") != METHOD:
                found.suggest = lambda: _builtin_names(adata, clusters, request)
            if n_types or subject.labels.novel.any():
                n_genes = int(np.clip(_DOT_COLUMNS // max(n_types, 1), 1, _MOST_GENES))
                dots = marker_dots(adata, key, n_genes=n_genes, layer=layer and request.layer, n_jobs=n_jobs)
                found.by_cluster.markers = dots.genes | markers  # Without evidence, the dot plot's genes do.
                found.dots = _largest_rows(dots, subject)
    except ValueError as error:
        if layer is not None:
            raise
        warn(f"The report has no {'dot plot' if found.by_cluster else 'genes'}. {error}")
    return found


def _in_rows(subject: Subject, expression: Expression, rows: Ints) -> AnnData:
    """Return some cells with their result, and with the chosen matrix as ``X``."""
    adata = subject.adata
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Variable names are not unique")
        return AnnData(
            expression.cells(np.arange(len(expression.var))).take(rows).sparse(),
            obs=in_memory(adata.obs).iloc[rows].set_axis(rows.astype(str)),
            var=expression.var[expression.used],
            obsm={name: np.asarray(adata.obsm[name])[rows] for name in adata.obsm if name.startswith(subject.key)},
            uns={subject.key: subject.entry} if subject.entry else {},
        )


def _builtin_names(adata: AnnData, clusters: Groups, request: Request) -> list[str]:
    with contextlib.suppress(ValueError, KeyError), collect_messages(silent=True):  # As for another species.
        return list(name_with_builtin(adata, clusters, request).table()["label"].replace(UNKNOWN, ""))
    return [""] * len(clusters.names)


def _largest_rows(dots: MarkerDots, subject: Subject) -> MarkerDots:
    """Put the rows in the legend's order, and scale each gene's means to its highest."""
    rows = dots.sizes.index
    named = [name for name in subject.types.names[:-1] if name in rows][:MOST_ROWS]
    order = named + [name for name in rows if name not in subject.types.names[:-1]][:MOST_ROWS]
    if not subject.counted.all() and UNKNOWN in order:  # That row would be one of empty droplets.
        order.remove(UNKNOWN)
    genes = {name: dots.genes[name] for name in order if name in dots.genes}
    shown = [gene for own in genes.values() for gene in own]
    means = dots.means.loc[order, shown]
    return MarkerDots(means / means.max().clip(lower=1e-9), dots.detection.loc[order, shown], dots.sizes[order], genes)
