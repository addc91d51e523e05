"""Tables of orthologues."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from sclabel._core.genes import Names, Orthologs
from sclabel._markers.source import rows_of
from sclabel._markers.table import as_text


def ortholog_pairs(orthologs: Orthologs) -> tuple[Names, ...]:
    """Return the table's two columns, without the rows that lack a name; nothing if there is no table."""
    if orthologs is None:
        return ()
    if isinstance(orthologs, str | os.PathLike):
        # A header or a title is a pair of names that no gene has, so it can stay.
        orthologs = pd.DataFrame(rows_of(Path(orthologs).expanduser()))
    table = orthologs if isinstance(orthologs, pd.DataFrame) else pd.DataFrame(list(dict(orthologs).items()))
    if table.shape[1] != 2:
        raise ValueError(f"orthologs must have two columns, one for each species, but has {table.shape[1]}.")
    names = np.array([[as_text(name) for name in column] for _, column in table.items()], dtype=object)
    return tuple(names[:, (names != "").all(axis=0)])
