"""The genes behind a transfer method's calls, as a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sclabel._classifiers.spec import NO_GENE, GeneEvidence
from sclabel._util.typing import Names

_VERDICTS = ("supporting", "gained", "lacking")


def evidence_table(evidence: GeneEvidence, genes: Names, types: Sequence[str]) -> pd.DataFrame:
    """Return a row for each type and gene of ``Classifier.evidence``: its known cells first, then its novel ones."""
    cells, positions, effects = (np.stack(pair, axis=1) for pair in zip(evidence.known, evidence.novel, strict=True))
    label, is_novel, _ = used = np.nonzero(positions != NO_GENE)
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
