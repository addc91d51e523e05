"""Opening a column of known labels, to judge calls against."""

from collections.abc import Mapping, Sequence

import numpy as np
from anndata import AnnData

from sclabel._evaluation.evaluator import Evaluator
from sclabel._labels.columns import Groups
from sclabel._labels.groups import Rename, renamed
from sclabel._labels.hierarchy import Hierarchy, HierarchyLike, read_hierarchy
from sclabel._results.labels import read_types
from sclabel._util import limits
from sclabel._util.messages import quoted, warn


def open_truth(
    adata: AnnData, truth: str, called: Mapping[str, Sequence[str]], hierarchy: HierarchyLike | None, rename: Rename
) -> Evaluator:
    """Return the evaluator for ``obs[truth]``. `called` has each result's type names, before `rename`."""
    known = renamed(read_types(adata, truth, "truth"), rename)
    if not known.names:
        raise ValueError(f"truth={truth!r} is missing or 'Unknown' for every cell, so there is nothing to judge.")
    called = {what: renamed(Groups(np.arange(0), list(names)), rename).names for what, names in called.items()}
    check_few_types(f"truth={truth!r}", known.names)
    every_name = set(known.names).union(*called.values())
    evaluator = Evaluator(known, Hierarchy() if hierarchy is None else read_hierarchy(hierarchy, every_name))
    for what, names in called.items():
        if names and not evaluator.credit(names).any():
            warn(
                f"{what} and truth={truth!r} have no type in common, so every call counts as wrong. One has "
                f"{quoted(names, 4)}; the other has {quoted(known.names, 4)}. rename= or hierarchy= relates the names."
            )
    return evaluator


def check_few_types(what: str, names: Sequence[str]) -> None:
    """Refuse a column with more values than a list of types or clusters can have."""
    if len(names) > limits.MAX_TYPES:
        raise ValueError(
            f"{what} has {len(names):,} different values ({quoted(names, 3)}), and the limit is {limits.MAX_TYPES:,}. "
            "Name a column of types or clusters."
        )
