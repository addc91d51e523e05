"""The cells that a call labels, and storing their result beside that of the others."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from sclabel._labels.columns import MISSING, Groups, obs_column, obs_groups
from sclabel._labels.groups import recoded
from sclabel._results.calls import KNOWN, NO_TYPE
from sclabel._results.keys import RECORD_SUFFIX, SUFFIXES, check_key, has_labels, level_keys
from sclabel._results.levels import FINEST
from sclabel._results.merge import merge, read_back
from sclabel._results.write import Result, write_result
from sclabel._util.typing import Bools, Ints

MaskObs: TypeAlias = str | ArrayLike | None


@dataclass(frozen=True)
class Selection:
    """Made before any work, so that a bad key or mask, or an earlier result that cannot be kept, is refused."""

    adata: AnnData
    key: str = ""
    mask: Bools | None = None
    """None for all cells."""
    earlier: Mapping[str, Result] = field(default_factory=dict)
    """What the other cells keep: the results under the key and under the keys of its levels."""

    @staticmethod
    def of(adata: AnnData, key: str, mask_obs: MaskObs = None) -> "Selection":
        """Check the key and the mask."""
        check_key(adata, key)
        mask = None if mask_obs is None else _read_mask(adata, mask_obs)
        if mask is None or mask.all():
            return Selection(adata, key)
        kept = [key, *level_keys(adata, key)] if has_labels(adata, key) else []
        earlier = {name: read_back(adata, name) for name in kept}
        return Selection(adata, key, mask, earlier)

    @property
    def rows(self) -> Ints | None:
        """The rows to read, or None for all."""
        return None if self.mask is None else np.flatnonzero(self.mask)

    def groups(self, groupby: str | None) -> Groups | None:
        """Return the clusters of the selected cells. The other cells are in none."""
        groups = None if groupby is None else obs_groups(self.adata, groupby, "groupby")
        if groups is None or self.mask is None:
            return groups
        codes = np.where(self.mask, groups.codes, MISSING)
        names = [groups.names[code] for code in np.unique(codes[codes != MISSING])]
        if not names:
            raise ValueError(f"groupby={groupby!r} is missing for every cell of mask_obs.")
        return Groups(recoded(Groups(codes, groups.names), names), names)

    def check_levels(self, names: Iterable[str]) -> None:
        """Refuse levels whose results would overwrite something, or each other."""
        taken = {self.key + suffix for suffix in (*SUFFIXES, RECORD_SUFFIX, f"_{KNOWN}")}
        for name in names:
            key = f"{self.key}_{name}"
            if "/" in name or taken & (own := {key + suffix for suffix in SUFFIXES}):
                raise ValueError(f"The level {name!r} cannot be stored as obs[{key!r}]. Rename the reference's column.")
            check_key(self.adata, key)
            taken |= own

    def write(self, result: Result, levels: Mapping[str, Result] | None = None) -> None:
        """Store a result, and those of its `levels` under keys of their own."""
        results = {self.key: result} | {f"{self.key}_{name}": level for name, level in (levels or {}).items()}
        if self.mask is not None:
            results = self._beside_earlier(results, self.mask)
        if others := list(results)[1:]:
            results[self.key] = replace(results[self.key], info={**results[self.key].info, "levels": others})
        for key, each in results.items():
            write_result(self.adata, key, each)

    def _beside_earlier(self, results: dict[str, Result], mask: Bools) -> dict[str, Result]:
        """Merge level by level. Cells get no name at a level that their own run lacked, lest it contradict theirs."""
        results = {key: _on_mask(result, mask) for key, result in results.items()}
        earlier, finest, main = dict(self.earlier), f"{self.key}_{FINEST}", results[self.key]
        if earlier and (finest in results or finest in earlier):
            earlier.setdefault(finest, replace(earlier[self.key], terms=None, states=None))
            results.setdefault(finest, replace(main, info=_level_info(earlier[finest], main), terms=None, states=None))
        nameless = replace(main.calls, best=np.full_like(main.calls.best, NO_TYPE), details={})
        for key in earlier.keys() - results.keys():
            calls = replace(nameless, scores=np.full((len(nameless.best), len(earlier[key].types)), np.nan, np.float32))
            results[key] = Result(
                calls, earlier[key].types, _level_info(earlier[key], main), main.groups, main.too_few_genes
            )
        ordered = dict.fromkeys([*earlier, *results])
        return {key: merge(results[key], earlier[key], mask) if key in earlier else results[key] for key in ordered}


def _level_info(level: Result, run: Result) -> dict[str, Any]:
    return {"method": level.info["method"], "params": level.info["params"], "groupby": run.info.get("groupby")}


def _on_mask(result: Result, mask: Bools) -> Result:
    """Cells that were not read do not have too few genes."""
    too_few = None if result.too_few_genes is None else result.too_few_genes & mask
    return replace(result, too_few_genes=too_few, info={**result.info, "n_selected": int(mask.sum())})


def _read_mask(adata: AnnData, mask_obs: Any) -> Bools:
    values = obs_column(adata, mask_obs, "mask_obs") if isinstance(mask_obs, str) else mask_obs
    is_named = isinstance(values, pd.Series) and not isinstance(values.index, pd.RangeIndex)
    if is_named and not values.index.equals(adata.obs_names):
        if values.index.has_duplicates or not adata.obs_names.isin(values.index).all():
            raise ValueError("mask_obs is a Series that does not name each cell of adata once. Pass an array.")
        values = values.reindex(adata.obs_names)
    if np.shape(values) != (adata.n_obs,):
        raise ValueError(f"mask_obs must have one entry for each of the {adata.n_obs:,} cells, not {np.shape(values)}.")
    flags = pd.Series(values)
    if pd.api.types.infer_dtype(flags.dropna().to_numpy()) != "boolean":
        raise TypeError(
            f"mask_obs must be True or False for each cell, as in adata.obs['transfer'] == 'T cell'; it has the type "
            f"{flags.dtype}."
        )
    mask = flags.to_numpy(bool, na_value=False)
    if not mask.any():
        raise ValueError("mask_obs selects no cell.")
    return mask
