"""The genes behind a transfer method's calls, as a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sclabel._classifiers.spec import NO_GENE, GeneEvidence, LeadingGenes
from sclabel._labels.columns import Groups
from sclabel._util.typing import Names

_VERDICTS = ("supporting", "gained", "lacking")
NOVEL_POPULATION = "Novel {}"
"""The name of a population of novel cells, by its rank in size."""


def evidence_table(evidence: GeneEvidence, genes: Names, types: Sequence[str], clusters: Groups | None) -> pd.DataFrame:
    """Return a row for each group and gene of ``Classifier.evidence``: known cells by type, then novel ones."""
    known, novel = evidence
    names = [NOVEL_POPULATION.format(at + 1) if clusters is None else clusters.names[at] for at in novel.groups]
    parts = [_rows(known, [""] * len(known.groups), is_novel=False), _rows(novel, names, is_novel=True)]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    categories = {"type": types, "cells": ("known", "novel"), "verdict": _VERDICTS}
    table = {name: pd.Categorical.from_codes(columns[name], list(values)) for name, values in categories.items()}
    table |= {"cluster": pd.Categorical(columns["cluster"]), "gene": pd.Categorical(genes[columns["gene"]])}
    return pd.DataFrame(columns | table)


def _rows(leading: LeadingGenes, clusters: list[str], *, is_novel: bool) -> dict[str, NDArray[Any]]:
    group, _ = used = np.nonzero(leading.genes != NO_GENE)
    return {
        "type": leading.types[group],
        "cells": np.full(len(group), int(is_novel)),
        "cluster": np.array(clusters, dtype=object)[group],
        "n_cells": leading.n_cells[group],
        "gene": leading.genes[used],
        "verdict": is_novel * (1 + (leading.effects[used] < 0)),
        "effect": leading.effects[used],
    }
