"""The genes behind a transfer method's calls, as a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sclabel._classifiers.spec import State
from sclabel._core.genes import Names

_VERDICTS = ("supporting", "gained", "lacking")


def evidence_table(evidence: State, genes: Names, types: Sequence[str]) -> pd.DataFrame:
    """Return a row for each type and gene of ``Classifier.evidence``: its known cells first, then its novel ones."""
    cells, positions, effects = (
        np.stack([evidence[f"type_{part}"], evidence[f"novel_{part}"]], axis=1)
        for part in ("cells", "genes", "effects")
    )
    label, is_novel, _ = used = np.nonzero(positions >= 0)
    return pd.DataFrame(
        {
            "type": pd.Categorical.from_codes(label, list(types)),
            "cells": pd.Categorical.from_codes(is_novel, ["known", "novel"]),
            "n_cells": cells[label, is_novel],
            "gene": pd.Categorical(genes[positions[used]]),
            "verdict": pd.Categorical.from_codes(is_novel * (1 + (effects[used] < 0)), _VERDICTS),
            "effect": effects[used],
        }
    )
