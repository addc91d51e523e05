"""The antibody features, as of CITE-seq, that markers name."""

import re

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from sclabel._inputs.expression import Expression
from sclabel._markers.aliases import plain, spellings
from sclabel._util.messages import notify, quoted
from sclabel._util.typing import Ints, Names

_DECORATION = re.compile(
    r"^(?:(?:anti|adt|ab|prot|protein|hu|ms|human|mouse)[\W_]+)+|(?:[\W_]+(?:total.?seq.*|adt|ab|prot|protein))+$",
    re.IGNORECASE,
)
"""What kits and pipelines add to the name of an antibody's target, as in ``CD4_TotalSeqB`` or ``adt_CD4``."""


def named_antibodies(expression: Expression, markers: Names) -> tuple[Ints, Ints]:
    """Return the positions of the markers that name an antibody, and of those antibodies among the features."""
    features = np.flatnonzero(expression.is_antibody)
    if not len(features):
        return features, features
    names = expression.var.index.astype(str)
    targets = {plain(_DECORATION.sub("", _without_counter(names[at], names))): at for at in features[::-1]}
    pairs = {
        at: targets[key] for at, marker in enumerate(markers) for key in map(plain, spellings(marker)) if key in targets
    }
    named, features = np.array(list(pairs), dtype=np.intp), np.array(list(pairs.values()), dtype=np.intp)
    if not len(named):
        return named, features
    cells = expression.cells(np.arange(len(names)), antibodies=np.unique(features))
    if cells.select(np.arange(expression.used.sum(), cells.n_genes)).sum(_count_negative):
        notify(f"The antibodies {quoted(names[features])} have negative values, so they are not used. Pass counts.")
        return named[:0], features[:0]
    notify(f"Used the antibodies that the markers name: {quoted(pd.unique(names[features]))}.")
    return named, features


def _without_counter(name: str, names: pd.Index) -> str:
    """Undo ``var_names_make_unique``, which turns the antibody beside the gene CD4 into ``CD4-1``."""
    stem = re.sub(r"[-.]1$", "", name)
    return stem if stem in names else name


def _count_negative(block: csr_array) -> Ints:
    return np.array([np.count_nonzero(block.data < 0)])
