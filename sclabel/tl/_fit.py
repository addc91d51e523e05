"""Training once, to label later."""

from dataclasses import replace

import numpy as np

from sclabel._classifiers.default import Default
from sclabel._inputs.pairing import Genes, choose_genes
from sclabel._inputs.reference import LabelColumns, References, prepare_reference
from sclabel._model.model import Model
from sclabel._model.profile import Profile
from sclabel._util.typing import Orthologs
from sclabel._workflows import classify
from sclabel._workflows.classify import Method, Seed
from sclabel._workflows.reference_fit import quick_default


def fit(
    reference: References,
    labels: LabelColumns,
    *,
    method: Method = "default",
    genes: Genes = None,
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
    notes = {name: text for name, text in (("description", description), ("citation", citation)) if text is not None}
    for name, text in notes.items():
        if not isinstance(text, str):
            raise TypeError(f"{name} must be one string, not {text!r}.")
    classifier = classify.as_classifier(method)
    opened = prepare_reference(reference, labels, layer=layer, n_jobs=n_jobs, orthologs=orthologs)
    columns, n_genes = choose_genes(opened, genes, np.arange(len(opened.var)))
    chosen = replace(opened.reference, cells=opened.reference.cells.select(columns))
    fitted = classify.fit(classifier, chosen, classify.draw_seed(rng), n_genes)
    state = fitted.state | {"genes": columns[fitted.genes]}
    default_state = None if isinstance(classifier, Default) else quick_default(opened.reference)
    profile = Profile.of(opened.reference)
    return Model(classifier, chosen.types, opened.var, state, profile, opened.info | notes, default_state)
