"""Measure ``annotate`` with nothing brought: ``python benchmarks/naming_checks.py DATA``."""

import argparse
import logging
import warnings
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from fit_naming import calibration_error
from naming_cases import CELL_FILES, UNSEEN_FILES, cell_files, cluster_files, verdicts

import sclabel as sl
from sclabel._markers.builtin.tables import cell_types

ROWS = {kind.name: at for at, kind in enumerate(cell_types())} | {"Unknown": len(cell_types())}
MIXTURES = 4
"""For each data set."""


def judged(adata: ad.AnnData, groupby: str | None = None) -> dict[str, float]:
    """Name the rows and compare them with their terms. A hit is the true type or a finer one."""
    sl.tl.annotate(adata, groupby=groupby)
    obs = adata.obs[adata.obs["term"] != ""]
    obs = obs if groupby is None else obs.drop_duplicates(groupby)
    calls = pd.concat(
        verdicts(term)
        .iloc[[ROWS[name] for name in rows["annotate"]]]
        .assign(confidence=rows["annotate_confidence"].to_numpy(), unknown=(rows["annotate"] == "Unknown").to_numpy())
        for term, rows in obs.groupby("term")
    ).reset_index(drop=True)
    figures = calls[["agreement", "hit", "wrong", "unknown"]].mean().to_dict()
    return figures | {"calibration error": calibration_error(calls[~calls["unknown"]])}


def doublets(adata: ad.AnnData, rng: np.random.Generator) -> dict[str, float]:
    """Add one cluster at a time that is 30 to 70% of each of two clusters of different lineages."""
    terms = adata.obs["term"].to_numpy()
    sl.tl.annotate(adata)
    labels, means = adata.obs["annotate"].to_numpy(), adata.X / adata.X.sum(axis=1, keepdims=True)
    pairs = rng.choice(np.flatnonzero(terms != ""), (10 * MIXTURES, 2))
    found = []
    for pair in [pair for pair in pairs if verdicts(terms[pair[0]])["wrong"][ROWS[labels[pair[1]]]]][:MIXTURES]:
        share = rng.uniform(0.3, 0.7)
        mixed = ad.AnnData(1e4 * np.vstack([means, [share, 1 - share] @ means[pair]]), var=adata.var)
        sl.tl.annotate(mixed)
        found.append(mixed.obs["annotate_status"].iloc[-1] == "doublet")
    flagged = (adata.obs["annotate_status"] == "doublet")[terms != ""]
    return {"doublets found": np.mean(found or np.nan), "singlets flagged": flagged.mean()}


def show(title: str, rows: dict[str, dict[str, float]]) -> None:
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(title, table.round(3).to_string(), sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with naming/ and cells/")
    data, rng = parser.parse_args().data, np.random.default_rng(0)
    logging.getLogger("sclabel").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    show("Cells", {name: judged(adata) for name, _, adata in cell_files(data, CELL_FILES)})
    unseen = {name: adata for name, _, adata in cell_files(data, UNSEEN_FILES)}
    show("Cells of studies that nothing is fitted to", {name: judged(adata) for name, adata in unseen.items()})
    show("Their types, as clusters", {name: judged(adata, "shared_type") for name, adata in unseen.items()})
    show("Clusters", {name: judged(adata) | doublets(adata, rng) for name, _, adata in cluster_files(data)})


if __name__ == "__main__":
    main()
