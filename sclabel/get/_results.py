"""Reading the one result of every method."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._results.calls import NO_TYPE, Calls
from sclabel._results.keys import STATUSES
from sclabel._results.read import StaleResultError, read_result
from sclabel._results.write import categorical
from sclabel._util.typing import Ints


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
    return read_result(adata, key).scores(which)


def labels(adata: AnnData, key: str) -> pd.DataFrame:
    """Return a result's calls: a row for each cluster if it used ``groupby``, else for each cell.

    The columns are ``label``, ``best``, ``runner_up``, ``confidence``, ``novelty`` and ``status``; see :doc:`/results`.
    For a doublet, ``best`` and ``runner_up`` are its two types. ``label`` and ``status`` follow edits by hand.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> list(sl.get.labels(query, "transfer"))
    ['label', 'best', 'runner_up', 'confidence', 'novelty', 'status']
    """
    result = read_result(adata, key)
    calls, (label, status) = result.calls, result.labels()
    columns = {
        "label": categorical(label.codes, label.names),
        "best": categorical(calls.best, result.types),
        "runner_up": pd.Categorical.from_codes(_runner_up(calls), pd.Index(result.types)),
        "confidence": calls.confidence,
        "novelty": calls.novelty,
        "status": pd.Categorical.from_codes(status, STATUSES),
    }
    return pd.DataFrame(columns, index=result.index)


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
    result = read_result(adata, key)
    if not result.is_one_run:
        raise StaleResultError(
            f"The cells of {key!r} were labelled in several runs, as before concat, and the evidence describes only "
            "one. Run the method again."
        )
    if result.evidence is None:
        raise KeyError(
            f"The result {key!r} ({result.method}) holds no evidence; marker methods and the default of "
            "sl.tl.transfer store it. sl.tl.review checks any labels against markers."
        )
    return result.evidence


def _runner_up(calls: Calls) -> Ints:
    values = np.nan_to_num(calls.scores, nan=-np.inf, neginf=-np.inf)
    values[np.arange(len(values)), calls.best] = -np.inf
    second = np.where((calls.best != NO_TYPE) & (values.max(axis=1) > -np.inf), values.argmax(axis=1), NO_TYPE)
    return np.where(calls.is_doublet, calls.leading_types()[1], second)
