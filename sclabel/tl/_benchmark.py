"""Which method to believe on a reference."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sclabel._classifiers.logistic import Logistic
from sclabel._evaluation import folds
from sclabel._evaluation.experiments import Methods, name_classifiers, reference_groups, report_failures
from sclabel._inputs.pairing import Genes, choose_genes
from sclabel._inputs.reference import LabelColumns, OpenReference, References, prepare_reference
from sclabel._labels.columns import MISSING
from sclabel._labels.groups import Rename
from sclabel._util.messages import heard, warn
from sclabel._util.options import check_count
from sclabel._util.typing import Ints, Orthologs
from sclabel._workflows.classify import Seed, draw_seed

_COLUMNS = (
    "macro_f1",
    "macro_f1_min",
    "macro_f1_max",
    "accuracy",
    "unknown",
    "macro_f1_best",
    "accuracy_best",
    "calibration_error",
    "confidence_auroc",
    "seconds",
)


def benchmark(
    reference: References,
    labels: LabelColumns,
    *,
    batch_key: str | None = None,
    methods: Methods = ("default", "singler"),
    n_folds: int = 5,
    genes: Genes = None,
    rename: Rename = None,
    layer: str | None = None,
    orthologs: Orthologs = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Return a table of which method to believe on this reference, best first.

    Whole donors or batches are held out in turn and labelled from the rest. Everything, the choice of genes included,
    is fitted inside the fold. Logistic regression is always added as the baseline. ``"Unknown"`` earns nothing, and a
    method that fails is a row with its error. Nothing is written into `reference`, which may hold counts or log values.

    Parameters
    ----------
    reference
        Labelled cells, or a list of such references.
    labels
        The column of ``reference.obs`` that holds the types, or one for each of several references.
    batch_key
        The column of ``reference.obs`` with the donor or batch. Without it, each of several references is a batch; a
        single one is split at random, with a warning, since that flatters every method.
    methods
        One or several methods of :func:`transfer`, or a mapping from your own names to them.
    n_folds
        With more batches than this, several are held out together.
    genes
        A number of Pearson genes, chosen in each fold, or a list of genes.
    rename
        Maps old type names to new ones before anything is fitted. ``None`` leaves a type out.
    layer
        The layer to read, or ``"raw"``.
    orthologs
        Pairs of gene names, for references from two species.
    rng
        A seed or a generator.
    n_jobs
        The number of threads. By default all usable cores.

    Returns
    -------
    A row for each method, indexed by its name. :doc:`/evaluating` defines the columns.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> table = sl.tl.benchmark([query, reference], "cell_type")
    >>> sorted(table.index)
    ['default', 'logistic', 'singler']
    """
    check_count("n_folds", n_folds, 2)
    classifiers, seed = name_classifiers(methods), draw_seed(rng)
    classifiers.setdefault(Logistic.name, Logistic())
    opened = prepare_reference(reference, labels, layer=layer, n_jobs=n_jobs, rename=rename, orthologs=orthologs)
    columns, n_genes = choose_genes(opened, genes, np.arange(opened.reference.cells.n_genes))
    full = replace(opened.reference, cells=opened.reference.cells.select(columns))
    batches, types = _batches(reference, batch_key, opened), list(full.types)
    if batches is None:
        homes = folds.folds_at_random(full.labels, n_folds, seed)
    else:
        homes = folds.folds_by_batch(batches, n_folds)
    held = folds.hold_out(full, homes, batches)
    with heard():
        rows = [folds.cross_validate(name, method, held, types, seed, n_genes) for name, method in classifiers.items()]
    table = pd.DataFrame(rows, index=pd.Index(list(classifiers), name="method"))
    table["majority_accuracy"] = folds.majority_accuracy(held, types)
    table = table.reindex(columns=[*_COLUMNS, "majority_accuracy", *(folds.RECALL + name for name in types), "error"])
    report_failures(table.index, table["error"])
    return table.sort_values("macro_f1", ascending=False, kind="stable")


def _batches(references: References, batch_key: str | None, opened: OpenReference) -> Ints | None:
    if batch_key is None:
        if len(opened.rows) > 1:
            return opened.reference.sources
        warn(
            "Without batch_key the cells are split at random, so every method is tested on donors that it has seen, "
            "and looks better than it will on new ones. Name the column of reference.obs with the donor or batch."
        )
        return None
    batches = reference_groups(references, batch_key, "batch_key", opened.rows)
    if len(batches.names) < 2:
        raise ValueError(
            f"batch_key={batch_key!r} has fewer than two values, so no batch can be held out. Name another column, or "
            "leave batch_key out for a random split."
        )
    if n_missing := (batches.codes == MISSING).sum():
        warn(f"batch_key={batch_key!r} is missing for {n_missing:,} cells. They are held out together, as one batch.")
    return batches.codes
