"""Opening one or several labelled AnnData objects as a checked `Reference`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._classifiers.spec import Reference
from sclabel._inputs.expression import Expression, open_expression
from sclabel._inputs.genes import identifiers
from sclabel._inputs.overlap import MIN_GENES, shared_genes
from sclabel._inputs.shallow_cells import fewest_genes
from sclabel._inputs.survey import survey
from sclabel._labels.columns import MISSING, Groups, check_anndata
from sclabel._labels.groups import label_column, renamed
from sclabel._labels.source_table import SourceRename, renamings
from sclabel._matrix.cells import Cells
from sclabel._results.keys import UNKNOWN
from sclabel._util import limits
from sclabel._util.messages import quoted, warn
from sclabel._util.typing import Bools, Ints, Orthologs

References: TypeAlias = AnnData | Sequence[AnnData] | Mapping[str, AnnData]
LabelColumns = str | Sequence[str]

TINY_TYPE = 3
"""A type with fewer cells gives no usable variance."""
_FEW_CELLS = 0.05
"""Types below this share of a reference are dropped if keeping them would lose most of its genes."""
_FEW_PROFILES = 10
_MAX_CELL_GENES = 12_000
"""Even deep Smart-seq cells detect fewer genes."""


@dataclass(frozen=True)
class OpenReference:
    """A reference on all the genes that its sources share, in the first one's order, as log values."""

    reference: Reference
    var: pd.DataFrame
    """The identifiers of each gene; the index is ``reference.cells.genes``."""
    rows: list[Ints]
    """For each source, the rows that were kept."""
    info: dict[str, Any]
    """What a result records of it."""


def prepare_reference(
    references: References,
    labels: LabelColumns,
    *,
    layer: str | None = None,
    n_jobs: int | None = None,
    rename: SourceRename = None,
    orthologs: Orthologs = None,
    owner: str = "reference",
) -> OpenReference:
    """Check and open references. Cells without a label or without expression are left out, with a warning."""
    named = name_references(references, owner)
    given = list(map(_labels, named, named.values(), label_columns(labels, len(named))))
    keys = source_names(references) if isinstance(references, Mapping) else [None] * len(named)
    names = list(map(_types, given, renamings(rename, keys, [renamed(groups, {}).names for groups in given])))
    opened = (open_expression(adata, layer, n_jobs, owner) for owner, adata in named.items())
    expressions, droplets, narrow = zip(*map(_on_common_genes, opened, names), strict=True)
    parts, var = _on_shared_genes(expressions, orthologs)

    rows = [_usable_rows(*arguments) for arguments in zip(named, parts, names, droplets, narrow, strict=True)]
    cells = replace(
        parts[0], sources=tuple(p.take(r).sources[0] for p, r in zip(parts, rows, strict=True)), _whole=None
    )
    kept = pd.api.types.union_categoricals([name[some_rows] for name, some_rows in zip(names, rows, strict=True)])
    types = sorted(kept.unique())
    codes = kept.set_categories(types).codes.astype(np.int64)
    sizes = np.bincount(codes)
    bulk = _is_bulk(cells, sizes)
    if not bulk and (sizes < TINY_TYPE).any():
        tiny = quoted(name for name, size in zip(types, sizes, strict=True) if size < TINY_TYPE)
        warn(f"The reference has fewer than {TINY_TYPE} cells of {tiny}, so calls of these types are unreliable.")
    sources = np.repeat(np.arange(len(rows)), [len(some_rows) for some_rows in rows])
    info = {
        "matrix": [expression.name for expression in expressions],
        "scale": [str(expression.values) for expression in expressions],
        "type_sizes": sizes,
        "n_left_out": sum(adata.n_obs for adata in named.values()) - len(codes),
        "bulk": bulk,
    }
    return OpenReference(Reference(cells, codes, tuple(types), sources, bulk), var, rows, info)


def label_columns(labels: LabelColumns, n_references: int) -> list[str]:
    """Return the name of each reference's column of labels."""
    columns = [labels] * n_references if isinstance(labels, str) or not isinstance(labels, Sequence) else list(labels)
    if len(columns) != n_references:
        raise ValueError(f"labels must name one column of obs, or one for each of the {n_references} references.")
    return columns


def source_names(references: References) -> list[str]:
    """Return the name that tables use for each reference: its key, or its position in the list."""
    keys = references if isinstance(references, Mapping) else range(len(name_references(references)))
    return [str(key) for key in keys]


def name_references(references: References, owner: str = "reference") -> dict[str, AnnData]:
    """Return each reference under the name that messages use for it."""
    if isinstance(references, Mapping):
        named = {f"reference[{name!r}]": adata for name, adata in references.items()}
    elif isinstance(references, list | tuple):
        named = {f"reference[{at}]": adata for at, adata in enumerate(references)}
    else:
        named = {owner: references}
    if not named:
        raise ValueError("The list of references is empty.")
    for name, adata in named.items():
        check_anndata(adata, name)
    return named


