"""Fit or ablate the parameters of the default marker method, with whole studies left out.

    python benchmarks/fit_markers.py DATA fit      # one round of search around PARAMETERS; 1 minute
    python benchmarks/fit_markers.py DATA ablate   # what each mechanism is worth, study by study; 30 seconds

The first prints what goes into ``PARAMETERS``; take it if the loss with each study left out falls.
``marker_cases.py`` describes DATA.
"""

import argparse
import functools
import logging
import warnings
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from marker_cases import Case, load
from scipy.sparse import csr_array

from sclabel._matrix.cells import Cells
from sclabel._results.calls import Calls
from sclabel._scorers.default import enrichment, probabilities
from sclabel._scorers.default.enrichment import Baseline, MarkerWeights, Profiles
from sclabel._scorers.default.parameters import PARAMETERS, Parameters
from sclabel._scorers.default.pools import Pools
from sclabel._scorers.default.probabilities import SetClassifier

KIND_WEIGHTS = {
    "published lists": 2,
    "textbook lists": 1.5,
    "broad types": 1,
    "short lists": 1,
    "whole database": 0.5,
    "one gene a lineage": 0.5,
    "few genes measured": 0.5,
    "one type": 1.5,
    "set missing": 0.4,
    "one type, set missing": 0.4,
    "random sets": 0.3,
    "filtered, one type": 0.3,
    "filtered, one type, set missing": 0.15,
    "panel": 0.5,
    "panel, one type": 0.15,
    "panel, set missing": 0.05,
    "panel, one type, set missing": 0.05,
    "cells": 2,
    "cells, short lists": 0.5,
    "cells, one type": 0.7,
    "cells, set missing": 0.12,
    "cells, one type, set missing": 0.12,
}
"""The mix of queries. About one row in ten has no right set."""
UNKNOWN_COST = 0.5
"""The cost of leaving a row of a listed type Unknown, where a wrong name costs 1."""
STEP, LEAST_GAIN, MOST_MOVES = 1.25, 0.0003, 3
SEARCHED = [name for name in vars(PARAMETERS) if name != "tie_odds"]
MECHANISMS = {
    "baseline by diversity (never)": patch.object(enrichment, "diversity_of", lambda *_: 0.0),
    "baseline by diversity (always)": patch.object(enrichment, "diversity_of", lambda *_: 1.0),
    "shared markers count less": patch.object(enrichment, "specificity", lambda sets: np.ones(sets.shape[1])),
    "genes scaled by their peak": patch.object(enrichment, "peak_gain", lambda peak, _: np.full_like(peak, 0.8)),
    "panel inflation": patch.object(enrichment, "panel_inflation", lambda *_: 0.0),
    "sets scaled by their peak": patch.object(probabilities, "peak_scaling", lambda *_: 1.0),
    "short lists are less sure": patch.object(probabilities, "reliability", lambda _: 0.85),
    "coverage": patch.object(Baseline, "coverage", lambda _, means, shares, __: np.full((means @ shares).shape, 0.7)),
    "unmeasured markers count": {"max_unmeasured": 0},
    "at most a few of them": {"max_unmeasured": np.inf},
    "lineage discount": {"lineage_discount": 0},
    "centring": {"centring": 0},
    "peak penalty": {"peak_penalty": 0},
    "lead offset": {"lead_offset": 1e-3},
    "pools": {"pooled_share": 0},
    "pool shrinkage": {"pool_shrinkage": 0},
}
"""How each is switched off. A constant that stands in for one is near its usual value."""


def call(case: Case, weights: MarkerWeights, parameters: Parameters) -> Calls:
    means, block = case.values.mean(axis=0), csr_array(case.values)
    mean_gene = min(case.mean_gene.mean(), means.mean())
    if not case.are_cells:
        classifier = SetClassifier.learn(Profiles.of_rows(case.values), weights, mean_gene, parameters)
        return Calls(*classifier.call_profiles(block, np.arange(len(case.values))))
    pools = Pools.of(Cells.of(block), means, weights, parameters.pool_shrinkage, len(case.values))
    return Calls(*SetClassifier.learn(pools.profiles, weights, mean_gene, parameters).call_cells(pools, block))


