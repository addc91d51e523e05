"""Fit or ablate the parameters of the default transfer method, with whole groups of studies left out in turn.

    python benchmarks/fit_transfer.py DATA regressions   # the coefficients behind the confidence; 2 minutes
    python benchmarks/fit_transfer.py DATA settings      # one round of search around the other parameters; 10 minutes
    python benchmarks/fit_transfer.py DATA noise         # half_noise, which matters only with many types; 2 minutes
    python benchmarks/fit_transfer.py DATA ablate        # what each mechanism and each feature is worth; 8 minutes

The first three print what goes into ``PARAMETERS``. ``transfer_cases.py`` describes DATA.
"""

import argparse
import logging
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_expit
from sklearn.metrics import f1_score, roc_auc_score
from transfer_cases import DOUBLET, FOREIGN, NOVEL, Case, Data, atlases

from sclabel._classifiers.default import Default
from sclabel._classifiers.default.discriminant import Discriminant
from sclabel._classifiers.default.labeller import Adapted, Evidence, Unadapted
from sclabel._classifiers.default.parameters import PARAMETERS, Parameters
from sclabel._classifiers.default.rows import roots
from sclabel._classifiers.default.summary import Summary
from sclabel._util.threads import parallel_map

KNOWN_WEIGHTS = {
    "known": 0.6,
    "turned": 0.4,
    "alone": 0.3,
    "thin": 0.1,
    "broad": 0.2,
    "few types": 0.03,
    "doublets": 0.1,
}
OTHER_WEIGHTS = {"hidden": 0.13, "few types": 0.03, "foreign": 0.4, "shuffled": 0.02, "doublets": 0.1}
"""The mix of cells that the regressions are fitted to: in each test, those of known types and all others."""
ORDINARY_NOVELTY = 1 / 3
"""The share of that weight that novel cells have in ordinary queries, for which the confidence is calibrated."""
CELLS_PER_CASE = 300
RIDGE = 3e-5
SEARCHED = [name for name, value in vars(PARAMETERS).items() if not isinstance(value, dict)]
SEARCHED = [
    name
    for name in SEARCHED
    if name not in ("subcluster_size", "pseudo_level", "state_reach", "sample_drift", "novel_exponent", "half_noise")
]
"""Those that bear on the best type in the real pairs."""
LEAST_GAIN = 0.001
MECHANISMS = {
    "within-type factors": {"factor_weight": 0},
    "variance shrinkage": {"variance_shrinkage": 0.01},
    "mean shrinkage": {"mean_shrinkage": 0},
    "equalisation": {"equalisation": 0},
    "reference priors": {"prior_exponent": 0},
    "discriminant axes": {"discriminant_axes": 0},
    "residual factors": {"residual_weight": 0},
    "mixture": {"mixture_weight": 0},
    "weight by drift": {"half_drift": 1e-6},
    "weight by gap": {"half_gap": 0},
    "component priors": {"size_exponent": 0},
}
REGRESSIONS = {True: ["foreign", "novel", "doublet", "wrong"], False: ["novel_unadapted", "wrong_unadapted"]}


def evidence(case: Case, parameters: Parameters) -> tuple[np.ndarray, dict[bool, Evidence]]:
    """Return the truth of the cells that have a marker, and the evidence on them with adaptation and without."""
    reference, query = case.open()
    summary = Summary.of(reference, parameters, np.random.default_rng(0))
    discriminant, cells = (
        Discriminant.of(summary, parameters),
        roots(query.on("unlogged").select(summary.markers).sparse()),
    )
    filled = np.flatnonzero(np.diff(cells.indptr))
    adapted = Adapted.learn(discriminant, cells[filled], np.random.default_rng(0))[1]
    return case.truth[filled], {True: adapted, False: Unadapted.of(discriminant).evidence(cells[filled])}


