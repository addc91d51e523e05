"""The genes for and against each cluster's label, and those that set the cluster apart."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from sclabel._curation.suggestions import top_columns
from sclabel._kernels.group_stats import GroupStats
from sclabel._util.typing import Names

_SHOWN = 5
_HIGH, _LOW = 0.5, 0.2
"""Shares of a gene's mean log value in the cluster that has most of it."""
_LEAST_DETECTION = 0.25
_RAISED = 1.5
"""Times the lower quartile of the clusters' means."""


@dataclass(frozen=True)
class CardGenes:
    """What one cluster's genes say of a type."""

    supporting: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    contradicting: list[str] = field(default_factory=list)
    """Negative markers of the type that the cluster has."""
    of_runner_up: list[str] = field(default_factory=list)
    top: list[str] = field(default_factory=list)


class ClusterGenes:
    """Holds each type's markers against each cluster's expression."""

    def __init__(self, stats: GroupStats, genes: Names, markers: dict[str, list[str]]) -> None:
        self._stats, self._genes, self.markers = stats, pd.Index(genes), markers
        self._peaks, self._usual = stats.means.max(axis=0), np.quantile(stats.means, 0.25, axis=0)
        self._top = [list(genes[own]) for own in top_columns(stats, _SHOWN)]

    def for_card(self, cluster: int, name: str, rival: str, verdicts: pd.DataFrame | None) -> CardGenes:
        """Return the genes of one cluster. The method's own `verdicts` on that cluster and type go first."""
        means = self._stats.means[cluster]
        high, low = (means >= _HIGH * self._peaks) & (means > 0), means <= _LOW * self._peaks
        raised = high & (means > _RAISED * self._usual)
        own, others = (self._genes.get_indexer(pd.Index(self.markers.get(kind, []))) for kind in (name, rival))
        # Genes that nearly all clusters have tell a reader nothing, unless there are no others.
        supporting = own[raised[own]] if raised[own].any() else own[high[own]]
        lists = {"supporting": self._genes[supporting], "missing": self._genes[own[low[own]]]}
        if verdicts is not None:
            # A trace of a negative marker is in most clusters, from ambient RNA.
            verdicts = verdicts[(verdicts["verdict"] != "contradicting") | (verdicts["detection"] >= _LEAST_DETECTION)]
            lists = {kind: verdicts["gene"][verdicts["verdict"] == kind] for kind in (*lists, "contradicting")}
        raised &= self._stats.detection[cluster] >= _LEAST_DETECTION
        lists["of_runner_up"] = self._genes[others[raised[others] & ~np.isin(others, own)]]
        return CardGenes(**{kind: list(genes)[:_SHOWN] for kind, genes in lists.items()}, top=self._top[cluster])
