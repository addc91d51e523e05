"""From a labelled reference to a model."""

from collections.abc import Sequence

import numpy as np

from sclabel._classifiers.default import Default
from sclabel._inputs.embedding import Embedding
from sclabel._inputs.levels import LevelColumns, level_names, read_levels
from sclabel._inputs.pairing import Genes, choose_genes
from sclabel._inputs.reference import LabelColumns, References, prepare_reference
from sclabel._labels.source_table import SourceRename
from sclabel._model.model import Model
from sclabel._model.profile import Profile
from sclabel._util.typing import Orthologs
from sclabel._workflows import classify
from sclabel._workflows.classify import Method, Seed
from sclabel._workflows.reference_fit import quick_default


def fit_model(
    reference: References,
    labels: LabelColumns,
    *,
    method: Method,
    rename: SourceRename = None,
    genes: Genes,
    hierarchy: LevelColumns,
    basis: str | None,
    obs: str | Sequence[str],
    description: str | None,
    citation: str | None,
    layer: str | None,
    orthologs: Orthologs,
    rng: Seed,
    n_jobs: int | None,
) -> Model:
    """Open the reference, fit the method, and keep what is needed to check a query later."""
    notes = {name: text for name, text in (("description", description), ("citation", citation)) if text is not None}
    for name, text in notes.items():
        if not isinstance(text, str):
            raise TypeError(f"{name} must be one string, not {text!r}.")
    classifier = classify.as_classifier(method)
    if basis is None and len(obs):
        raise ValueError("obs= names columns to carry along a map. Pass basis= too, such as 'X_umap'.")
    embedding = None if basis is None else Embedding.of(reference, basis, obs)
    seed = classify.draw_seed(rng)
    opened = prepare_reference(reference, labels, layer=layer, n_jobs=n_jobs, rename=rename, orthologs=orthologs)
    levels = read_levels(reference, level_names(hierarchy), opened.reference, opened.rows)
    columns, n_genes = choose_genes(opened, genes, np.arange(len(opened.var)))
    state = classify.fit(classifier, opened.reference, seed, n_genes, columns)
    default_state = None if isinstance(classifier, Default) else quick_default(opened.reference)
    profile = Profile.of(opened.reference)
    held = None if embedding is None else embedding.summarised(opened.reference, opened.rows[0], seed, columns)
    types, info = opened.reference.types, opened.info | notes
    return Model(classifier, types, opened.var, state, profile, info, default_state, levels, held)
