"""SingleR, Seurat and CelliD."""

import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

import anndata as ad
import joblib
import numpy as np
from harness import Inputs, Race, SelfTimed, job
from scipy import io, sparse, stats
from scipy.sparse.linalg import svds

import sclabel as sl

SEURAT = """
suppressPackageStartupMessages(library(Seurat))
load <- function(name) {
  values <- as(Matrix::readMM(paste0(name, ".mtx")), "CsparseMatrix")
  dimnames(values) <- list(paste0("g", seq_len(nrow(values))), paste0(name, seq_len(ncol(values))))
  CreateSeuratObject(values)
}
reference <- NormalizeData(load("reference"), verbose = FALSE)
query <- NormalizeData(load("query"), verbose = FALSE)
seconds <- system.time({
  reference <- FindVariableFeatures(reference, verbose = FALSE)
  anchors <- FindTransferAnchors(reference, query, dims = 1:30, verbose = FALSE)
  result <- TransferData(anchors, readLines("labels.txt"), dims = 1:30, verbose = FALSE)
})[["elapsed"]]
writeLines(c(seconds, result$predicted.id), "result.txt")
"""


def ours(query: ad.AnnData, reference: ad.AnnData, method: object) -> np.ndarray:
    sl.tl.transfer(query, reference, "cell_type", method=method)
    return np.asarray(query.obs["transfer_best"])


def same_labels(labels: np.ndarray, theirs: object) -> str:
    return f"{np.mean(labels == np.asarray(getattr(theirs, 'labels', theirs))):.1%} of labels"


def singler_race(inputs: Inputs, rule: str, n_cells: int) -> Race:
    import singler

    reference, query = inputs.cells(5_000), inputs.cells(n_cells, seed=1)
    genes, labels = list(reference.var_names), list(reference.obs["cell_type"])
    # The peer has no Wilcoxon rule. It is handed our markers, and so is spared the time to choose them.
    options = {"markers": wilcoxon_markers(reference)} if rule == "wilcox" else {}

    def peer() -> object:
        features = {"test_features": genes, "ref_features": genes}
        return singler.annotate_single(
            query.X.T, reference.X.T, labels, **features, train_args=options, num_threads=joblib.cpu_count()
        ).column("best")

    method = sl.methods.SingleR(de_method=rule)
    return Race(functools.partial(ours, query, reference, method), {"Python singler": peer}, 5, same_labels)


def wilcoxon_markers(reference: ad.AnnData) -> dict[str, dict[str, list[str]]]:
    from sclabel._classifiers.singler.markers import pairwise_markers
    from sclabel._matrix.cells import Cells

    types, labels = np.unique(reference.obs["cell_type"], return_inverse=True)
    markers = {first: {second: [] for second in types} for first in types}
    for first, second, gene in pairwise_markers(Cells.of(reference.X), labels, "wilcox", None):
        markers[types[first]][types[second]].append(reference.var_names[gene])
    return markers


@job("`transfer`, SingleR with classic markers: 5,000 x 3,000 cells")
def singler_classic(inputs: Inputs) -> Race:
    return singler_race(inputs, "classic", 3_000)  # The peer would need minutes for 30,000.


@job("`transfer`, SingleR with Wilcoxon markers: 5,000 x 30,000 cells")
def singler_wilcox(inputs: Inputs) -> Race:
    return singler_race(inputs, "wilcox", 30_000)


def r_has_seurat() -> bool:
    check = ["Rscript", "-e", "library(Seurat)"]
    return bool(shutil.which("Rscript")) and subprocess.run(check, capture_output=True).returncode == 0


def r_seurat(query: ad.AnnData, reference: ad.AnnData) -> SelfTimed:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for side, cells in {"query": query, "reference": reference}.items():
            io.mmwrite(folder / f"{side}.mtx", sparse.coo_array(cells.X.T))
        (folder / "labels.txt").write_text("".join(f"{label}\n" for label in reference.obs["cell_type"]))
        (folder / "run.R").write_text(SEURAT)
        subprocess.run(["Rscript", "run.R"], cwd=folder, check=True, capture_output=True)
        seconds, *labels = (folder / "result.txt").read_text().splitlines()
    timed = SelfTimed(seconds)
    timed.labels = labels
    return timed


@job("`transfer`, Seurat: 5,000 x 10,000 cells")
def seurat(inputs: Inputs) -> Race:
    reference, query = inputs.cells(5_000, log=False), inputs.cells(10_000, log=False, seed=1)
    peers = {"R Seurat": functools.partial(r_seurat, query, reference)} if r_has_seurat() else {}
    return Race(functools.partial(ours, query, reference, "seurat"), peers, 5, same_labels)


def plain_mca(cells: ad.AnnData) -> tuple[np.ndarray, np.ndarray]:
    values = sparse.csr_array(cells.X).toarray()
    fuzzy = (values - values.min(axis=0)) / np.ptp(values, axis=0)
    means = fuzzy.mean(axis=0)
    places = svds((fuzzy - means) / np.sqrt(means * (1 - means)), 50, rng=0)[0] * np.sqrt(len(values))
    return places, fuzzy.T @ places / fuzzy.sum(axis=0)[:, None]


def plain_signatures(places: np.ndarray, genes: np.ndarray) -> np.ndarray:
    distances = (genes**2).sum(axis=1) - 2 * places @ genes.T
    return (distances <= np.partition(distances, 199, axis=1)[:, 199:200]).astype(np.float32)


def plain_cellid(query: ad.AnnData, reference: ad.AnnData) -> np.ndarray:
    types, labels = np.unique(reference.obs["cell_type"], return_inverse=True)
    places, genes = plain_mca(reference)
    sets = plain_signatures(np.array([places[labels == at].mean(axis=0) for at in range(len(types))]), genes)
    overlaps = (plain_signatures(*plain_mca(query)) @ sets.T).astype(int)
    pvalues = stats.hypergeom.sf(np.arange(overlaps.max() + 1) - 1, query.n_vars, 200, 200)[overlaps]
    stats.false_discovery_control(pvalues, axis=1)
    return types[pvalues.argmin(axis=1)]


@job("`transfer`, CelliD: 5,000 x 30,000 cells, 2,000 genes")
def cellid(inputs: Inputs) -> Race:
    reference, query = inputs.cells(5_000), inputs.cells(30_000, seed=1)
    sl.pp.hvg_pearson(reference, n_top_genes=2_000)
    reference, query = (cells[:, reference.var["highly_variable"]].copy() for cells in (reference, query))
    peers = {"plain numpy and scipy": functools.partial(plain_cellid, query, reference)}
    return Race(functools.partial(ours, query, reference, "cellid"), peers, 2, same_labels)
