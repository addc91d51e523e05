"""Fit the constants of naming with the built-in types, and judge them with whole studies left out.

``python benchmarks/fit_naming.py DATA [--fit] [--folds N] [--ablate]``
"""

import argparse
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from naming_cases import Case, cases, verdicts
from scipy.optimize import minimize

from sclabel._scorers.builtin import naming
from sclabel._scorers.builtin.call_rule import CallRule, confidence
from sclabel._scorers.builtin.parameters import Parameters

START = Parameters(
    unit=0.5, baseline=0.5, level_power=0.5, ambient=0.1, noise=0.3, centring=0.5, size_power=1, breadth_power=0.3,
    few_markers=0.5, negative=0.5, faint=0.5, panel_power=0.5, lift=0.7, silent_parent=0.3, floor=0.2, parent_share=0.4,
    complete=0.4, local=1.2, sharpness=12, fine_sharpness=15,
    confidence_slope=1, confidence_offset=0, confidence_panel=0, confidence_panel_power=0,
)  # fmt: skip
"""Round values. Every fit starts here and is drawn back here, so no fold learns from the fit to all studies."""
CALIBRATION = [name for name in asdict(START) if name.startswith("confidence_")]
SET_BY_HAND = ("other_organ", "tissue_cost", "first_tissue", "doublet_share", "least_confidence")
SHRINKAGE = 0.005
CUTS = {"whole": 1, "alone": 0.3, "hidden": 0.03, "hidden, alone": 0.03}
"""The weight of each way to ask: in the whole query or alone, and with the true lineage in the table or hidden."""
KINDS = {"clusters": 1, "types of cells": 0.5, "pools": 0.2}
"""The weight of a profile of each kind."""
SWITCHED_OFF = {
    "baseline": 0, "ambient": 0, "centring": 0, "size_power": 1, "negative": 0, "faint": 0,
    "breadth_power": 0, "few_markers": 1e-6, "lift": 0,
    "parent_share": 0, "complete": 1, "local": 1, "noise": 1e-3, "panel_power": 0, "other_organ": 0, "tissue_cost": 0,
}  # fmt: skip


@dataclass(frozen=True)
class Query:
    """A case, with what each name is worth."""

    case: Case
    judged: np.ndarray
    worth: np.ndarray
    """Judged profiles x types and no type."""
    others: np.ndarray
    """Profiles x types: those of the lineages that hold no right or related name."""

    @staticmethod
    def of(case: Case) -> "Query":
        judged, tree = np.flatnonzero(case.terms != ""), case.tree
        worth = np.array([verdicts(term)["worth"] for term in case.terms[judged]])
        lineages = (tree.paths.toarray() * tree.marked).argmax(axis=1)
        others = np.ones((len(case.means), len(lineages)), dtype=bool)
        others[judged] = [~np.isin(lineages, lineages[(row[:-1] > 0.04) & tree.marked]) for row in worth]
        return Query(case, judged, worth, others)

    def evidence(self, parameters: Parameters) -> dict[str, np.ndarray]:
        """Return queries x profiles x types for each of `CUTS`. Pools are never alone."""
        case, own = self.case, self.case.own_inflations[:, None, None]

        def of(means: np.ndarray) -> np.ndarray:
            return naming.marker_evidence(naming.gene_levels(means, parameters, case.sizes), case.tree, parameters)

        whole = of(case.means[None] / case.inflation)
        cuts = {"whole": (whole, case.inflation), "hidden": (whole * self.others, case.inflation)}
        if case.sizes is None:
            alone = of(case.means[:, None] / own)
            cuts |= {"alone": (alone, own), "hidden, alone": (alone * self.others[:, None], own)}
        return {cut: naming.relative(*pair, parameters) for cut, pair in cuts.items()}

    def allowed(self, parameters: Parameters) -> np.ndarray:
        """Return the types of the tissues that are found, for each row of `chances`."""
        tree = self.case.tree
        return np.vstack([
            np.array([
                np.broadcast_to(tree.allowed(naming.find_tissues(one, tree, parameters)), one.shape) for one in cut
            ]).reshape(self.others.shape)[self.judged]
            for cut in self.evidence(parameters).values()
        ])  # fmt: skip

    def chances(self, parameters: Parameters, allowed: np.ndarray) -> dict[str, np.ndarray]:
        """Return judged profiles x types for each cut."""
        cuts = self.evidence(parameters)
        evidence = np.vstack([cut.reshape(self.others.shape)[self.judged] for cut in cuts.values()])
        chances = naming.descend(evidence, allowed, self.case.tree, parameters)
        return dict(zip(cuts, np.split(chances, len(cuts)), strict=True))

    def loss(self, parameters: Parameters, allowed: np.ndarray) -> float:
        total = 0.0
        for cut, chances in self.chances(parameters, allowed).items():
            none = (1 - chances.sum(axis=1)).clip(0)
            gain = none + 0.01 if "hidden" in cut else (np.c_[chances, none] * self.worth).sum(axis=1)
            total -= CUTS[cut] * np.log(gain).sum()
        return total


