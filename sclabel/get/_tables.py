"""Reading the tables of an evaluation, an experiment or a review."""

import pandas as pd
from anndata import AnnData

from sclabel._core.messages import some
from sclabel._core.results import read_entry


def metrics(adata: AnnData, key: str = "evaluate", *, which: str = "metrics") -> pd.DataFrame:
    """Return a table that :func:`~sclabel.tl.evaluate`, ``tl.robustness`` or ``tl.reference_sweep`` stored.

    For an evaluation there is a row for each result, indexed by its key; for an experiment, a row for each run.
    :doc:`/evaluating` defines the columns.

    Parameters
    ----------
    adata
        Holds the tables.
    key
        The ``key_added`` of the call that made them.
    which
        Another table: ``"per_type"`` for an evaluation or a sweep; ``"confusion"``, ``"calibration"``,
        ``"confidence"``, ``"roc"`` or ``"pr"`` for an evaluation.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> sl.tl.evaluate(query, "transfer", "cell_type")
    >>> len(sl.get.metrics(query)), len(sl.get.metrics(query, which="per_type"))
    (1, 6)
    """
    if "metrics" not in read_entry(adata, key):
        raise KeyError(f"{key!r} holds no metrics. Run sl.tl.evaluate(adata, keys, truth), then sl.get.metrics(adata).")
    return _table(adata, key, which)


def review(adata: AnnData, key: str = "review", *, which: str = "clusters") -> pd.DataFrame:
    """Return the table of :func:`~sclabel.tl.review`: a row for each cluster, doubtful ones first.

    Parameters
    ----------
    adata
        Holds the review.
    key
        Its ``key_added``.
    which
        ``"composition"`` gives the number of cells of each label in each cluster instead.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> sl.tl.review(query, "transfer", "louvain")
    >>> len(sl.get.review(query))
    11
    """
    if read_entry(adata, key).get("method") != "review":
        raise KeyError(f"{key!r} holds no review. Run sl.tl.review(adata, key, groupby), then sl.get.review(adata).")
    return _table(adata, key, which)


def _table(adata: AnnData, key: str, which: str) -> pd.DataFrame:
    tables = {name: table for name, table in read_entry(adata, key).items() if isinstance(table, pd.DataFrame)}
    if which not in tables:
        raise KeyError(f"{key!r} has no table called {which!r}. It has {some(sorted(tables))}.")
    return tables[which].copy() if tables[which].index.name else tables[which].reset_index(drop=True)
