"""Joining several references into one AnnData."""

import re

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix

from sclabel._inputs.reference import LabelColumns, References, name_references, prepare_reference, source_names
from sclabel._labels.columns import in_memory
from sclabel._labels.source_table import SourceRename
from sclabel._util.messages import quoted, warn
from sclabel._util.typing import Orthologs


def join_references(
    references: References,
    labels: LabelColumns,
    rename: SourceRename,
    *,
    source_key: str,
    layer: str | None,
    orthologs: Orthologs,
    n_jobs: int | None,
) -> AnnData:
    """Return the labelled cells of all references, as log values on their shared genes."""
    sources = list(name_references(references).values())
    names = source_names(references)
    opened = prepare_reference(references, labels, layer=layer, n_jobs=n_jobs, rename=rename, orthologs=orthologs)
    reference = opened.reference
    column = labels if isinstance(labels, str) else labels[0]
    obs = pd.concat([in_memory(a.obs).iloc[rows] for a, rows in zip(sources, opened.rows, strict=True)], join="inner")
    if source_key == column or source_key in obs:
        raise ValueError(f"The references already have a column {source_key!r}. Choose another source_key.")
    _warn_of_similar_names(reference.types)
    obs[column] = pd.Categorical.from_codes(reference.labels, reference.types)
    obs[source_key] = pd.Categorical.from_codes(reference.sources, names)
    if obs.index.has_duplicates:
        obs.index = obs.index.astype(str) + "-" + np.array(names, dtype=object)[reference.sources]
    matrix = csr_matrix(reference.cells.renormalised().sparse())
    matrix.sort_indices()
    return AnnData(matrix, obs=obs, var=opened.var.copy(), uns={"log1p": {"base": None}})


def _warn_of_similar_names(types: tuple[str, ...]) -> None:
    plain = pd.Index([re.sub(r"[\s_]+|cells?$", "", name.lower()) for name in types])
    if plain.has_duplicates:
        similar = quoted(np.array(types, dtype=object)[plain.duplicated(keep=False)], 12)
        warn(f"These labels differ only in spelling, and stay separate types: {similar}. rename= merges them.")
