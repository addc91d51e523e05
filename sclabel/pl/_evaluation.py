"""Finding the evaluation that a plot draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
from anndata import AnnData

from sclabel import get
from sclabel._evaluation.evaluate import evaluation_tables
from sclabel._labels.columns import check_anndata
from sclabel._labels.groups import as_keys
from sclabel._results.keys import is_ours
from sclabel._results.read import read_entry
from sclabel._util.messages import quoted

Keys = str | Sequence[str]


@dataclass(frozen=True)
class Evaluation:
    """Some results, judged."""

    results: list[str]
    truth: str
    read: Callable[[str], pd.DataFrame]
    """Returns one of the tables, by the names of ``get.metrics``."""

    def rows(self, which: str) -> dict[str, pd.DataFrame]:
        """Return each result's rows of a table. Results without any are left out; none at all is an error."""
        table = self.read(which)
        found = {key: rows for key in self.results if len(rows := table[table["result"] == key])}
        if not found:
            lacking = "scores for the true types" if which in ("roc", "pr") else "confidence"
            raise ValueError(f"There is nothing to draw: {quoted(self.results)} has labels, but no {lacking}.")
        return found


def find_evaluation(adata: AnnData, key: Keys, truth: str | None) -> Evaluation:
    """Return the stored evaluation `key`, or else the results `key`: judged against `truth`, or as they were stored."""
    check_anndata(adata)
    keys = as_keys(key)
    stored = [name for name, entry in adata.uns.items() if is_ours(entry) and entry.get("method") == "evaluate"]
    if len(keys) == 1 and keys[0] in stored:
        evaluation = _stored(adata, keys[0], None)
        if truth not in (None, evaluation.truth):
            raise ValueError(f"{keys[0]!r} was judged against {evaluation.truth!r}. Name the results to use {truth!r}.")
        return evaluation
    if truth is not None:
        return Evaluation(keys, truth, evaluation_tables(adata, keys, truth).__getitem__)
    for name in sorted(stored, key=lambda name: (name != "evaluate", name)):
        if set(keys) <= set(read_entry(adata, name)["params"]["keys"]):
            return _stored(adata, name, keys)
    raise KeyError(
        f"adata holds no evaluation named, or made of, {quoted(keys)}; its evaluations are {quoted(stored)}. Run "
        "sl.tl.evaluate(adata, keys, truth) first, or give this plot a result's key and the column of known labels."
    )


def _stored(adata: AnnData, name: str, keys: list[str] | None) -> Evaluation:
    results = keys or list(get.metrics(adata, name).index)
    return Evaluation(results, adata.uns[name]["params"]["truth"], lambda which: get.metrics(adata, name, which=which))
