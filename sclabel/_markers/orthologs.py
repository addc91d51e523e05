"""Tables of orthologues."""

import os
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

from sclabel._core.genes import Names, Orthologs
from sclabel._markers.source import rows_of
from sclabel._markers.table import as_text

_MAX_COLUMNS = 8
"""Exports often hold ids beside names, and the kind of homology. Every pair of columns is tried."""


def ortholog_pairs(orthologs: Orthologs) -> list[tuple[Names, ...]]:
    """Return each way to read the table as from one column to another, without the rows that lack a name."""
    if orthologs is None:
        return []
    if isinstance(orthologs, str | os.PathLike):
        # A header or a title is a pair of names that no gene has, so it can stay.
        orthologs = pd.DataFrame(rows_of(Path(orthologs).expanduser()))
    table = orthologs if isinstance(orthologs, pd.DataFrame) else pd.DataFrame(list(dict(orthologs).items()))
    if not 2 <= table.shape[1] <= _MAX_COLUMNS:
        raise ValueError(
            f"orthologs has {table.shape[1]} columns. Give it one for each species, or at most {_MAX_COLUMNS} in all."
        )
    names = np.array([[as_text(name) for name in column] for _, column in table.items()], dtype=object)
    return [tuple(pair[:, (pair != "").all(axis=0)]) for pair in map(np.array, permutations(names, 2))]
