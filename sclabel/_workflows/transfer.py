"""From AnnData through a transfer method to the result: check, match, fit, predict, write."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from anndata import AnnData

from sclabel._classifiers.celltypist import CellTypist
from sclabel._classifiers.default import Default
from sclabel._classifiers.spec import Classifier, Reference, State
from sclabel._inputs.expression import open_expression
from sclabel._inputs.levels import LevelColumns, Levels, level_names, read_levels
from sclabel._inputs.pairing import Genes, MatchedBlock, Pairing, Query, match_model, pair
from sclabel._inputs.reference import LabelColumns, References
from sclabel._inputs.samples import find_samples
from sclabel._labels.source_table import SourceRename
from sclabel._matrix.cells import Cells
from sclabel._model.io import holds_model, load_model
from sclabel._model.model import Model
from sclabel._results.calls import Calls
from sclabel._results.evidence import evidence_table
from sclabel._results.levels import FINEST
from sclabel._results.record import ReferenceFit
from sclabel._util.messages import notify, quoted, warn
from sclabel._util.typing import Ints, Orthologs
from sclabel._workflows.classify import Method, Seed, as_classifier, draw_seed, fit, predict
from sclabel._workflows.destination import Destination
from sclabel._workflows.reference_fit import fit_of_calls, fit_of_celltypist, fit_of_sample, quick_default
from sclabel._workflows.selection import MaskObs

_FEWEST_MODEL_GENES = 10


class Trained(NamedTuple):
    """What a method learnt for one block of the query, and the block's cells on the genes that it reads."""

    state: State
    cells: Cells


class Labelled(NamedTuple):
    """A transfer that is done but for storing it."""

    query: Query
    calls: list[Calls]
    """For each block of the query, as are the `batches`."""
    batches: list[Ints | None]
    pairing: Pairing | None
    """None with a model."""
    store: Callable[..., None]
    """Writes the result. ``extra=`` takes further entries for ``uns[key]``."""


def label_query(
    adata: AnnData,
    reference: References | Model | str | os.PathLike[str],
    labels: LabelColumns | None,
    *,
    method: Method | None,
    rename: SourceRename = None,
    genes: Genes,
    batch_key: str | Literal[False] | None,
    groupby: str | None,
    hierarchy: LevelColumns,
    mask_obs: MaskObs,
    layer: str | None,
    reference_layer: str | None,
    orthologs: Orthologs,
    min_genes: int | None,
    key: str,
    rng: Seed,
    n_jobs: int | None,
) -> Labelled:
    """Label `adata` from references or a model. Nothing is written until the caller stores the result."""
    # Check the arguments, before any work.
    destination, seed = Destination.of(adata, key, groupby, batch_key, mask_obs), draw_seed(rng)
    prior = loaded_if_model(reference)
    if isinstance(prior, str | os.PathLike):
        raise TypeError(f"{prior} is not a saved model. A reference must be an AnnData: read it with scanpy first.")
    if isinstance(prior, Model):
        _check_left_out(prior, method, labels=labels, rename=rename, genes=genes, reference_layer=reference_layer)
        classifier = prior.method
    else:
        classifier = as_classifier("default" if method is None else method)
    level_columns, selected = level_names(hierarchy), destination.selection.rows
    levels = levels_of_model(prior, hierarchy) if isinstance(prior, Model) else {}
    if level_columns or levels:
        destination.selection.check_levels([FINEST, *(level_columns or levels)])

    # Match the genes, and fit for each block of the query: there is one, except in an outer join.
    if isinstance(prior, Model):
        expression = open_expression(adata, layer, n_jobs, rows=selected)
        query, types = match_model(expression, prior, orthologs, min_genes), prior.types
        destination.reserve(len(types))
        trained = [restrict_model(prior, block) for block in query.blocks]
    elif labels is None:
        raise TypeError("labels must name the column of reference.obs that holds the cell types.")
    else:
        pairing = pair(
            adata, prior, labels, genes, layer, reference_layer, orthologs, min_genes, n_jobs, selected, rename
        )
        levels = read_levels(prior, level_columns, pairing.reference, pairing.reference_rows)
        query, types = pairing.query, pairing.reference.types
        destination.reserve(len(types))
        trained = [_fit_reference(classifier, pairing, block, seed) for block in query.blocks]

    # Predict, for each batch or for each group of samples that differ.
    calls, found, adapted_to = [], [], []
    for block, learnt in zip(query.blocks, trained, strict=True):
        rows, batches = block.screened.rows, destination.batches
        if batch_key is None and (samples := find_samples(adata, classifier, *learnt, rows, groupby)):
            batches = samples.batches
            found.append(samples.column)
        adapted_to.append(block.screened.batches(batches))
        calls.append(predict(classifier, *learnt, seed, adapted_to[-1]))

    # Explain and judge, by the largest block.
    largest = trained[0]
    clusters = None if destination.groups is None else destination.groups.codes[query.blocks[0].screened.rows]
    evidence = classifier.evidence(*largest, calls[0], clusters)
    if isinstance(classifier, Default) and classifier.adapt:
        reference_fit: ReferenceFit | None = fit_of_calls(calls[0], *largest)
    else:
        reference_fit = check_reference_fit(prior if isinstance(prior, Model) else pairing.reference, query.blocks[0])

    store = functools.partial(
        destination.write,
        query.in_rows(calls),
        query,
        types,
        classifier,
        {"labels": labels, "genes": genes if isinstance(genes, int) else None, "layer": layer, "rng": seed},
        evidence=evidence and evidence_table(evidence, largest.cells.genes, types, destination.groups),
        genes_used=largest.cells.genes,
        samples=found[0] if found else None,
        reference_fit=reference_fit,
        levels=levels,
    )
    return Labelled(query, calls, adapted_to, None if isinstance(prior, Model) else pairing, store)


