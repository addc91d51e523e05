"""Results with chosen numbers, for the tools that start from a result."""

import anndata as ad
import numpy as np
import pandas as pd

from sclabel._labels.columns import obs_groups
from sclabel._results.calls import Calls
from sclabel._results.write import Result, write_result


def cells(**columns):
    obs = pd.DataFrame({name: pd.Categorical(values) for name, values in columns.items()})
    return ad.AnnData(obs=obs.rename(index=str))


def add_result(
    adata, key, types, scores, *, confidence=None, ambiguous=(), novel=(), novelty=None, groupby=None, doublets=None
):
    scores = np.array(scores, dtype=float)
    rows = np.arange(len(scores))
    calls = Calls(
        scores=scores,
        best=scores.argmax(axis=1),
        confidence=scores.max(axis=1) if confidence is None else np.array(confidence),
        novelty=np.zeros(len(rows)) if novelty is None else np.array(novelty),
        ambiguous=np.isin(rows, ambiguous),
        novel=np.isin(rows, novel),
        doublet=doublets and np.array([doublets.get(row, (-1, -1)) for row in rows]),
    )
    info = {"method": "given", "params": {}} | ({"groupby": groupby} if groupby else {})
    write_result(adata, key, Result(calls, types, info, groupby and obs_groups(adata, groupby, "groupby")))
