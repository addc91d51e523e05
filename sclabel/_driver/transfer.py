"""From AnnData through a transfer method to the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData

from sclabel._classifiers.spec import Classifier, State
from sclabel._core.calls import Calls, Ints
from sclabel._core.cells import Cells
from sclabel._core.columns import Groups, obs_groups
from sclabel._core.keys import check_key
from sclabel._core.limits import require_memory
from sclabel._core.messages import notify, warn
from sclabel._core.results import Result, write_result
from sclabel._driver.pairing import Query
from sclabel._driver.pooling import pool
from sclabel._model.model import Model

_FEWEST_MODEL_GENES = 10


@dataclass(frozen=True)
class Destination:
    """Where a transfer's result goes. Made first, so that a bad key or column is refused before any work."""

    adata: AnnData
    key: str
    groupby: str | None
    groups: Groups | None
    batch_key: str | None
    batches: Ints | None

    @staticmethod
    def of(adata: AnnData, key: str, groupby: str | None, batch_key: str | None) -> "Destination":
        """Check the key, and read the columns. Cells without a batch form one of their own."""
        check_key(adata, key)
        groups = None if groupby is None else obs_groups(adata, groupby, "groupby")
        batches = None if batch_key is None else obs_groups(adata, batch_key, "batch_key").codes
        return Destination(adata, key, groupby, groups, batch_key, batches)

    def reserve(self, n_types: int) -> None:
        """Refuse a table of scores that memory cannot hold."""
        what = f"Scoring {self.adata.n_obs:,} cells for {n_types:,} types"
        require_memory(8.0 * self.adata.n_obs * n_types, what, "Label the cells in parts, or use fewer types.")

    def write(
        self, calls: Calls, query: Query, types: Sequence[str], method: Classifier, params: dict[str, Any]
    ) -> None:
        """Flag shallow cells, pool by cluster if asked, and store the result."""
        calls, too_few = query.screen(calls)
        params = method.as_dict() | params | {"batch_key": self.batch_key}
        info = query.info | {"method": method.name, "params": params, "adapts": method.adapts}
        if self.groups is not None:
            calls = pool(calls, self.groups, ~too_few)
            info["groupby"] = self.groupby
        write_result(self.adata, self.key, Result(calls, types, info, self.groups, too_few))


def serve(model: Model, query: Query) -> tuple[State, Cells]:
    """Return a model's state for the genes that a query has, and the query on that state's genes."""
    state = model.state
    measured = np.isin(state["genes"], query.positions)
    if measured.sum() < min(_FEWEST_MODEL_GENES, len(measured)):
        raise ValueError(
            f"The data has only {measured.sum()} of the {len(measured):,} genes that this model reads. Pass the "
            "reference itself, or fit a model with genes=adata.var_names."
        )
    if not measured.all():
        state = model.method.restrict(state, measured, query.cells.n_threads)
        seen = f"The data has {measured.sum():,} of the {len(measured):,} genes that the model reads"
        if measured.mean() < 0.5 and not model.method.refits:
            warn(f"{seen}. Expect worse labels than from a model fitted with genes=adata.var_names.")
        else:
            notify(f"{seen}; it goes by those.")
    return state, query.cells.select(np.searchsorted(query.positions, state["genes"]))
