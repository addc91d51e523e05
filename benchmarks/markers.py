"""Accuracy of ``tl.annotate`` beside GSVA and ScType's formula: ``uv run python benchmarks/markers.py DATA``."""

import argparse
import itertools
import logging
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from marker_truth import TEXTBOOK, right_sets
from scipy import sparse
from sklearn.metrics import average_precision_score, roc_auc_score

import sclabel as sl

METHODS = {"default": "sclabel", "gsva": "GSVA", "sctype": "ScType"}
BLOOD = ["pbmc3k", "kang_ctrl", "kang_stim", "zheng_sorted"]
SCTYPE_BAR = 0.25
"""ScType calls a cluster unknown when its summed score is below a quarter of its cells."""


@dataclass(frozen=True)
class Task:
    """Rows to label, as linear values with their type in ``obs["truth"]``, and the markers to label them by."""

    name: str
    adata: ad.AnnData
    markers: sl.Markers
    exact: bool = True
    """The true type is the name of a set. Otherwise `right_sets` finds the sets."""

    def rows(self, rows: object) -> "Task":
        return replace(self, adata=self.adata[rows].copy())

    def truth(self) -> np.ndarray:
        """Return rows x sets: whether the set is right."""
        types = self.adata.obs["truth"].fillna("")
        right = {name: {name} if self.exact else right_sets(name, self.markers) for name in types.unique()}
        return np.array([[name in right[truth] for name in self.markers] for truth in types])

    def types(self, at_least: int = 1) -> list[str]:
        counts = self.adata.obs["truth"][self.truth().any(axis=1)].value_counts()
        return sorted(counts.index[counts >= at_least])


def cluster_tasks(data: Path) -> Iterator[Task]:
    for folder in sorted((data / "clusters").iterdir()):
        table = pd.read_csv(folder / "expression.tsv.gz", sep="\t", index_col=0).T
        # The default reads either scale, but ScType's formula is given linear values.
        adata = ad.AnnData(2**table - 1 if folder.name in ("cortex_tasic", "intestine_haber") else table)
        adata.obs["truth"] = pd.read_csv(folder / "gold.tsv", sep="\t", index_col=0)["gene_set"]
        yield Task(folder.name, adata, sl.read_markers(folder / "markers.gmt"))


def blood_tasks(data: Path) -> Iterator[Task]:
    databases = {
        "Azimuth": sl.read_markers(data / "markers/azimuth_pbmc_l2.csv"),
        "ScType": sl.read_markers(data / "markers/ScTypeDB_full.xlsx", tissue="Immune system"),
        "textbook": sl.Markers(TEXTBOOK),
    }
    for file in BLOOD:
        adata = ad.read_h5ad(data / f"cells/{file}.h5ad")
        adata.obs["truth"] = adata.obs["shared_type"].astype(object)
        if file.startswith("kang"):  # Its platelets and erythroid cells look like doublets.
            adata.obs.loc[adata.obs["truth"].isin(["Platelet", "Erythroid"]), "truth"] = np.nan
        for name, markers in databases.items():
            yield Task(f"{file}, {name} markers", adata, markers, exact=False)


def sctype(adata: ad.AnnData, markers: sl.Markers) -> pd.DataFrame:
    """ScType's formula (Ianevski 2022): z-scores, weighed by how few sets list the gene, over the root of the size."""
    weights = markers.to_frame().assign(gene=lambda table: table["gene"].str.upper())
    signs = np.sign(weights.pivot_table(index="gene", columns="type", values="weight")).fillna(0)
    signs = signs.reindex(columns=list(markers), fill_value=0)
    genes = adata.var_names.str.upper()
    measured = genes.isin(signs.index) & ~genes.duplicated()
    signs, counts = signs.loc[genes[measured]].to_numpy(), sparse.csr_array(adata.X)
    values = np.log1p(1e4 * counts[:, measured].toarray() / counts.sum(axis=1)[:, None])
    z = (values - values.mean(axis=0)) / (values.std(axis=0, ddof=1) + 1e-12)
    z *= np.minimum(1, (len(markers) - (signs > 0).sum(axis=1)) / (len(markers) - 1))
    positive, negative = (z @ side / np.sqrt(np.maximum(side.sum(axis=0), 1)) for side in (signs > 0, signs < 0))
    return pd.DataFrame(positive - negative, columns=list(markers))


