"""Checking that a review or an evaluation still describes the columns that it was made from."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._labels.columns import MISSING, as_groups, obs_column
from sclabel._results.keys import UNKNOWN, is_ours
from sclabel._results.labels import read_types
from sclabel._results.read import StaleResultError, read_entry

_PAIR = ["group", "label"]


def sources(adata: AnnData, keys: Sequence[str], against: str) -> pd.DataFrame:
    """Return the number of cells of each label of each key in each group of ``obs[against]``, and the key's run."""
    groups = as_groups(obs_column(adata, against, "groupby"))
    kept, tables = groups.codes != MISSING, []
    for key in keys:
        labels = read_types(adata, key, "key")
        counts = pd.DataFrame({"group": groups.codes[kept], "label": labels.codes[kept]}).value_counts(sort=False)
        table = counts.reset_index(name="n_cells")
        table["group"] = np.array(groups.names, dtype=object)[table["group"]]
        table["label"] = np.array([*labels.names, UNKNOWN], dtype=object)[table["label"]]
        tables.append(table.assign(key=key, run=adata.uns[key].get("run", 0) if is_ours(adata.uns.get(key)) else 0))
    return pd.concat(tables, ignore_index=True)


def read_summary(adata: AnnData, key: str) -> tuple[dict[str, pd.DataFrame], bool]:
    """Return the tables under `key`, and whether cells were dropped since. Refuse them if the cells contradict them."""
    entry = read_entry(adata, key)
    tables = {name: table for name, table in entry.items() if isinstance(table, pd.DataFrame) and name != "sources"}
    stored, params = _stored_sources(entry), entry.get("params", {})
    against = params.get("groupby", params.get("truth"))
    if stored is None or against not in adata.obs.columns:
        return tables, False
    is_subset = False
    for name, then in stored[stored["key"].isin(adata.obs.columns)].groupby("key", observed=True):
        now = sources(adata, [str(name)], against)
        # Dropping cells can only lower the counts. Any edit raises one.
        gained = now.set_index(_PAIR)["n_cells"].sub(then.set_index(_PAIR)["n_cells"], fill_value=0)
        if (gained > 0).any() or len({*now["run"], *then["run"]} - {0}) > 1:
            raise StaleResultError(
                f"The tables under {key!r} no longer describe these cells: adata.obs[{name!r}] or "
                f"adata.obs[{against!r}] has changed since they were made. Run sl.tl.{entry['method']} again."
            )
        is_subset |= bool((gained < 0).any())
    return tables, is_subset


def _stored_sources(entry: Mapping[str, Any]) -> pd.DataFrame | None:
    if "sources" not in entry and "composition" in entry:  # A review of format 1.
        return entry["composition"].rename(columns={"cluster": "group"}).assign(key=entry["params"]["key"], run=0)
    return entry.get("sources")