def judge(queries: list[Query], parameters: Parameters) -> pd.DataFrame:
    """Return a row for each judged profile in each cut."""
    tables = []
    for query in queries:
        case, tree = query.case, query.case.tree
        rule = CallRule.of(tree, np.arange(len(tree.parents)), parameters)
        for cut, chances in query.chances(parameters, query.allowed(parameters)).items():
            _, best, sure, _, named, _ = rule.decide(chances)
            called = np.where(named, best, -1)
            rows = [verdicts(term).to_numpy()[at] for term, at in zip(case.terms[query.judged], called, strict=True)]
            table = pd.DataFrame(np.array(rows, dtype=float), columns=verdicts(case.terms[query.judged[0]]).columns)
            table = table.assign(kind=case.kind, cut=cut, case=case.name, unknown=~named, confidence=sure, best=best)
            chance = (chances @ tree.paths)[np.arange(len(best)), best]
            tables.append(table.assign(chance=chance, measured=rule.measured[best], term=case.terms[query.judged]))
    return pd.concat(tables, ignore_index=True)


def calibration_error(calls: pd.DataFrame) -> float:
    """Return the mean gap between confidence and being right, in ten bins."""
    gaps = (calls["confidence"] - calls["right"]).groupby((10 * calls["confidence"]).astype(int)).sum()
    return float(gaps.abs().sum() / len(calls))


def summary(calls: pd.DataFrame) -> pd.DataFrame:
    """Average within each data set, and then over them."""
    figures = calls.groupby(["kind", "cut", "case"])[["agreement", "wrong", "unknown"]].mean()
    figures, named = figures.groupby(["kind", "cut"]).mean(), calls[~calls["unknown"]].groupby(["kind", "cut"])
    figures[["right", "confidence"]] = named[["right", "confidence"]].mean()
    figures["calibration error"] = named[["confidence", "right"]].apply(calibration_error)
    return figures.round(3)


def fit(queries: list[Query]) -> Parameters:
    free = [name for name in asdict(START) if name not in (*SET_BY_HAND, *CALIBRATION)]
    start = np.log([getattr(START, name) for name in free])
    weights = [KINDS[query.case.kind] for query in queries]
    total = sum(CUTS.values()) * np.dot(weights, [len(query.judged) for query in queries])
    allowed = [query.allowed(START) for query in queries]

    def with_logs(logs: np.ndarray) -> Parameters:
        return replace(START, **dict(zip(free, np.exp(logs), strict=True)))

    def loss(logs: np.ndarray) -> float:
        losses = [query.loss(with_logs(logs), types) for query, types in zip(queries, allowed, strict=True)]
        return np.dot(weights, losses) / total + SHRINKAGE * np.sum((logs - start) ** 2)

    bounds = [(None, 0 if name in ("baseline", "lift") else 4) for name in free]
    fitted = with_logs(minimize(loss, start, method="L-BFGS-B", bounds=bounds, options={"eps": 1e-4, "ftol": 5e-4}).x)
    return Parameters(**{name: float(f"{value:.3g}") for name, value in asdict(calibrate(queries, fitted)).items()})


def calibrate(queries: list[Query], fitted: Parameters) -> Parameters:
    """Fit the confidence to the finest names that are more likely than not."""
    calls = judge(queries, replace(fitted, least_confidence=0)).query("not unknown")
    weights = calls["cut"].map(CUTS) * calls["kind"].map(KINDS)

    def calibrated(line: np.ndarray) -> Parameters:
        return replace(fitted, **dict(zip(CALIBRATION, line, strict=True)))

    def surprise(line: np.ndarray) -> float:
        sure = confidence(calls["chance"].to_numpy(), calls["measured"].to_numpy(), calibrated(line))
        return -np.average(np.log(np.where(calls["right"], sure, 1 - sure)), weights=weights)

    return calibrated(minimize(surprise, [getattr(START, name) for name in CALIBRATION]).x)


def left_out(queries: list[Query], n_folds: int) -> pd.DataFrame:
    """Judge each group of studies with constants that were fitted to the others."""
    studies, calls = list(dict.fromkeys(query.case.study for query in queries)), []
    for out in (studies[fold::n_folds] for fold in range(n_folds)):
        fitted = fit([query for query in queries if query.case.study not in out])
        calls.append(judge([query for query in queries if query.case.study in out], fitted))
    return pd.concat(calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with naming/ and cells/")
    parser.add_argument("--fit", action="store_true", help="fit anew; otherwise judge the constants in use")
    parser.add_argument("--folds", type=int, default=0, help="also fit without each of so many groups of studies")
    parser.add_argument("--ablate", action="store_true", help="switch each part off in turn, without refitting")
    options = parser.parse_args()
    queries = [Query.of(case) for case in cases(options.data)]
    parameters = fit(queries) if options.fit else Parameters()
    print(parameters, summary(judge(queries, parameters)).to_string(), sep="\n", flush=True)
    if options.folds:
        print("Studies left out", summary(left_out(queries, options.folds)).to_string(), sep="\n")
    if options.ablate:
        rows = {name: summary(judge(queries, replace(parameters, **{name: off}))) for name, off in SWITCHED_OFF.items()}
        print(pd.concat(rows).query("cut == 'whole'").iloc[:, :3].to_string())


if __name__ == "__main__":
    main()
