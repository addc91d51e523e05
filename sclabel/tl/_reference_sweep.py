"""The reference-design experiments."""

from anndata import AnnData

from sclabel._evaluation.experiments import Methods
from sclabel._evaluation.sweep import Counts, run_sweep
from sclabel._inputs.pairing import Genes
from sclabel._inputs.reference import LabelColumns, References
from sclabel._labels.groups import Rename
from sclabel._labels.hierarchy import HierarchyLike
from sclabel._util.typing import Orthologs
from sclabel._workflows.classify import Seed


def reference_sweep(
    adata: AnnData,
    reference: References,
    labels: LabelColumns,
    *,
    truth: str,
    methods: Methods = "default",
    max_cells: Counts = None,
    n_genes: Counts = None,
    n_repeats: int = 20,
    bootstrap: bool = False,
    source_key: str | None = None,
    genes: Genes = None,
    batch_key: str | None = None,
    hierarchy: HierarchyLike | None = None,
    rename: Rename = None,
    layer: str | None = None,
    reference_layer: str | None = None,
    orthologs: Orthologs = None,
    min_genes: int | None = None,
    key_added: str = "reference_sweep",
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> None:
    """Measure how the design of a reference changes the labels (Mölbert & Haghverdi 2023).

    Every method labels `adata` with every number of genes: from the full reference, from `n_repeats` subsets for each
    cap, and from each source alone if there are several. Within a repeat the subsets are nested, and all methods see
    the same ones. Each run is judged as by :func:`evaluate`; one that fails is a row with its error.

    Two long tables go into ``uns[key_added]``: ``sl.get.metrics(adata, key_added)`` has a row for each run, and
    ``which="per_type"`` one for each run and true type. :doc:`/evaluating` defines the columns. Arguments that are not
    described here are those of :func:`transfer` and :func:`evaluate`, and so are the input scales.

    Parameters
    ----------
    truth
        The column of ``adata.obs`` with the known labels.
    methods
        One or several methods of :func:`transfer`, or a mapping from your own names to them.
    max_cells
        The caps on the number of cells of each type. By default those of 10, 38, 100, 250, 500, 1,000, 1,500, 2,000 and
        3,000 that cut anything.
    n_genes
        The numbers of Pearson genes, chosen afresh for each subset. ``None`` leaves the choice to the method.
    n_repeats
        The number of subsets for each cap, and of bootstraps.
    bootstrap
        Also run :func:`weighted_bootstrap`, on the full reference and on each source.
    source_key
        The column of ``reference.obs`` that says where each cell came from, as :func:`sclabel.pp.mosaic` writes it. In
        a list or a mapping of references, each is a source.
    genes
        A curated list, to which all runs are held.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.reference_sweep(query, reference, "cell_type", truth="cell_type", max_cells=[10, 30], n_repeats=3)
    >>> sl.get.metrics(query, "reference_sweep")["design"].value_counts().to_dict()
    {'capped': 6, 'full': 1}
    """
    run_sweep(
        adata,
        reference,
        labels,
        truth=truth,
        methods=methods,
        max_cells=max_cells,
        n_genes=n_genes,
        n_repeats=n_repeats,
        bootstrap=bootstrap,
        source_key=source_key,
        genes=genes,
        batch_key=batch_key,
        hierarchy=hierarchy,
        rename=rename,
        layer=layer,
        reference_layer=reference_layer,
        orthologs=orthologs,
        min_genes=min_genes,
        key_added=key_added,
        rng=rng,
        n_jobs=n_jobs,
    )