def cell_tables(data: Data) -> dict[bool, pd.DataFrame]:
    """Return the features and weights of some cells of every case, with adaptation and without."""
    parts: dict[bool, list[pd.DataFrame]] = {True: [], False: []}
    for number, case in enumerate(data.cases()):
        truth, found = evidence(case, PARAMETERS)
        for adapted, (log_odds, second, features) in found.items():
            table = pd.DataFrame(features).assign(
                intercept=1.0, truth=truth, right=log_odds.argmax(axis=1) == truth, paired=second >= 0, known=truth >= 0
            )
            table = (
                table.sample(frac=1, random_state=0)
                .groupby("known")
                .head(CELLS_PER_CASE * (1 + 3 * (case.test == "known")))
            )
            about = {"case": number, "test": case.test, "rivals": log_odds.shape[1] > 1}
            parts[adapted].append(table.assign(**about, studies=[case.studies] * len(table)))
    return {adapted: _weighed(pd.concat(tables, ignore_index=True)) for adapted, tables in parts.items()}


def _weighed(cells: pd.DataFrame) -> pd.DataFrame:
    shares = cells["test"].map(KNOWN_WEIGHTS).where(cells["known"], cells["test"].map(OTHER_WEIGHTS)).fillna(0)
    per_case = cells.groupby(["case", "known"])["case"].transform("size")
    return cells.assign(weight=shares / per_case / cells.groupby("test")["case"].transform("nunique"))