def label(task: Task, method: str) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the scores, and for each row whether its top set is right (a tie is not) and what the method said."""
    if method == "sctype":
        scores = sctype(task.adata, task.markers).to_numpy()
        said = {"assigned": scores.max(axis=1) >= SCTYPE_BAR, "confidence": np.nan, "novelty": -scores.max(axis=1)}
    else:
        sl.tl.annotate(task.adata, task.markers, method=method)
        scores, labels = sl.get.scores(task.adata, "annotate").to_numpy(), sl.get.labels(task.adata, "annotate")
        said = {name: labels[name].to_numpy() for name in ("confidence", "novelty")}
        said["assigned"] = (labels["status"] == "assigned").to_numpy()
    scores, truth = np.nan_to_num(scores, nan=np.nanmin(scores) - 1), task.truth()
    right = np.where(truth, scores, -np.inf).max(axis=1) > np.where(truth, -np.inf, scores).max(axis=1)
    rows = {"truth": task.adata.obs["truth"].to_numpy(), "known": truth.any(axis=1), "right": right}
    return scores, pd.DataFrame(rows | said)


def calibration_error(rows: pd.DataFrame) -> float:
    """Return the mean gap between confidence and accuracy, over five bins of confidence."""
    gaps = (rows["confidence"] - rows["right"]).groupby((rows["confidence"] * 5).clip(upper=4) // 1)
    return gaps.sum().abs().sum() / len(rows)


def show(title: str, lines: Iterable[dict[str, object]]) -> None:
    table = pd.DataFrame(lines).fillna("").map(lambda value: f"{value:.3f}" if isinstance(value, float) else str(value))
    print(f"\n{title}\n")
    for line in [table.columns, ["---"] * table.shape[1], *table.to_numpy()]:
        print(f"| {' | '.join(line)} |", flush=True)


def own_markers(tasks: list[Task]) -> Iterator[dict[str, object]]:
    results = []
    for task, (method, name) in itertools.product(tasks, METHODS.items()):
        scores, rows = label(task, method)
        pooled = task.truth()[rows["known"]].ravel(), scores[rows["known"]].ravel()
        areas = roc_auc_score(*pooled), average_precision_score(*pooled)
        results.append((task.name, name, rows["known"].sum(), rows["right"].sum(), *areas))
    table = pd.DataFrame(results, columns=["benchmark", "method", "n", "right", "roc", "ap"])
    for benchmark, part in [*table.groupby("benchmark"), ("All", table)]:
        line: dict[str, object] = {"Benchmark": benchmark, "Clusters": part["n"].sum() // len(METHODS)}
        for name, own in part.groupby("method", sort=False):
            line[name] = f"{own['right'].sum()}; {own['roc'].mean():.3f}; {own['ap'].mean():.3f}"
        yield line


def compare(title: str, tasks: Iterable[Task]) -> dict[str, object]:
    """One line: each method's accuracy over all rows that have a right set, then how the default's calls fare."""
    tasks = list(tasks)
    methods = METHODS if min(task.adata.n_obs for task in tasks) > 1 else ["default"]
    rows = {method: pd.concat([label(task, method)[1] for task in tasks]).query("known") for method in methods}
    ours = rows["default"]
    return {
        "Query": title,
        "Rows": f"{len(ours):,}",
        **{METHODS[method]: table["right"].mean() for method, table in rows.items()},
        "Assigned": ours["assigned"].mean(),
        "Right if assigned": ours.query("assigned")["right"].mean(),
        "Mean confidence": ours["confidence"].mean(),
        "Calibration error": calibration_error(ours),
    }


def without_true_set(title: str, tasks: list[Task]) -> Iterator[dict[str, object]]:
    """Remove each type's sets in turn, and judge that type's rows against all rows of the run with every set."""
    for method, name in METHODS.items():
        known, hidden = [], []
        for task in tasks:
            known.append(label(task, method)[1].query("known"))
            for truth in task.types():
                gone = task.truth()[task.adata.obs["truth"] == truth][0]
                kept = {name: task.markers.weights[name] for name in itertools.compress(task.markers, ~gone)}
                rows = label(replace(task, markers=sl.Markers(kept, weights=kept)), method)[1]
                hidden.append(rows[rows["truth"] == truth])
        rows = pd.concat(known + hidden)
        unknown = 1 - rows.groupby("known")["assigned"].mean()
        yield {
            "Query": title,
            "Method": name,
            "Unknown without the set": unknown[False],
            "Unknown with it": unknown[True],
            "AUROC of novelty": roc_auc_score(~rows["known"], rows["novelty"]),
        }


def subsets(tasks: Iterable[Task], choose: Callable[[Task], Iterable[object]]) -> Iterator[Task]:
    return (task.rows(rows) for task in tasks for rows in choose(task))


def each_type(at_least: int) -> Callable[[Task], Iterable[object]]:
    return lambda task: (task.adata.obs["truth"] == name for name in task.types(at_least))


def at_random(size: int, times: int | None = None) -> Callable[[Task], Iterable[object]]:
    """Deal the rows that have a right set into queries of `size`."""

    def choose(task: Task) -> Iterable[object]:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(task.truth().any(axis=1)))
        return rows[: len(rows) // size * size].reshape(-1, size)[:times]

    return choose


def shortened(task: Task, size: int, seed: int) -> Task:
    """Keep `size` random markers of each set, among those that reach 1 per 10,000 in some cluster."""
    shares = task.adata.X / task.adata.X.sum(axis=1, keepdims=True)
    seen, rng = set(task.adata.var_names[shares.max(axis=0) >= 1e-4].str.upper()), np.random.default_rng(seed)
    usable = {name: [gene for gene in genes if gene.upper() in seen] for name, genes in task.markers.items()}
    return replace(task, markers=sl.Markers({name: rng.permutation(genes)[:size] for name, genes in usable.items()}))


def t_clusters(task: Task) -> Task:
    """Average the sorted T-cell populations, for which any T-cell set is right."""
    cells = task.adata[task.adata.obs["truth"].isin(["CD4 T", "CD8 T"])]
    means = cells.to_df().groupby(cells.obs["cell_type"].astype(str)).mean()
    return replace(task, adata=ad.AnnData(means, obs=pd.DataFrame({"truth": "T cells"}, index=means.index)))


def cluster_queries(tasks: list[Task], blood: list[Task], panglao: sl.Markers) -> Iterator[dict[str, object]]:
    yield compare("All clusters", tasks)
    yield compare("All of PanglaoDB", (replace(task, markers=panglao, exact=False) for task in tasks))
    for size in (10, 5, 2):
        yield compare(f"At most {size} markers a set", (shortened(t, size, seed) for t in tasks for seed in range(3)))
    yield compare("Three or more clusters of one type", subsets(tasks, each_type(3)))
    sorted_cells = [task for task in blood if task.name.startswith("zheng")]
    sorted_cells.append(replace(sorted_cells[0], markers=panglao))
    yield compare("Six sorted T-cell populations", map(t_clusters, sorted_cells))
    yield compare("Two clusters", subsets(tasks, at_random(2)))
    yield compare("One cluster", subsets(tasks, at_random(1)))


def cell_queries(blood: list[Task]) -> Iterator[dict[str, object]]:
    for task in blood:
        yield compare(task.name, [task])
    for database in ("Azimuth", "ScType", "textbook"):
        tasks = [task for task in blood if database in task.name]
        yield compare(f"Each type alone, {database} markers", subsets(tasks, each_type(20)))
    yield compare("One cell", subsets(blood, at_random(1, times=25)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with cells/, clusters/ and markers/")
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=list(METHODS), help="with default")
    arguments = parser.parse_args()
    for method in set(METHODS) - {"default", *arguments.methods}:
        del METHODS[method]
    warnings.simplefilter("ignore")  # Whole databases always name genes that the data lack.
    logging.getLogger("sclabel").setLevel(logging.ERROR)
    tasks, blood = list(cluster_tasks(arguments.data)), list(blood_tasks(arguments.data))
    panglao = sl.read_markers(next((arguments.data / "markers").glob("PanglaoDB*")))
    show("Clusters right; pooled ROC area; pooled average precision", own_markers(tasks))
    show("Share of clusters right", cluster_queries(tasks, blood, panglao))
    show("Share of cells right", cell_queries(blood))
    removed = [without_true_set("Clusters", tasks), *(without_true_set(task.name, [task]) for task in blood[:3])]
    show("With the true set removed", itertools.chain(*removed))


if __name__ == "__main__":
    main()
