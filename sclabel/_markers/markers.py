"""Marker genes of cell types, in the one form that the rest of the package reads."""

import csv
import html
import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sclabel._markers.genes import with_suffix
from sclabel._util import limits
from sclabel._util.files import replacing
from sclabel._util.messages import quoted, suggest, warn

PROFILE_MEMBERS_PERCENT = 5
"""The share of a continuous profile's genes that form its set, as in Diaz-Mejia et al. 2019."""

_TYPES_SHOWN = 20
_GENES_SHOWN = 8


class Markers(Mapping[str, list[str]]):
    """A read-only mapping from cell type to marker genes that also holds negative markers and weights.

    Genes keep their order, and a repeated gene counts once. Arguments are copied.

    Parameters
    ----------
    positive
        For each type, the genes that it expresses. Names are taken literally.
    negative
        For each type, the genes that speak against it. A gene that is listed both ways is negative.
    weights
        For each type, the weights of some or all of those genes; the others weigh 1.
        A gene of weight 0 is left out, and one below 0 is a negative marker.
    parents
        For some or all types, the broader type that each is a kind of.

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
        *,
        parents: Mapping[str, str] | None = None,
    ) -> None:
        expressed, absent, given = _by_name(positive), _by_name(negative or {}), _by_name(weights or {})
        names = expressed | absent
        check_n_sets(len(names))
        if unknown := [name for name in given if name not in names]:
            raise KeyError(f"`weights` names {quoted(unknown)}, without markers. {suggest(unknown[0], names)}")
        self._weights = {
            name: _signed(name, expressed.get(name, ()), absent.get(name, ()), given.get(name, {})) for name in names
        }
        self._signature: pd.DataFrame | None = None
        self._parents = dict(parents or {})

    @classmethod
    def from_signature(cls, signature: pd.DataFrame, members: Mapping[Any, Iterable[str]] | None = None) -> Self:
        """Make markers from a genes x types table of expression profiles, such as CIBERSORT's LM22.

        Methods that need sets get `members` or, by default, each type's top 5% of genes, rounded up. The earlier gene
        wins a tie, and a gene at the profile's lowest value is never a member. Rows of a repeated gene are averaged.
        """
        profiles = _profiles(signature)
        markers = cls({name: _top_genes(profile) for name, profile in profiles.items()} if members is None else members)
        if list(markers) != list(profiles) or not set(profiles.index).issuperset(markers.to_frame()["gene"]):
            raise ValueError("`members` must name the signature's types, in its order, and only genes that it has.")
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
    def parents(self) -> Mapping[str, str]:
        """The broader type of each type that was given one: a hierarchy, as :func:`sclabel.tl.coarsen` takes it."""
        return dict(self._parents)

    @property
    def signature(self) -> pd.DataFrame | None:
        """The genes x types profiles, where the markers are continuous."""
        return None if self._signature is None else self._signature.copy()

    def to_frame(self) -> pd.DataFrame:
        """Return one row per type and gene, in the columns ``type``, ``gene`` and ``weight`` (below 0: negative)."""
        sets, genes, weights = self._entries()
        return pd.DataFrame({"type": np.array(list(self), dtype=object)[sets], "gene": genes, "weight": weights})

    def _entries(self) -> tuple[NDArray[np.intp], NDArray[np.object_], NDArray[np.float64]]:
        """Return the position of the type, the gene and the weight of every marker."""
        lists = self._weights.values()
        return (
            np.repeat(np.arange(len(self)), [len(genes) for genes in lists]),
            np.fromiter(chain.from_iterable(lists), dtype=object),
            np.fromiter(chain.from_iterable(genes.values() for genes in lists), dtype=float),
        )

    def write_gmt(self, path: str | PathLike[str]) -> None:
        """Write a GMT file, with negative markers spelled ``GENE-`` as UCell and `read_markers` read them.

        GMT has no place for weights or a continuous signature, so a warning says when these are lost.
        """
        rows = [[name, "na", *map(with_suffix, genes, genes.values())] for name, genes in self._weights.items()]
        if unfit := [cell for row in rows for cell in row if not cell.strip() or {"\t", "\n", "\r"} & set(cell)]:
            raise ValueError(f"GMT cannot hold a blank name, or one with a tab or line break. Rename {quoted(unfit)}.")
        if self._signature is not None:
            warn("GMT holds each type's genes but not the signature. Keep that with `.signature.to_csv(path)`.")
        elif self._is_weighted():
            warn("GMT holds the genes but not their weights. Keep those with `.to_frame().to_csv(path)`.")
        with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows)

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

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Markers):
            return super().__eq__(other)
        mine, theirs = self._signature, other._signature
        same_signature = mine is theirs or (mine is not None and mine.equals(theirs))
        return super().__eq__(other) and self._weights == other._weights and same_signature

    def __repr__(self) -> str:
        shown = self._shown()
        width = max((len(name) for name, _, _ in shown), default=0)
        lines = [f"  {name:<{width}}  {up}{f'; not {down}' if down else ''}".rstrip() for name, up, down in shown]
        rest = [f"  ... and {len(self) - len(shown):,} more types"] if len(self) > len(shown) else []
        return "\n".join([self._headline(), *lines, *rest])

    def _repr_html_(self) -> str:
        shown = self._shown()
        if len(self) > len(shown):
            shown.append((f"... and {len(self) - len(shown):,} more types", "", ""))
        n_columns = 3 if any(down for _, _, down in shown) else 2
        rows = [("th", ("Type", "Markers", "Negative markers")), *(("td", row) for row in shown)]
        cells = [
            "".join(f'<{tag} style="text-align: left">{html.escape(cell)}</{tag}>' for cell in row[:n_columns])
            for tag, row in rows
        ]
        # These classes stop notebooks from reading dollar signs in names as mathematics.
        table = f'<table class="tex2jax_ignore mathjax_ignore"><tr>{"</tr><tr>".join(cells)}</tr></table>'
        return f"<p>{self._headline()}</p>{table}"

    def _is_weighted(self) -> bool:
        return any(abs(weight) != 1 for genes in self._weights.values() for weight in genes.values())

    def _headline(self) -> str:
        n_genes = len(set().union(*self._weights.values()))
        headline = f"Markers: {len(self):,} type{'s' * (len(self) != 1)}, {n_genes:,} gene{'s' * (n_genes != 1)}"
        if self._signature is not None:
            return f"{headline}, and a continuous signature of {len(self._signature):,}"
        return f"{headline}, weighted" if self._is_weighted() else headline

    def _shown(self) -> list[tuple[str, str, str]]:
        """Return the first types, each with its first positive and negative markers."""
        return [
            (name, _first(self[name]), _first([gene for gene, weight in genes.items() if weight < 0]))
            for name, genes in islice(self._weights.items(), _TYPES_SHOWN)
        ]


def check_n_sets(n_sets: int) -> None:
    """Refuse more sets than the limit."""
    if n_sets > limits.MAX_SETS:
        raise ValueError(f"There are {n_sets:,} marker sets, and the limit is {limits.MAX_SETS:,}. Pass fewer types.")


def _first(genes: list[str]) -> str:
    rest = f" and {len(genes) - _GENES_SHOWN:,} more" if len(genes) > _GENES_SHOWN else ""
    return ", ".join(genes[:_GENES_SHOWN]) + rest


def _by_name(by_type: Mapping[Any, Any]) -> dict[str, Any]:
    if not isinstance(by_type, Mapping):
        raise TypeError(f"Expected a mapping from cell type to genes, not a {type(by_type).__name__}.")
    return dict(zip(type_names(by_type), by_type.values(), strict=True))


def type_names(types: Iterable[object]) -> list[str]:
    """Return the names as text, refusing one that occurs twice."""
    names = pd.Index([str(name) for name in types], dtype=object)
    if names.has_duplicates:
        raise ValueError(f"The markers name {quoted(names[names.duplicated()].unique())} twice. Name each type once.")
    return names.tolist()


def _gene_names(genes: Iterable[object]) -> list[str]:
    if isinstance(genes, str):
        return [genes]
    # A set's order changes from one process to the next, and results must not.
    return sorted(map(str, genes)) if isinstance(genes, set | frozenset) else list(map(str, genes))


def _signed(
    name: str, positive: Iterable[str], negative: Iterable[str], given: Mapping[str, float]
) -> dict[str, float]:
    """Return one type's genes with their signed weights."""
    expressed, absent = dict.fromkeys(_gene_names(positive), 1.0), dict.fromkeys(_gene_names(negative), -1.0)
    if not absent and not given:
        return expressed
    signed = expressed | absent
    for gene, weight in given.items():
        if str(gene) not in signed:
            raise KeyError(f"`weights` has {gene!r} for {name!r}, but it is no marker of that type.")
        if not math.isfinite(weight):
            raise ValueError(f"The weight of {gene!r} for {name!r} is {weight}. Give a finite number.")
        signed[str(gene)] = -abs(float(weight)) if str(gene) in absent else float(weight)
    return {gene: weight for gene, weight in signed.items() if weight} if given else signed


def _top_genes(profile: pd.Series) -> list[str]:
    n_members = math.ceil(len(profile) * PROFILE_MEMBERS_PERCENT / 100)
    top = profile.sort_values(ascending=False, kind="stable").iloc[:n_members]
    return top.index[top > profile.min()].tolist()


def _profiles(signature: pd.DataFrame) -> pd.DataFrame:
    """Return a checked copy in float64, with each gene once."""
    if text := [name for name, dtype in signature.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)]:
        raise TypeError(f"A signature holds numbers, with the genes as its index, but {quoted(text)} hold text.")
    values = signature.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    if (bad := ~np.isfinite(values)).any():
        genes = quoted(signature.index[bad.any(axis=1)])
        raise ValueError(f"The signature has {bad.sum():,} missing or infinite values, for {genes}. Fill or drop them.")
    profiles = pd.DataFrame(values, index=_gene_names(signature.index), columns=type_names(signature.columns))
    return profiles.groupby(level=0, sort=False).mean() if profiles.index.has_duplicates else profiles
