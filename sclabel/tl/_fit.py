"""Training once, to label later."""

from collections.abc import Sequence

from sclabel._inputs.levels import LevelColumns
from sclabel._inputs.pairing import Genes
from sclabel._inputs.reference import LabelColumns, References
from sclabel._labels.source_table import SourceRename
from sclabel._model.model import Model
from sclabel._util.typing import Orthologs
from sclabel._workflows.classify import Method, Seed
from sclabel._workflows.fit import fit_model


def fit(
    reference: References,
    labels: LabelColumns,
    *,
    method: Method = "default",
    rename: SourceRename = None,
    genes: Genes = None,
    hierarchy: LevelColumns = None,
    basis: str | None = None,
    obs: str | Sequence[str] = (),
    description: str | None = None,
    citation: str | None = None,
    layer: str | None = None,
    orthologs: Orthologs = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> Model:
    """Fit a method to a reference, for :func:`transfer` to use in its place.

    The other arguments are those of :func:`transfer`; `layer` is the reference's. For a query that has all of the
    reference's genes, the model gives the result that the reference would. See :doc:`/models` for other queries, and
    for what the file holds.

    Parameters
    ----------
    basis
        An embedding in ``reference.obsm``, such as ``"X_umap"``, for :func:`project` to place cells on. The model holds
        it as means of five or more cells.
    obs
        Numeric columns of ``reference.obs`` that :func:`project` is to carry over.
    description
        What the reference is: its species, tissue and protocol, say. The model shows it, and results record it.
    citation
        What users of the model should cite, shown and recorded likewise.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> model = sl.tl.fit(reference, "cell_type")
    >>> sl.tl.transfer(query, model)
    """
    return fit_model(
        reference,
        labels,
        method=method,
        rename=rename,
        genes=genes,
        hierarchy=hierarchy,
        basis=basis,
        obs=obs,
        description=description,
        citation=citation,
        layer=layer,
        orthologs=orthologs,
        rng=rng,
        n_jobs=n_jobs,
    )
