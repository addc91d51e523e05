"""From the types' chances to a name and its confidence."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from sclabel._results.calls import KNOWN, NO_TYPE, Calls
from sclabel._scorers.builtin.parameters import Parameters
from sclabel._scorers.builtin.tree import Tree
from sclabel._util.typing import Bools, Floats, Ints

_SUREST = 0.999


def confidence(chance: Floats, measured: Floats, parameters: Parameters) -> Floats:
    """Return how often a name is right, from the chance of its subtree and its type's `Tree.measured`."""
    slope = parameters.confidence_slope * measured**parameters.confidence_panel_power
    log_odds = slope * logit(chance.clip(1 - _SUREST, _SUREST)) + parameters.confidence_offset
    return np.where(chance > 0.5, expit(log_odds + parameters.confidence_panel * np.log(measured)), chance)


@dataclass(frozen=True)
class CallRule:
    """Chooses among some of a tree's types, which include their ancestors."""

    paths: Floats
    """Types x types, as `Tree.paths`."""
    measured: Floats
    parameters: Parameters

    @staticmethod
    def of(tree: Tree, kept: Ints, parameters: Parameters) -> "CallRule":
        """Return the rule for the `kept` types."""
        return CallRule(tree.paths[kept][:, kept].toarray(), tree.measured[kept], parameters)

    def decide(self, chances: Floats) -> tuple[Floats, Ints, Floats, Floats, Bools, Floats]:
        """Return the arguments of `as_calls`. The name is the finest type that, with its subtypes, is likely enough.

        Siblings that tie thus give their parent.
        """
        reached, rows = chances @ self.paths, np.arange(len(chances))
        sure = confidence(reached, self.measured, self.parameters)
        likely = (reached > 0.5) & (sure >= self.parameters.least_confidence)
        named = np.asarray(likely.any(axis=1))
        # A type comes after its ancestors, and the types above one half lie on one path.
        finest = likely.shape[1] - 1 - likely[:, ::-1].argmax(axis=1)
        best = np.where(named, finest, reached.argmax(axis=1))
        broadest = (sure * self.paths[best]).max(axis=1)
        novelty = (1 - chances.sum(axis=1)).clip(0, 1)
        return chances.astype(np.float32), best, sure[rows, best], novelty, named, broadest.astype(np.float32)


def as_calls(
    chances: Floats,
    best: Ints,
    sure: Floats,
    novelty: Floats,
    named: Bools,
    broadest: Floats,
    second: Ints | None = None,
) -> Calls:
    """Return the calls. `second` is a doublet's other lineage, and ``NO_TYPE`` for a singlet."""
    doublet = None
    if second is not None:
        is_doublet = named & (second != NO_TYPE)
        doublet = np.where(is_doublet[:, None], np.column_stack([best, second]), NO_TYPE)
        sure = np.where(is_doublet, sure / 2, sure)  # The name is right for one of two cells.
    return Calls(chances, best, sure, novelty, ~named, ~named & (novelty > 0.5), {KNOWN: broadest}, doublet)
