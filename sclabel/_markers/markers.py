"""Marker genes of cell types, in the one form that the rest of the package reads."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from sclabel._core.limits import MAX_SETS
from sclabel._core.messages import some, suggest, warn

PROFILE_MEMBERS_PERCENT = 5
"""The share of a continuous profile's genes that form its set, as in Diaz-Mejia et al. 2019."""


class Markers(Mapping[str, list[str]]):
    """A read-only mapping from cell type to marker genes that also holds negative markers and weights.

    Genes keep their order, and a repeated gene counts once. Arguments are copied.

    Parameters
    ----------
    positive
        For each type, the genes that it expresses. Names are taken literally.
    negative
        For each type, the genes that speak against it.
    weights
        For each type, the weights of some or all of those genes; the others weigh 1.
        A gene of weight 0 is left out, and one below 0 is a negative marker.

    Examples
    --------
    >>> import sclabel as sl
    >>> markers = sl.Markers({"CD4 T": ["CD3E", "CD4"], "B": ["MS4A1"]}, negative={"CD4 T": ["CD8A"]})
    >>> markers["CD4 T"], markers.negative["CD4 T"]
    (['CD3E', 'CD4'], ['CD8A'])
    """

    def __init__(
        self,
        positive: Mapping[Any, Iterable[str]],
        negative: Mapping[Any, Iterable[str]] | None = None,
        weights: Mapping[Any, Mapping[str, float]] | None = None,
    ) -> None:
        expressed, absent, given = _by_name(positive), _by_name(negative or {}), _by_name(weights or {})
        names = expressed | absent
        if len(names) > MAX_SETS:
            raise ValueError(f"There are {len(names):,} marker sets, and the limit is {MAX_SETS:,}. Pass fewer types.")
        if unknown := [name for name in given if name not in names]:
            raise KeyError(f"`weights` names {some(unknown)}, without markers. {suggest(unknown[0], names)}")
        self._weights = {
            name: _signed(name, expressed.get(name, ()), absent.get(name, ()), given.get(name, {})) for name in names
        }
        self._signature: pd.DataFrame | None = None

    @classmethod
    def from_signature(cls, signature: pd.DataFrame) -> Self:
        """Make markers from a genes x types table of expression profiles, such as CIBERSORT's LM22.

        Methods that need sets get each type's top 5% of genes, rounded up. The earlier gene wins a tie, and a gene at
        the profile's lowest value is never a member. The rows of a repeated gene are averaged.
        """
        profiles = _profiles(signature)
        n_members = math.ceil(len(profiles) * PROFILE_MEMBERS_PERCENT / 100)
        members = {}
        for name, profile in profiles.items():
            top = profile.sort_values(ascending=False, kind="stable").iloc[:n_members]
            members[name] = top.index[top > profile.min()]
        markers = cls(members)
        markers._signature = profiles
        return markers

    @property
    def negative(self) -> Mapping[str, list[str]]:
        """Every type's negative markers."""
        return {name: [gene for gene, weight in genes.items() if weight < 0] for name, genes in self._weights.items()}

    @property
    def weights(self) -> Mapping[str, Mapping[str, float]]:
        """Every type's genes with their weights: 1 unless given, and below 0 for a negative marker."""
        return {name: dict(genes) for name, genes in self._weights.items()}

    @property
    def signature(self) -> pd.DataFrame | None:
        """The genes x types profiles, where the markers are continuous."""
        return None if self._signature is None else self._signature.copy()

    def to_frame(self) -> pd.DataFrame:
        """Return one row per type and gene, in the columns ``type``, ``gene`` and ``weight`` (below 0: negative)."""
        rows = [(name, gene, weight) for name, genes in self._weights.items() for gene, weight in genes.items()]
        return pd.DataFrame(rows, columns=["type", "gene", "weight"]).astype({"weight": float})

    def __getitem__(self, name: str) -> list[str]:
        if name not in self._weights:
            raise KeyError(f"There are no markers for {name!r}. {suggest(name, self._weights)}")
        return [gene for gene, weight in self._weights[name].items() if weight > 0]

    def __contains__(self, name: object) -> bool:
        return name in self._weights

    def __iter__(self) -> Iterator[str]:
        return iter(self._weights)

    def __len__(self) -> int:
        return len(self._weights)


def _by_name(by_type: Mapping[Any, Any]) -> dict[str, Any]:
    if not isinstance(by_type, Mapping):
        raise TypeError(f"Expected a mapping from cell type to genes, not a {type(by_type).__name__}.")
    return dict(zip(_type_names(by_type), by_type.values(), strict=True))


def _type_names(types: Iterable[object]) -> list[str]:
    names = pd.Index([str(name) for name in types], dtype=object)
    if names.has_duplicates:
        raise ValueError(f"The markers name {some(names[names.duplicated()].unique())} twice. Name each type once.")
    return names.tolist()


def _gene_names(genes: Iterable[object]) -> list[str]:
    if isinstance(genes, str):
        return [genes]
    # A set's order changes from one process to the next, and results must not.
    return sorted(map(str, genes)) if isinstance(genes, set | frozenset) else list(map(str, genes))


def _signed(
    name: str, positive: Iterable[str], negative: Iterable[str], given: Mapping[str, float]
) -> dict[str, float]:
    """Return one type's genes with their signed weights, positive markers first."""
    expressed, absent = dict.fromkeys(_gene_names(positive), 1.0), dict.fromkeys(_gene_names(negative), -1.0)
    signed = expressed | absent
    for gene, weight in given.items():
        if str(gene) not in signed:
            raise KeyError(f"`weights` has {gene!r} for {name!r}, but it is no marker of that type.")
        if not math.isfinite(weight):
            raise ValueError(f"The weight of {gene!r} for {name!r} is {weight}. Give a finite number.")
        signed[str(gene)] = -abs(float(weight)) if str(gene) in absent else float(weight)
    if both := [gene for gene in absent if gene in expressed]:
        warn(f"Left out {some(both)} for {name!r}: listed as both a positive and a negative marker.")
        signed |= dict.fromkeys(both, 0.0)
    return {gene: weight for gene, weight in signed.items() if weight > 0} | {
        gene: weight for gene, weight in signed.items() if weight < 0
    }


def _profiles(signature: pd.DataFrame) -> pd.DataFrame:
    """Return a checked copy in float64, with each gene once."""
    if text := [name for name, dtype in signature.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)]:
        raise TypeError(f"A signature holds numbers, with the genes as its index, but {some(text)} hold text.")
    values = signature.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    if (bad := ~np.isfinite(values)).any():
        genes = some(signature.index[bad.any(axis=1)])
        raise ValueError(f"The signature has {bad.sum():,} missing or infinite values, for {genes}. Fill or drop them.")
    profiles = pd.DataFrame(values, index=_gene_names(signature.index), columns=_type_names(signature.columns))
    return profiles.groupby(level=0, sort=False).mean() if profiles.index.has_duplicates else profiles
