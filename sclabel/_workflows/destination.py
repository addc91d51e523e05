"""Where the result of a transfer goes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd
from anndata import AnnData

from sclabel._classifiers.default import Default
from sclabel._classifiers.spec import Classifier
from sclabel._inputs.levels import Levels
from sclabel._inputs.pairing import Query
from sclabel._labels.columns import Groups, obs_groups
from sclabel._results.calls import Calls
from sclabel._results.chances import USUAL_CONFIDENCE
from sclabel._results.cluster_vote import vote_by_cluster
from sclabel._results.levels import at_levels
from sclabel._results.record import ReferenceFit, RunRecord
from sclabel._results.write import Result
from sclabel._util.limits import require_memory
from sclabel._util.typing import Ints, Names
from sclabel._workflows.selection import MaskObs, Selection


@dataclass(frozen=True)
class Destination:
    """Where a transfer's result goes. Made first, so that a bad key or column is refused before any work."""

    selection: Selection
    groupby: str | None
    groups: Groups | None
    batch_key: str | Literal[False] | None
    batches: Ints | None

    @staticmethod
    def of(
        adata: AnnData, key: str, groupby: str | None, batch_key: str | Literal[False] | None, mask_obs: MaskObs = None
    ) -> "Destination":
        """Check the key, and read the columns. Cells without a batch form one of their own."""
        selection = Selection.of(adata, key, mask_obs)
        batches = None if batch_key is None or batch_key is False else obs_groups(adata, batch_key, "batch_key").codes
        return Destination(selection, groupby, selection.groups(groupby), batch_key, batches)

    def reserve(self, n_types: int) -> None:
        """Refuse a table of scores that memory cannot hold."""
        n_cells = self.selection.adata.n_obs
        what = f"Scoring {n_cells:,} cells for {n_types:,} types"
        require_memory(8.0 * n_cells * n_types, what, "Label the cells in parts, or use fewer types.")

    def write(
        self,
        calls: Calls,
        query: Query,
        types: Sequence[str],
        method: Classifier,
        params: dict[str, Any],
        *,
        evidence: pd.DataFrame | None = None,
        genes_used: Names | None = None,
        samples: str | None = None,
        reference_fit: ReferenceFit | None = None,
        levels: Levels | None = None,
        extra: dict[str, Any] | None = None,
    ) -> None:
        """Flag shallow cells, vote by cluster if asked, and store the result, with one for each of the `levels`."""
        too_few, needed = query.too_few_genes(), method.min_confidence if isinstance(method, Default) else None
        if self.groups is not None:
            calls = vote_by_cluster(calls, self.groups, ~too_few, needed)
        params = method.as_dict() | params | {"batch_key": self.batch_key}
        record = RunRecord(
            query.record, method.name, params, method.adapts, self.groupby, evidence, genes_used, samples, reference_fit
        )
        result = Result(calls, types, record.as_entry() | (extra or {}), self.groups, too_few)
        needed = USUAL_CONFIDENCE if needed is None else needed
        self.selection.write(result, at_levels(result, self.selection.key, levels, needed) if levels else None)