def _labels(owner: str, adata: AnnData, column: str) -> Groups:
    groups = label_column(adata, column, "labels", owner)
    if len(groups.names) > limits.MAX_TYPES:
        raise ValueError(
            f"labels={column!r} has {len(groups.names):,} different values ({quoted(groups.names, 3)}), and the "
            f"limit is {limits.MAX_TYPES:,} types. Name the column of {owner}.obs that holds cell types."
        )
    return groups


def _types(groups: Groups, rename: Mapping[str, str | None]) -> pd.Categorical:
    types = renamed(groups, rename)
    return pd.Categorical.from_codes(types.codes, pd.Index(types.names, dtype=object))


def _on_common_genes(expression: Expression, labels: pd.Categorical) -> tuple[Expression, Bools, Bools]:
    """Cut a reference to the genes that all its cells were measured on. Also flag droplets, and rows to do without.

    Blocks that would cost most of the genes go instead, if they are a minority with hardly a type of its own.
    """
    blocks = survey(expression)
    droplets, narrow = np.zeros((2, len(expression.rows)), dtype=bool)
    n_wanted = blocks[0].expression.used.sum() / 2
    for block in blocks:
        droplets[block.expression.rows] = block.droplets
        narrow[block.expression.rows] = block.expression.used.sum() < n_wanted
    own = narrow & ~np.isin(labels.codes, np.append(labels.codes[~narrow & ~droplets], MISSING))
    if own.sum() > _FEW_CELLS * (~droplets).sum() or 2 * narrow.sum() >= (~droplets).sum():
        narrow[:] = False
    if narrow.any():
        lost = f" No cell is left of {quoted(labels[own].unique(), 20)}. To keep all, pass the parts as a list."
        warn(
            f"Left out {narrow.sum():,} cells of {expression.name} that were measured on under half of its genes."
            + lost * bool(own.any())
        )
        blocks = [block for block in blocks if not narrow[block.expression.rows[0]]]
    common = np.logical_and.reduce([block.expression.used for block in blocks])
    if len(blocks) > 1 and common.sum() < MIN_GENES:
        raise ValueError(
            f"{expression.name} joins cells that were measured on different genes, and only {common.sum()} on all of "
            "them. Pass the parts as a list of references, which matches their names, or use one part."
        )
    return replace(expression, used=common), droplets, narrow


def _on_shared_genes(expressions: Sequence[Expression], orthologs: Orthologs) -> tuple[list[Cells], pd.DataFrame]:
    first, *others = expressions
    var = first.var[first.used]
    var = pd.DataFrame(
        {name: var[name] for name in var if f"var[{name!r}]" in identifiers(var[[name]])}, index=var.index
    )
    var = var[~var.index.duplicated()]
    parts = [first.cells()]
    for other in others:
        overlap = shared_genes(other, var, first.name, orthologs)
        parts = [*(part.select(overlap.positions) for part in parts), overlap.cells]
        var = var.iloc[overlap.positions]
    return [part.on("log") for part in parts], var


def _usable_rows(owner: str, cells: Cells, labels: pd.Categorical, droplets: Bools, narrow: Bools) -> Ints:
    unlabelled = labels.codes == MISSING
    empty = (droplets | (cells.detected()[:, 0] < fewest_genes(cells.n_genes))) & ~unlabelled & ~narrow
    if (unlabelled | empty | narrow).all():
        raise ValueError(f"No cell of {owner} has both expression and a label other than {UNKNOWN!r}.")
    if unlabelled.any():
        warn(
            f"Left out {unlabelled.sum():,} of {len(labels):,} cells of {owner}: their label is missing, or a "
            f"placeholder such as {UNKNOWN!r}."
        )
    if empty.any():
        warn(f"Left out {empty.sum():,} empty cells of {owner}, labelled {quoted(labels[empty].unique())}.")
    return np.flatnonzero(~unlabelled & ~empty & ~narrow)


def _is_bulk(cells: Cells, sizes: Ints) -> bool:
    """Whether the rows are profiles: one a type, a few that detect most genes, or deeper than any single cell."""
    in_use, in_all = np.median(cells.detected(), axis=0)
    share = in_use / cells.sources[0].converter.in_use.sum()
    is_microarray = share == 1 and cells.values.kind == "log"
    few_and_deep = np.median(sizes) <= _FEW_PROFILES and share > 0.5
    return bool(sizes.max() == 1 or few_and_deep or is_microarray or in_all > _MAX_CELL_GENES)
