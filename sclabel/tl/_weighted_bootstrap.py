"""The vote over capped references."""

import functools

from anndata import AnnData

from sclabel._inputs.pairing import Genes, pair
from sclabel._inputs.reference import LabelColumns, References
from sclabel._util.options import check_count
from sclabel._util.typing import Orthologs
from sclabel._workflows.bootstrap import bootstrap, bootstrap_caps
from sclabel._workflows.classify import Method, Seed, as_classifier, draw_seed
from sclabel._workflows.destination import Destination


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
    destination = Destination.of(adata, key_added, groupby, batch_key)
    classifier, seed = as_classifier(method), draw_seed(rng)
    if max_cells is not None:
        check_count("max_cells", max_cells)
    pairing = pair(adata, reference, labels, genes, layer, reference_layer, orthologs, min_genes, n_jobs)
    destination.reserve(len(pairing.reference.types))
    vote = functools.partial(
        bootstrap, classifier, seed=seed, n_genes=pairing.n_genes, max_cells=max_cells, weighted=weighted
    )
    calls = pairing.query.label(vote, pairing.reference, destination.batches)
    caps = bootstrap_caps(pairing.reference.sizes, max_cells)
    params = {
        "labels": labels,
        "genes": pairing.n_genes,
        "layer": layer,
        "rng": seed,
        "weighted": weighted,
        "caps": caps,
    }
    destination.write(calls, pairing.query, pairing.reference.types, classifier, params)