def judge(case: Case, calls: Calls, tie_odds: float) -> dict[str, float]:
    """Add half the Brier score to the cost of the call. A tie among right sets counts as a right name."""
    calls, right = calls.take(np.flatnonzero(case.judged)), case.right[case.judged]
    known, on_right, on_wrong = right.any(axis=1), calls.scores * right, calls.scores * ~right
    brier = (on_right.sum(axis=1) - known) ** 2 + (calls.scores.sum(axis=1) - known) ** 2 + (on_wrong**2).sum(axis=1)
    is_right = on_right.max(axis=1) > on_wrong.max(axis=1)
    named = ~calls.novel & (~calls.ambiguous | (on_right.max(axis=1) > tie_odds * on_wrong.max(axis=1)))
    loss = brier / 2 + np.where(named, ~is_right, UNKNOWN_COST * known)
    shares = {"loss": loss, "right": is_right, "named": named, "wrong name": named & ~is_right}
    return {name: values.mean() for name, values in shares.items()} | {"n right": is_right.sum()}


class Benchmark:
    def __init__(self, cases: list[Case]) -> None:
        self.cases = cases
        self.index = pd.DataFrame([(case.study, case.kind) for case in cases], columns=["study", "kind"])
        weight = self.index["kind"].map(KIND_WEIGHTS) / self.index.groupby("kind").transform("size")
        self.index["weight"] = weight / weight.sum()
        self.table, self.weights = functools.cache(self._table), functools.cache(self._weights)

    def _weights(self, size_exponent: float, centring: float, max_unmeasured: float) -> list[MarkerWeights]:
        parameters = replace(PARAMETERS, size_exponent=size_exponent, centring=centring, max_unmeasured=max_unmeasured)
        return [
            MarkerWeights.of(case.weights, case.n_listed, np.zeros(case.weights.shape[1], dtype=bool), parameters)
            for case in self.cases
        ]

    def _table(self, parameters: Parameters) -> pd.DataFrame:
        all_weights = self.weights(parameters.size_exponent, parameters.centring, parameters.max_unmeasured)
        pairs = zip(self.cases, all_weights, strict=True)
        lines = [judge(case, call(case, weights, parameters), parameters.tie_odds) for case, weights in pairs]
        return self.index.join(pd.DataFrame(lines))

    def search(self, left_out: str | None) -> Parameters:
        """Take the best few of the steps of single parameters, judged on all other studies."""
        gains = {}
        for name in SEARCHED:
            for factor in (STEP, 1 / STEP):
                value = float(f"{getattr(PARAMETERS, name) * factor:.2g}")
                gain = losses(self.table(PARAMETERS)) - losses(self.table(replace(PARAMETERS, **{name: value})))
                gains[name, value] = gain[gain.index != left_out].sum()
        moves = pd.Series(gains).nlargest(MOST_MOVES)
        return replace(PARAMETERS, **dict(moves.index[moves > LEAST_GAIN][::-1]))


def losses(table: pd.DataFrame) -> pd.Series:
    """Return each study's part of the mean loss."""
    return (table["loss"] * table["weight"]).groupby(table["study"]).sum()


def summary(table: pd.DataFrame) -> str:
    published = table.query("kind == 'published lists'")["n right"].sum()
    return f"loss {losses(table).sum():.4f}; {published} clusters right with their published lists"


def fit(benchmark: Benchmark) -> None:
    studies = benchmark.index["study"].unique()
    left_out = pd.concat(benchmark.table(benchmark.search(study)).query(f"study == {study!r}") for study in studies)
    print(left_out.groupby("kind")[["right", "named", "wrong name"]].mean().round(3))
    fitted = benchmark.search(None)
    print(f"As they are: {summary(benchmark.table(PARAMETERS))}\nEach study left out: {summary(left_out)}")
    print(f"Fitted to all {len(studies)} studies: {summary(benchmark.table(fitted))}\n{fitted}")


def ablate(benchmark: Benchmark) -> None:
    """Switch each mechanism off. It stays if it helps in three studies or more."""
    full = benchmark.table(PARAMETERS)
    print(f"With all: {summary(full)}")
    for name, off in MECHANISMS.items():
        with nullcontext() if isinstance(off, dict) else off:
            table = Benchmark(benchmark.cases).table(replace(PARAMETERS, **(off if isinstance(off, dict) else {})))
        change = losses(table) / losses(full) - 1
        print(f"Without {name}: {summary(table)}; helps {sum(change > 0.01)} studies, hurts {sum(change < -0.01)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("job", choices=["fit", "ablate"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # Whole databases always name genes that the data lack.
    logging.getLogger("sclabel").setLevel(logging.ERROR)
    {"fit": fit, "ablate": ablate}[arguments.job](Benchmark(load(arguments.data)))


if __name__ == "__main__":
    main()
