"""How many cells of each type each sample has, and whether the unnamed cells could bias a comparison."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._evaluation.truth import check_few_types
from sclabel._labels.columns import MISSING, Groups, check_anndata, obs_groups
from sclabel._labels.groups import cross_counts
from sclabel._results.keys import UNKNOWN
from sclabel._results.labels import read_types
from sclabel._util.messages import warn

_NOTABLE_GAP = 0.05
"""Unnamed cells can shift a type's share by as much as their own share differs. This much is a finding in a paper."""
_STANDARD_ERRORS = 2.5
"""By which the gap must exceed the error of counting cells."""


def count_types(adata: AnnData, key: str, sample_key: str, condition_key: str | None = None) -> pd.DataFrame:
    """Return samples x types counts, Unknown last. With conditions, the index has them as its second level."""
    check_anndata(adata)
    labels = read_types(adata, key, "key")
    check_few_types(f"key={key!r}", labels.names)
    if condition_key == sample_key:
        raise ValueError(
            f"sample_key and condition_key are both {sample_key!r}. Name the column of replicates, such as donors, as "
            "sample_key, or leave condition_key out."
        )
    columns = {sample_key: obs_groups(adata, sample_key, "sample_key")}
    if condition_key is not None:
        columns[condition_key] = obs_groups(adata, condition_key, "condition_key")
    for name, column in columns.items():
        check_few_types(f"adata.obs[{name!r}]", column.names)
    codes = np.array([column.codes for column in columns.values()])
    placed = (codes != MISSING).all(axis=0)
    lacking = " or ".join(map(repr, columns))
    if not placed.any():
        raise ValueError(f"Every cell lacks a value of {lacking}.")
    if not placed.all():
        warn(f"{(~placed).sum():,} of {len(placed):,} cells have no value of {lacking}, and are not counted.")

    shape = [len(column.names) for column in columns.values()]
    found, rows = np.unique(np.ravel_multi_index(tuple(codes[:, placed]), shape), return_inverse=True)
    counts = cross_counts(Groups(rows, list(found)), Groups(labels.codes[placed], labels.names))
    levels = [column.names for column in columns.values()]
    index = pd.MultiIndex(levels, np.unravel_index(found, shape), names=list(columns))
    return pd.DataFrame(
        counts, index.get_level_values(0) if condition_key is None else index, pd.Index([*labels.names, UNKNOWN])
    )


def unknown_bias(counts: pd.DataFrame) -> str | None:
    """Say so if the conditions of a table from `count_types` differ notably in their share of Unknown."""
    if counts.index.nlevels == 1:
        return None
    sizes = counts.sum(axis=1)
    by_sample = pd.DataFrame({"share": counts[UNKNOWN] / sizes, "variance": 1 / sizes}).groupby(level=1)
    shares = by_sample["share"].mean().to_numpy()
    variances = (by_sample["variance"].mean() / by_sample.size()).to_numpy()
    gaps, middle = shares[:, None] - shares, (shares[:, None] + shares) / 2
    gaps[gaps < _STANDARD_ERRORS * np.sqrt(middle * (1 - middle) * (variances[:, None] + variances))] = 0
    if gaps.max() < _NOTABLE_GAP:
        return None
    high, low = np.unravel_index(gaps.argmax(), gaps.shape)
    names = by_sample.size().index
    return (
        f"On average {shares[high]:.0%} of a sample's cells are Unknown in {names[high]!r}, and {shares[low]:.0%} in "
        f"{names[low]!r}. A type may seem rarer in {names[high]!r} only because its cells got no name. Look at those "
        "cells before testing, and keep Unknown in the table."
    )
