"""Reading the one result of every method."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._core.columns import obs_column
from sclabel._core.keys import SUFFIXES
from sclabel._core.messages import suggest
from sclabel._core.results import LABEL_FIELDS, read_entry


def scores(adata: AnnData, key: str, *, which: str | None = None) -> pd.DataFrame:
    """Return a result's scores: a column for each type, and a row for each cell or, with ``groupby``, cluster.

    Parameters
    ----------
    adata
        Holds the result.
    key
        Its ``key_added``.
    which
        Another of the method's own numbers, such as ``"nes"`` or ``"fdr"``. ``uns[key]["details"]`` lists them.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, _, markers = sl.datasets.pbmc()
    >>> sl.tl.gsva(query, markers, groupby="louvain")
    >>> sl.get.scores(query, "gsva").shape
    (11, 6)
    """
    entry = _labelling(adata, key)
    if which is not None and which not in list(entry["details"]):
        raise KeyError(f"The result {key!r} has no numbers called {which!r}. {suggest(which, entry['details'])}")
    name = key if which is None else f"{key}_{which}"
    if "groups" in entry:
        values, index = entry["scores"] if which is None else entry["group_details"][which], _group_index(entry)
    elif name in adata.obsm:
        values, index = adata.obsm[name], adata.obs_names
    else:
        raise KeyError(f"The scores of {key!r} are no longer in adata.obsm[{name!r}]. Run the method again.")
    table = np.array(values).reshape(len(index), -1)
    per_type = table.shape[1] == len(entry["types"])
    return pd.DataFrame(table, index=index, columns=list(entry["types"]) if per_type else [which], copy=False)


def labels(adata: AnnData, key: str) -> pd.DataFrame:
    """Return a result's calls: a row for each cluster if it used ``groupby``, else for each cell.

    The columns are ``label``, ``best``, ``runner_up``, ``confidence``, ``novelty`` and ``status``; see :doc:`/results`.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> list(sl.get.labels(query, "transfer"))
    ['label', 'best', 'runner_up', 'confidence', 'novelty', 'status']
    """
    entry = _labelling(adata, key)
    if "groups" in entry:
        table = entry["groups"][list(LABEL_FIELDS)].set_axis(_group_index(entry))
    else:
        columns = (obs_column(adata, key + suffix, "key").array for suffix in SUFFIXES)
        table = pd.DataFrame(dict(zip(LABEL_FIELDS, columns, strict=True)), index=adata.obs_names)
    table.insert(2, "runner_up", _runner_up(scores(adata, key), table["best"]))
    if "partner" in list(entry["details"]):
        partner = scores(adata, key, which="partner").to_numpy()[:, 0]
        codes = np.where(partner >= 0, partner, table["runner_up"].cat.codes)
        table["runner_up"] = pd.Categorical.from_codes(codes, dtype=table["runner_up"].dtype)
    return table


def evidence(adata: AnnData, key: str) -> pd.DataFrame:
    """Return the genes for and against the calls of a result, one row for each gene and call.

    Every marker method stores them, and so does the default transfer method. :doc:`/results` explains the columns.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, _, markers = sl.datasets.pbmc()
    >>> sl.tl.annotate(query, markers, groupby="louvain")
    >>> "MS4A1" in set(sl.get.evidence(query, "annotate")["gene"])
    True
    """
    entry = _labelling(adata, key)
    if "evidence" not in entry:
        raise KeyError(
            f"The result {key!r} ({entry['method']}) holds no evidence; marker methods and the default of "
            "sl.tl.transfer store it. sl.tl.review checks any labels against markers."
        )
    return entry["evidence"].reset_index(drop=True)


def _labelling(adata: AnnData, key: str) -> Mapping[str, Any]:
    entry = read_entry(adata, key)
    if "details" not in entry:
        raise KeyError(f"{key!r} holds tables rather than labels. sl.get.metrics or sl.get.review reads it.")
    return entry


def _group_index(entry: Mapping[str, Any]) -> pd.Index:
    return pd.Index(list(entry["groups"]["group"]), name=entry["groupby"])


def _runner_up(table: pd.DataFrame, best: pd.Series) -> pd.Categorical:
    values = np.nan_to_num(table.to_numpy(), nan=-np.inf, neginf=-np.inf)
    winners = np.append(table.columns.get_indexer(best.cat.categories), -1)[best.cat.codes]
    values[np.arange(len(values)), winners] = -np.inf
    second = np.where((winners >= 0) & (values.max(axis=1) > -np.inf), values.argmax(axis=1), -1)
    return pd.Categorical.from_codes(second, table.columns)
