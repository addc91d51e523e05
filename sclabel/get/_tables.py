"""Reading the tables of an evaluation, an experiment or a review."""

import pandas as pd
from anndata import AnnData

from sclabel._curation.review import doubtful_first, summarise
from sclabel._labels.columns import obs_groups
from sclabel._results.keys import UNKNOWN
from sclabel._results.labels import read_labels
from sclabel._results.read import StaleResultError, read_entry
from sclabel._results.summaries import read_summary
from sclabel._util.messages import notify, quoted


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
    tables, is_subset = read_summary(adata, key)
    if is_subset:
        notify(f"{key!r} was judged on more cells than adata has now. sl.tl.evaluate judges these alone.")
    return _table(tables, key, which)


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
    tables, is_subset = read_summary(adata, key)
    return _table(_counted_again(adata, key, tables["clusters"]) if is_subset else tables, key, which)


def _counted_again(adata: AnnData, key: str, stored: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return a review's tables for the cells that remain. What the markers said of each cluster's label stays."""
    params = adata.uns[key]["params"]
    clusters, labels = obs_groups(adata, params["groupby"], "groupby"), read_labels(adata, params["key"], "key")
    table, composition = summarise(clusters, labels)
    stored = stored.loc[table.index]
    named = [part["label"].where(part["label"] != UNKNOWN, part["best"]) for part in (table, stored)]
    if "supporting" in stored and list(named[0]) != list(named[1]):
        raise StaleResultError(
            f"Cells were dropped since {key!r} was made, and a cluster of {params['groupby']!r} now has another label "
            "than the one whose markers were checked. Run sl.tl.review again."
        )
    table = table.join(stored.drop(columns=[*table.columns, "flags", "doubt"], errors="ignore"))
    contradicted = stored["flags"].str.contains("markers").to_numpy(dtype=bool)
    return {"clusters": doubtful_first(table, contradicted), "composition": composition}


def _table(tables: dict[str, pd.DataFrame], key: str, which: str) -> pd.DataFrame:
    if which not in tables:
        raise KeyError(f"{key!r} has no table called {which!r}. It has {quoted(sorted(tables))}.")
    return tables[which].copy() if tables[which].index.name else tables[which].reset_index(drop=True)
