"""The vote over capped references."""

from anndata import AnnData

from sclabel._inputs.pairing import Genes
from sclabel._inputs.reference import LabelColumns, References
from sclabel._util.typing import Orthologs
from sclabel._workflows.bootstrap import run_bootstrap
from sclabel._workflows.classify import Method, Seed


def weighted_bootstrap(
    adata: AnnData,
    reference: References,
    labels: LabelColumns,
    *,
    method: Method = "default",
    max_cells: int | None = None,
    weighted: bool = True,
    genes: Genes = None,
    batch_key: str | None = None,
    groupby: str | None = None,
    layer: str | None = None,
    reference_layer: str | None = None,
    orthologs: Orthologs = None,
    min_genes: int | None = None,
    key_added: str = "weighted_bootstrap",
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> None:
    """Label cells by a vote over references capped at the size of each type (Mölbert & Haghverdi 2023).

    The method runs once for each distinct type size `c`, on at most `c` cells of every type, drawn without
    replacement. A call of a type with `n` cells weighs ``1 / (|n - c| + 1)``, which raises the recall of rare types at
    some cost in precision. An abstention weighs nothing, and a cell is ``"Unknown"`` only if every run abstains.

    The scores are each type's share of the weight, and the confidence is the winner's.
    ``sl.get.scores(adata, key, which="agreement")`` is the share of runs that agree. The other arguments and the result
    are those of :func:`transfer`; a number of `genes` is chosen afresh for each subset.

    Parameters
    ----------
    max_cells
        Takes the place of all larger caps.
    weighted
        If false, all runs weigh the same. The authors' scripts then weigh by type size instead.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.weighted_bootstrap(query, reference, "cell_type", method="logistic")
    """
    run_bootstrap(
        adata,
        reference,
        labels,
        method=method,
        max_cells=max_cells,
        weighted=weighted,
        genes=genes,
        batch_key=batch_key,
        groupby=groupby,
        layer=layer,
        reference_layer=reference_layer,
        orthologs=orthologs,
        min_genes=min_genes,
        key_added=key_added,
        rng=rng,
        n_jobs=n_jobs,
    )
