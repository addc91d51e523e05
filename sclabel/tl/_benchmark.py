"""Which method to believe on a reference."""

import pandas as pd

from sclabel._evaluation.benchmark import run_benchmark
from sclabel._evaluation.experiments import Methods
from sclabel._inputs.pairing import Genes
from sclabel._inputs.reference import LabelColumns, References
from sclabel._labels.groups import Rename
from sclabel._util.typing import Orthologs
from sclabel._workflows.classify import Seed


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
    return run_benchmark(
        reference,
        labels,
        batch_key=batch_key,
        methods=methods,
        n_folds=n_folds,
        genes=genes,
        rename=rename,
        layer=layer,
        orthologs=orthologs,
        rng=rng,
        n_jobs=n_jobs,
    )
