"""From how types look to one another, and what their names say, to groups of types."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sclabel._curation.cross_labelling import CrossLabels
from sclabel._util.typing import Bools, Floats, Ints

_UNLIKE, _ALIKE = 0.45, 0.75
"""Between these likenesses, a share counts more and more. Types that the other study lacks also choose each other."""
_SAME = 0.5
"""Most cells of either type are taken for the other."""
_NAME_WEIGHT = 0.3
"""What names that agree add to a share, and names that conflict take off."""
_INSIDE = 0.8
"""The share of a part's cells that are taken for the type that contains it."""
_FAIR_RETURN = 0.3
"""A part gets back at least this much of an equal share of its container's cells."""
_INSEPARABLE = 5.0
"""Deviations. Between types this close, another study's cells choose by that study's quirks."""
_OWN_MARKERS = 8.0, 12.0
"""Deviations from the nearest type of its study, between which a type gains markers that a match must show."""


class NameEvidence(NamedTuple):
    """Types x types: what the names alone say."""

    same: Bools
    within: Bools
    """The row is the column's type, or a kind of it."""
    conflict: Bools


@dataclass(frozen=True)
class Relations:
    """All evidence on the types of several studies."""

    studies: Ints
    """The study of each type."""
    cross: CrossLabels
    names: NameEvidence

    def same_types(self) -> Ints:
        """Return a group for each type, with at most one of each study in it, by average linkage."""
        credit = (self._credit + self._credit.T) / 2
        mutual = np.minimum(self.cross.shares, self.cross.shares.T) * credit
        # A name can make up for a few cells that are hard to place, but not for another profile.
        mutual += self.names.same * _NAME_WEIGHT * (1 + credit) - self.names.conflict * _NAME_WEIGHT
        mutual[self.studies[:, None] == self.studies] = -np.inf
        groups, sizes = np.arange(len(mutual)), np.ones(len(mutual))
        while mutual.max() > _SAME:
            kept, gone = sorted(np.unravel_index(mutual.argmax(), mutual.shape))
            joined = np.average(mutual[[kept, gone]], axis=0, weights=sizes[[kept, gone]])
            mutual[kept], mutual[:, kept], mutual[gone], mutual[:, gone] = joined, joined, -np.inf, -np.inf
            groups[groups == gone] = kept
            sizes[kept] += sizes[gone]
        return groups

    def with_parts(self, same: Ints) -> Ints:
        """Join each group to the one that contains it in the studies that lack it, the clearest first."""
        groups = same.copy()
        found = {int(group): self._host(groups, group) for group in np.unique(groups)}
        while True:
            part = max(found, key=found.__getitem__)
            evidence, host = found.pop(part)
            if evidence < _INSIDE:
                return groups
            groups[groups == part] = host
            drawn = self.cross.shares[:, groups == host].any(axis=1) | (groups == host)
            found |= {int(group): self._host(groups, group) for group in np.unique(groups[drawn])}

    def spans(self, container: int, members: Ints) -> bool:
        """Whether a type's cells, or its name, cover several of the `members` that one other study tells apart."""
        for study in np.unique(self.studies[members]):
            parts = members[self.studies[members] == study]
            below = self.names.within[parts, container] & ~self.names.within[container, parts]
            covered = self.cross.shares[container, parts] >= _FAIR_RETURN / len(parts)
            if study != self.studies[container] and len(parts) > 1 and (below.any() or covered.sum() > 1):
                return True
        return False

    @functools.cached_property
    def _nearest(self) -> Floats:
        """Each type's gap to the nearest of its own study."""
        return np.where(np.eye(len(self.studies)), np.inf, self.cross.gaps).min(axis=1)

    @functools.cached_property
    def _credit(self) -> Floats:
        """How far the share of the row's cells counts, by its likeness to the column and by that one's markers."""
        weight = np.interp(self._nearest, _OWN_MARKERS, [0, 0.5]) * np.isfinite(self._nearest)
        evidence = self.cross.likeness.clip(0) ** (1 - weight) * self.cross.markers**weight
        return np.interp(evidence, [_UNLIKE, _ALIKE], [0, 1])

    def _host(self, groups: Ints, group: int) -> tuple[float, int]:
        """Return the share of a group's cells that the studies without it take for one other group, and that group."""
        parts, shares = np.flatnonzero(groups == group), self.cross.shares
        outside = np.flatnonzero(~np.isin(self.studies, self.studies[parts]))
        best = 0.0, group
        for host in np.unique(groups[outside[shares[np.ix_(parts, outside)].mean(axis=0) > _INSIDE / 4]]):
            containers = outside[groups[outside] == host]
            share = shares[np.ix_(parts, containers)].sum() / len(parts) / len(np.unique(self.studies[containers]))
            named = containers[self.names.within[np.ix_(parts, containers)].mean(axis=0) >= 0.5]
            share = max(share, _NAME_WEIGHT + shares[np.ix_(parts, named)].mean(axis=0).max(initial=-np.inf))
            if share >= _INSIDE and any(self._contains(one, parts, groups == host) for one in containers):
                best = max(best, (float(share), int(host)))
        return best

    def _contains(self, container: int, parts: Ints, beside: Bools) -> bool:
        """Whether a type has cells like the `parts`, and is not merely the nearest to what its study lacks."""
        shares, conflict = self.cross.shares, self.names.conflict[parts, container].mean() > 0.5
        # A fine type is unlike a broad one by all that sets it apart. Its neighbours in its own study vouch for it.
        gaps = self.cross.gaps[np.ix_(parts, beside)].min(axis=1)
        if self.names.within[parts, container].mean() >= 0.5:
            alike = self.cross.likeness[parts, container].mean() > _UNLIKE
            return bool(alike or np.mean(np.isfinite(gaps) & (gaps <= self._nearest[parts])) >= 0.5)
        if not conflict and np.mean(gaps < _OWN_MARKERS[1]) >= 0.5 and self._is_broad(container, beside):
            return True
        if self._credit[parts, container].mean() < 0.5:
            return False
        if conflict:  # Two names may still stand for one thing, as platelet and megakaryocyte do.
            return bool(shares[container, parts].sum() >= _INSIDE * len(np.unique(self.studies[parts])))
        has_them = []
        for study in np.unique(self.studies[parts]):
            own, theirs = parts[self.studies[parts] == study], self.studies == study
            rivals = theirs & (shares[:, container] > _SAME)
            returned = shares[container, own].sum() >= _FAIR_RETURN / max(rivals.sum(), 2)
            has_them.append(returned or (self.cross.gaps[np.ix_(own, beside & theirs)] < _INSEPARABLE).any())
        return bool(np.mean(has_them) >= 0.5)

    def _is_broad(self, container: int, beside: Bools) -> bool:
        """Whether a type holds several of another study's already, or most of its cells are beyond those it holds."""
        held = np.flatnonzero(beside & (self.studies != self.studies[container]))
        return bool(np.bincount(self.studies[held]).max() > 1 or self.cross.shares[container, held].max() < _SAME)
