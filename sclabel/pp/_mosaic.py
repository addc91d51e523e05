"""Several references as one."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix

from sclabel._inputs.reference import LabelColumns, References, name_references, prepare_reference
from sclabel._labels.columns import in_memory
from sclabel._util.messages import some, warn
from sclabel._util.typing import Orthologs


def mosaic(
    references: References,
    labels: LabelColumns,
    rename: Mapping[Any, Any] | pd.Series | pd.DataFrame | None = None,
    *,
    source_key: str = "source",
    layer: str | None = None,
    orthologs: Orthologs = None,
    n_jobs: int | None = None,
) -> AnnData:
    """Return several references as one, without batch correction (Mölbert & Haghverdi 2023).

    Each source is judged on its own, cut to the genes that all share, and brought to log1p of counts per 10,000 over
    those. Cells without a label are left out. Columns of ``obs`` that all sources have are kept.

    Parameters
    ----------
    references
        A list, or a mapping from each source's name to its data.
    labels
        The column of ``obs`` that holds the types, or one for each source. The result uses the first name.
    rename
        Old label to new, as a mapping or a two-column table. Other labels stay; one mapped to ``None`` is left out.
    source_key
        The column of ``obs`` that records each cell's source: its name, or its position in the list.
    layer
        The layer to read in every source, or ``"raw"``. By default ``X`` or, if that is scaled, a layer or ``.raw``.
    orthologs
        Pairs of gene names, for sources from two species. The result has the first source's names.
    n_jobs
        The number of threads. By default all usable cores.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> both = sl.pp.mosaic({"even": reference, "odd": query}, "cell_type", rename={"NK cell": "T cell"})
    >>> both.obs["source"].value_counts().to_dict()
    {'even': 350, 'odd': 350}
    """
    sources = list(name_references(references).values())
    names = [str(name) for name in (references if isinstance(references, Mapping) else range(len(sources)))]
    opened = prepare_reference(
        references, labels, layer=layer, n_jobs=n_jobs, rename=_renaming(rename), orthologs=orthologs
    )
    reference = opened.reference
    column = labels if isinstance(labels, str) else labels[0]
    obs = pd.concat([in_memory(a.obs).iloc[rows] for a, rows in zip(sources, opened.rows, strict=True)], join="inner")
    if source_key == column or source_key in obs:
        raise ValueError(f"The references already have a column {source_key!r}. Choose another source_key.")
    _warn_of_near_twins(reference.types)
    obs[column] = pd.Categorical.from_codes(reference.labels, reference.types)
    obs[source_key] = pd.Categorical.from_codes(reference.sources, names)
    if obs.index.has_duplicates:
        obs.index = obs.index.astype(str) + "-" + np.array(names, dtype=object)[reference.sources]
    matrix = csr_matrix(reference.cells.renormalised().sparse())
    matrix.sort_indices()
    return AnnData(matrix, obs=obs, var=opened.var.copy(), uns={"log1p": {"base": None}})


def _renaming(rename: Mapping[Any, Any] | pd.Series | pd.DataFrame | None) -> dict[str, str | None]:
    if isinstance(rename, pd.DataFrame):
        if rename.shape[1] not in (1, 2):
            raise ValueError(
                f"rename must have two columns, the old label and the new, but has {some(rename.columns)}."
            )
        rename = rename.iloc[:, 0] if rename.shape[1] == 1 else rename.set_index(rename.columns[0]).iloc[:, 0]
    pairs = [] if rename is None else list(rename.items())
    if any(isinstance(new, Mapping) for _, new in pairs):
        raise TypeError("rename must be one mapping from old label to new for all sources, not one for each source.")
    renaming = {str(old): None if pd.isna(new) else str(new) for old, new in pairs}
    if twice := {str(old) for old, new in pairs if renaming[str(old)] != (None if pd.isna(new) else str(new))}:
        raise ValueError(f"rename gives {some(sorted(twice))} two different new names. Keep one.")
    return renaming


def _warn_of_near_twins(types: tuple[str, ...]) -> None:
    plain = pd.Index([re.sub(r"[\s_]+|cells?$", "", name.lower()) for name in types])
    if plain.has_duplicates:
        twins = some(np.array(types, dtype=object)[plain.duplicated(keep=False)], 12)
        warn(f"These labels differ only in spelling, and stay separate types: {twins}. rename= merges them.")
