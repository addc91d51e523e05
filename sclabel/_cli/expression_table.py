"""Expression in a table: which columns are values, and which way round it is."""

import re
from collections.abc import Iterable
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

from sclabel._inputs.genes import identifiers, match_genes
from sclabel._util.messages import notify, quoted
from sclabel._util.tables import NO_VALUE, as_text, read_table

HEADINGS = "column"
"""The column of ``obs`` that holds the names of a table's clusters or cells."""

_ABOUT_GENES = re.compile(
    r"(gene|transcript|tx|exon|exonic|feature|eff|effective)?(length|width)(bp|kb)?|(gene|tx|eff)(len|size)"
    r"|(gene|chrom)?start(position)?|(gene|chrom)(end|stop)|endposition|chr|chrom|chromosome(name)?|strand|gccontent"
    r"|(entrez|ncbi|hgnc)(gene)?(id)?|gene(id)?"
)
"""Headings, in lower-case letters and digits, of numbers that describe genes, as in featureCounts' output."""
_TOTALS = r"(?i)(grand |row |col|column )?(totals?|sums?):?|__\w+"
"""Names of rows or columns that sum up others. HTSeq's begin with two underscores."""


def read_expression(path: Path, decimal: str | None, genes: Iterable[str] = ()) -> ad.AnnData:
    """Read a table with a row for each gene or, if more of `genes` are among its headings, a column for each.

    Columns of text, and those of numbers such as ``Length``, describe the rows.
    """
    table = read_table(path, decimal)
    describes = _describes_rows(table)
    about, values = table.loc[:, describes], table.loc[:, ~describes & ~table.columns.str.fullmatch(_TOTALS)]
    if not describes.any() or values.isna().all(axis=None) or "" in values.columns:
        raise ValueError("a table needs a column of genes, then numbers for each cluster, under one row of headings.")
    texts_first = np.argsort([dtype.kind == "f" for dtype in about.dtypes], kind="stable")
    about = about.iloc[:, texts_first].map(lambda cell: "" if as_text(cell).lower() in NO_VALUE else as_text(cell))
    names = about.iloc[:, 0]
    for at in range(1, about.shape[1]):  # A gene without a symbol goes by its id.
        names = names.where(names != "", about.iloc[:, at])
    rows = about.set_axis(pd.Index(names.to_numpy(dtype=object))).iloc[:, 1:]
    rows = rows.loc[:, ~rows.columns.duplicated() & (rows.columns != "")]
    kept = ((names != "") & ~names.str.fullmatch(_TOTALS) & values.notna().any(axis=1)).to_numpy()
    rows, columns, matrix = rows[kept], pd.DataFrame(index=values.columns), values.to_numpy()[kept]
    if len(gaps := np.argwhere(~np.isfinite(matrix))[:1]):
        raise ValueError(
            f"row {rows.index[gaps[0, 0]]!r} has no finite number in column {columns.index[gaps[0, 1]]!r}. Fill such "
            "cells, with 0 where nothing was detected, or delete their rows."
        )
    if len(rows.columns):
        notify(f"The columns {quoted(about.columns)} of {path.name} describe its rows, and are not read as expression.")
    if _n_found(columns, genes) > _n_found(rows, genes):
        notify(f"{path.name} is transposed: its headings are read as genes, and its rows as clusters or cells.")
        adata = ad.AnnData(np.ascontiguousarray(matrix), obs=rows, var=columns)
    else:
        adata = ad.AnnData(np.ascontiguousarray(matrix.T), obs=columns, var=rows)
    adata.obs[HEADINGS] = adata.obs_names
    return adata


def gene_names(var: pd.DataFrame) -> list[str]:
    """Return the genes under all of their identifiers."""
    return [name for names in identifiers(var).values() for name in names]


def _describes_rows(table: pd.DataFrame) -> np.ndarray:
    headings = [re.sub(r"[\W_]", "", heading.lower()) for heading in table.columns]
    is_text = np.array([dtype.kind != "f" for dtype in table.dtypes])
    describes = is_text | [bool(_ABOUT_GENES.fullmatch(heading)) for heading in headings]
    if "start" in headings:  # Alone, End is a name for endothelial cells.
        describes |= np.isin(headings, ["end", "stop"])
    # A first column of numbers holds row numbers or ids, unless the names come after the values.
    if not describes[0] and (not headings[0] or not describes.any() or is_text[1:2].any()):
        describes[0] = (table.iloc[:, 0].dropna() % 1 == 0).all()
    return describes


def _n_found(names: pd.DataFrame, genes: Iterable[str]) -> int:
    wanted = pd.DataFrame(index=list(dict.fromkeys(genes)))
    return len(match_genes(names, wanted).measured) if len(wanted) and len(names) else 0