def loaded_if_model(prior: Any) -> Any:
    """Return the model that a path holds. Anything else, such as the path of markers, passes through."""
    if not isinstance(prior, str | os.PathLike):
        return prior
    path = Path(prior).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    return load_model(path) if path.suffix in (".sclabel", ".npz") or holds_model(path) else prior


def levels_of_model(model: Model, hierarchy: LevelColumns) -> Levels:
    """Return the levels that a model holds: those that `hierarchy` names, or by default all."""
    wanted = list(model.levels) if hierarchy is None else level_names(hierarchy)
    if lacking := [name for name in wanted if name not in model.levels]:
        raise ValueError(f"The model has no level {quoted(lacking)}. Fit it with sl.tl.fit(..., hierarchy={wanted}).")
    return {name: parents for name, parents in model.levels.items() if name in wanted}


def restrict_model(model: Model, block: MatchedBlock) -> Trained:
    """Cut a model to the genes that a block has."""
    state, cells = model.state, block.screened.cells
    measured = np.isin(state["genes"], block.positions)
    if measured.sum() < min(_FEWEST_MODEL_GENES, len(measured)):
        raise ValueError(
            f"The data has only {measured.sum()} of the {len(measured):,} genes that this model reads. Pass the "
            "reference itself, or fit a model with genes=adata.var_names."
        )
    if not measured.all():
        state = model.method.restrict(state, measured, cells.n_threads)
        seen = f"The data has {measured.sum():,} of the {len(measured):,} genes that the model reads"
        if measured.mean() < 0.5 and not model.method.refits:
            warn(f"{seen}. Expect worse labels than from a model fitted with genes=adata.var_names.")
        else:
            notify(f"{seen}; it goes by those.")
    return Trained(state, cells.select(np.searchsorted(block.positions, state["genes"])))


def check_reference_fit(prior: Model | Reference, block: MatchedBlock) -> ReferenceFit | None:
    """Say whether a reference or a model fits a block, without labelling it. Most models of format 1 cannot tell."""
    cells = block.screened.cells
    if isinstance(prior, Reference):
        state = quick_default(block.on_genes(prior))
        return fit_of_sample(state, cells.select(state["genes"]))
    if isinstance(prior.method, CellTypist):
        state = prior.method.restrict(prior.state, np.isin(prior.state["genes"], block.positions))
        return fit_of_celltypist(prior.method, state, cells.select(np.searchsorted(block.positions, state["genes"])))
    kept = prior.state if isinstance(prior.method, Default) else prior.default_state
    if kept is None:
        return None
    state = Default().restrict(kept, np.isin(kept["genes"], block.positions))
    return fit_of_sample(state, cells.select(np.searchsorted(block.positions, state["genes"])))


def _fit_reference(method: Classifier, pairing: Pairing, block: MatchedBlock, seed: int) -> Trained:
    state = fit(method, block.on_genes(pairing.reference), seed, pairing.n_genes)
    return Trained(state, block.screened.cells.select(state["genes"]))


def _check_left_out(model: Model, method: Method | None, **fixed: object) -> None:
    """Refuse arguments that the model would overrule. Its own method may be named again."""
    asked = model.method if method in (None, model.method.name) else as_classifier(method)
    given = [name for name, value in fixed.items() if value is not None]
    if given := given + ["method"] * (asked.name != model.method.name):
        raise ValueError(f"{model!r} brings its own labels, method and genes. Leave out {' and '.join(given)}.")
    if not isinstance(method, str) and asked != model.method:
        raise ValueError(f"{model!r} was fitted with other options. Fit a new model to change them.")