class Likelihood:
    """Of the regressions together. A call is right if none of them strikes, and fails by one that can be its cause."""

    def __init__(self, cells: pd.DataFrame, terms: dict[str, list[str]]):
        self.terms, self.weights, self.right = terms, cells["weight"].to_numpy(), cells["right"].to_numpy()
        self.features = [cells[names].to_numpy(float) for names in terms.values()]
        possible = {"doublet": cells["paired"], "wrong": cells["rivals"], "wrong_unadapted": cells["rivals"]}
        self.possible = np.array([possible.get(name, np.ones(len(cells), bool)) for name in terms])
        truth = cells["truth"].to_numpy()
        causes = {"foreign": truth != DOUBLET, "novel": truth != FOREIGN, "novel_unadapted": np.ones(len(truth), bool)}
        self.counted = self.possible & np.array([causes.get(name, (truth >= 0) | (truth == DOUBLET)) for name in terms])

    def split(self, flat: np.ndarray) -> list[np.ndarray]:
        return np.split(flat, np.cumsum([len(names) for names in self.terms.values()])[:-1])

    def log_odds(self, flat: np.ndarray) -> np.ndarray:
        return np.array([features @ part for features, part in zip(self.features, self.split(flat), strict=True)])

    def loss(self, flat: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = self.log_odds(flat)
        log_spared = np.minimum((self.counted * log_expit(-log_odds)).sum(axis=0), -1e-9)
        loss = -self.weights @ np.where(self.right, log_spared, np.log(-np.expm1(log_spared)))
        slopes = (
            self.weights * (self.right - np.exp(log_spared)) / -np.expm1(log_spared) * self.counted * expit(log_odds)
        )
        gradient = np.concatenate([slope @ features for slope, features in zip(slopes, self.features, strict=True)])
        return loss + RIDGE * flat @ flat, gradient + 2 * RIDGE * flat

    def fit(self) -> np.ndarray:
        start = np.array([-3.0 * (name == "intercept") for names in self.terms.values() for name in names])
        return minimize(self.loss, start, jac=True, method="BFGS", options={"gtol": 1e-5}).x

    def chances(self, flat: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame((self.possible * expit(self.log_odds(flat))).T, columns=list(self.terms))


def novel_exponent(cells: pd.DataFrame, chances: pd.DataFrame) -> float:
    weights = cells["weight"] * np.where(cells["truth"] == NOVEL, ORDINARY_NOVELTY, 1)

    def loss(exponent: float) -> float:
        confidence = confidence_of(chances.assign(exponent=exponent)).clip(1e-6, 1 - 1e-6)
        return -weights @ np.log(confidence.where(cells["right"], 1 - confidence))

    return round(minimize_scalar(loss, bounds=(0, 1)).x, 2) if "novel" in chances else PARAMETERS.novel_exponent


def confidence_of(chances: pd.DataFrame) -> pd.Series:
    novel = chances.filter(like="novel").squeeze(axis=1)
    return (1 - chances.drop(columns=[novel.name, "exponent"])).prod(axis=1) * (1 - novel) ** chances["exponent"]


def predicted(
    fitted: pd.DataFrame, cells: pd.DataFrame, terms: dict[str, list[str]]
) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the coefficients that are best for the `fitted` cells, and the chances that they give the `cells`."""
    likelihood = Likelihood(fitted, terms)
    flat = likelihood.fit()
    exponent = novel_exponent(fitted, likelihood.chances(flat).set_axis(fitted.index))
    return flat, Likelihood(cells, terms).chances(flat).set_axis(cells.index).assign(exponent=exponent)


def groups_of(studies: pd.Series) -> list[str]:
    return sorted(set().union(*studies.unique()))


def left_out(cells: pd.DataFrame, terms: dict[str, list[str]]) -> pd.DataFrame:
    """Return each cell's chances by a fit without the studies of its case."""
    fitted = cells[cells["weight"] > 0].iloc[::3]
    parts = (
        predicted(fitted[fitted["studies"].map(studies.isdisjoint)], own, terms)[1]
        for studies, own in cells.groupby("studies", sort=False)
    )
    return pd.concat(parts).sort_index()


def figures(cells: pd.DataFrame, chances: pd.DataFrame) -> pd.Series:
    """Return means over cases."""
    cells = cells.assign(
        confidence=confidence_of(chances),
        novelty=1 - (1 - chances.filter(regex="foreign|novel")).prod(axis=1),
        doublet=chances.get("doublet", 0),
    ).eval(f"named = confidence >= {Default().min_confidence}")

    def mean(test: str, measure, where: str = "case >= 0") -> float:
        return np.nanmean([measure(case) for _, case in cells[cells["test"] == test].query(where).groupby("case")])

    def auroc(truth: pd.Series, values: pd.Series) -> float:
        return roc_auc_score(truth, values) if truth.nunique() > 1 else np.nan

    def calibration(case: pd.DataFrame) -> float:
        errors = (case["right"] - case["confidence"]).groupby(np.minimum(case["confidence"] // 0.1, 9)).sum()
        return errors.abs().sum() / len(case)

    def named(case: pd.DataFrame) -> float:
        return case["named"].mean()

    return pd.Series({
        "known cells named": mean("known", named),
        "known cells named wrongly": mean("known", lambda case: (case["named"] & ~case["right"]).mean()),
        "known cells novel": mean("known", lambda case: (case["novelty"] > 0.5).mean()),
        "calibration error": mean("known", calibration),
        "AUROC of confidence": mean("known", lambda case: auroc(case["right"], case["confidence"])),
        "AUROC of novelty": mean("hidden", lambda case: auroc(case["truth"] == NOVEL, case["novelty"])),
        "hidden cells named": mean("hidden", named, "not known"),
        "broad types named": mean("broad", named),
        "types alone named": mean("alone", named),
        "types alone named wrongly": mean("alone", lambda case: (case["named"] & ~case["right"]).mean()),
        "foreign cells named": mean("foreign", named),
        "shuffled cells named": mean("shuffled", named),
        "doublets named": mean("doublets", named, "not known"),
        "singlets called doublet": mean("doublets", lambda case: (case["doublet"] > 0.5).mean(), "known"),
    })  # fmt: skip


def terms_of(adapted: bool) -> dict[str, list[str]]:
    return {name: list(getattr(PARAMETERS, name)) for name in REGRESSIONS[adapted]}


def fit_regressions(data: Data) -> None:
    for adapted, cells in cell_tables(data).items():
        terms = terms_of(adapted)
        flat, chances = predicted(cells[cells["weight"] > 0], cells, terms)
        for (name, features), part in zip(terms.items(), Likelihood(cells, terms).split(flat), strict=True):
            print(f"    {name}={dict(zip(features, part.round(2).tolist(), strict=True))},")
        if adapted:
            print(f"    novel_exponent={chances['exponent'].iloc[0]},")
        fits = {"fitted to all": chances, "studies left out": left_out(cells, terms)}
        print(pd.DataFrame({name: figures(cells, chances) for name, chances in fits.items()}).round(3), "\n")


def macro_f1s(cases: Iterable[Case], changes: dict[str, dict[str, float]]) -> pd.DataFrame:
    """Return pairs x changes, after a first column for the present parameters."""

    def score(case: Case, change: dict[str, float]) -> float:
        truth, found = evidence(case, replace(PARAMETERS, **change))
        return f1_score(truth, found[True].log_odds.argmax(axis=1), labels=np.unique(truth), average="macro")

    changes, rows = {"present": {}} | changes, {}
    for number, case in enumerate(cases):
        scores = parallel_map(lambda change, case=case: score(case, change), list(changes.values()), 2, "Labelling")
        rows[number, min(case.studies), case.test, case.kind] = dict(zip(changes, scores, strict=True))
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["case", "studies", "test", "kind"])


def fit_settings(data: Data) -> None:
    """Try each parameter larger and smaller. Take the best change, if it gains enough; run again until none does."""
    changes = {}
    for name in SEARCHED:
        present = getattr(PARAMETERS, name)
        for value in (type(present)(present / 1.5), type(present)(present * 1.5)):
            changes[f"{name}={value:.4g}"] = {name: value}
    scores = macro_f1s(data.pairs(), changes)

    def choice(table: pd.DataFrame) -> str:
        gains = table.mean() - table["present"].mean()
        return gains.idxmax() if gains.max() > LEAST_GAIN else "present"

    honest = pd.concat(own[choice(scores.drop(own.index))] for _, own in scores.groupby("studies"))
    print((scores.mean() - scores["present"].mean()).sort_values().round(4).to_string(), f"\nChoose: {choice(scores)}")
    both = pd.DataFrame({"present": scores["present"], "chosen without the studies": honest})
    print(both.groupby(["test", "kind"]).mean().round(3))


def fit_noise(data: Data) -> None:
    """Take the value that is best for the real pairs and the simulated atlases, which count equally."""
    changes = {f"half_noise={value}": {"half_noise": value} for value in (0.025, 0.05, 0.1, 0.2, np.inf)}
    scores = macro_f1s([*data.pairs(), *atlases()], changes).drop(columns="present")
    print(scores.groupby(["test", "kind"]).mean().round(3).to_string())
    print("Choose:", scores.groupby(scores.index.get_level_values("test") == "atlas").mean().mean().idxmax())


def ablate(data: Data) -> None:
    """Print what is lost without each part, in each group of studies, and in how many groups the part helps."""
    scores = macro_f1s(data.pairs(), MECHANISMS)
    lost = scores.rsub(scores.pop("present"), axis=0).groupby("studies").mean().T
    print(
        "Macro-F1 lost\n",
        lost.assign(mean=lost.mean(axis=1), helps=(lost > LEAST_GAIN).sum(axis=1)).round(3).to_string(),
    )
    cells, terms = cell_tables(data)[True], terms_of(adapted=True)
    flat, rows = Likelihood(cells.iloc[::3], terms).fit(), {}
    for name, features in terms.items():
        for feature in features[:-1]:
            fewer = terms | {name: [other for other in features if other != feature]}
            refitted = Likelihood(cells.iloc[::3], fewer).fit()
            rows[name, feature] = {
                group: 1000 * (Likelihood(own, fewer).loss(refitted)[0] - Likelihood(own, terms).loss(flat)[0])
                for group in groups_of(cells["studies"])
                if len(own := cells[cells["studies"].map(frozenset([group]).issubset)])
            }
    lost = pd.DataFrame.from_dict(rows, orient="index")
    print("Log-likelihood lost, x 1,000\n", lost.assign(helps=(lost > 0).sum(axis=1)).round(2).to_string())


if __name__ == "__main__":
    jobs = {"regressions": fit_regressions, "settings": fit_settings, "noise": fit_noise, "ablate": ablate}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("job", choices=jobs)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # Some references have tiny types, and some queries few genes.
    logging.getLogger("sclabel").setLevel(logging.ERROR)
    jobs[options.job](Data(options.data))
