"""Opening a column of known labels, to judge calls against."""

from collections.abc import Mapping, Sequence

import numpy as np
from anndata import AnnData

from sclabel._evaluation.judge import Judge
from sclabel._labels.columns import Groups
from sclabel._labels.groups import Rename, renamed
from sclabel._labels.hierarchy import Hierarchy, HierarchyLike, read_hierarchy
from sclabel._results.labels import read_types
from sclabel._util import limits
from sclabel._util.messages import some, warn


def open_truth(
    adata: AnnData, truth: str, called: Mapping[str, Sequence[str]], hierarchy: HierarchyLike | None, rename: Rename
) -> Judge:
    """Return the judge for ``obs[truth]``. `called` has the type names, before `rename`, of each thing to be judged."""
    known = renamed(read_types(adata, truth, "truth"), rename)
    if not known.names:
        raise ValueError(f"truth={truth!r} is missing or 'Unknown' for every cell, so there is nothing to judge.")
    called = {what: renamed(Groups(np.arange(0), list(names)), rename).names for what, names in called.items()}
    check_few_types(f"truth={truth!r}", known.names)
    every_name = set(known.names).union(*called.values())
    judge = Judge(known, Hierarchy() if hierarchy is None else read_hierarchy(hierarchy, every_name))
    for what, names in called.items():
        if names and not judge.credit(names).any():
            warn(
                f"{what} and truth={truth!r} have no type in common, so every call counts as wrong. One has "
                f"{some(names, 4)}; the other has {some(known.names, 4)}. rename= or hierarchy= relates the names."
            )
    return judge


def check_few_types(what: str, names: Sequence[str]) -> None:
    """Refuse a column with more values than a list of types or clusters can have."""
    if len(names) > limits.MAX_TYPES:
        raise ValueError(
            f"{what} has {len(names):,} different values ({some(names, 3)}), and the limit is {limits.MAX_TYPES:,}. "
            "Name a column of types or clusters."
        )
