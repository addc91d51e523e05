"""From AnnData onto a reference's map: check, label, place, write."""

import copy
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._classifiers.default.placement import place_cells
from sclabel._inputs.embedding import Embedding, column_names
from sclabel._inputs.expression import open_expression
from sclabel._inputs.pairing import layer_of
from sclabel._kernels.populations import find_populations
from sclabel._labels.columns import check_anndata, in_memory
from sclabel._model.model import Model
from sclabel._model.reference_map import ReferenceMap
from sclabel._results.calls import NO_TYPE
from sclabel._results.keys import has_labels, is_ours
from sclabel._util.messages import collect_messages, notify, quoted, warn
from sclabel._util.typing import Floats, Orthologs
from sclabel._workflows.classify import Seed, draw_seed
from sclabel._workflows.transfer import Labelled, label_query, loaded_if_model

SUFFIX = "_reference"
_POPULATION = "sclabel population"
_FEW_GENES = 100


def run_project(
    adata: AnnData,
    reference: AnnData | Model | str | os.PathLike[str],
    basis: str,
    obs: str | Sequence[str],
    *,
    labels: str | None,
    batch_key: str | Literal[False] | None,
    layer: str | None,
    reference_layer: str | None,
    orthologs: Orthologs,
    min_genes: int | None,
    key: str,
    rng: Seed,
    n_jobs: int | None,
) -> None:
    """Label `adata`, place each cell within its type, and store both."""
    # Check the map and the names to write, before any work.
    check_anndata(adata)
    prior, seed = loaded_if_model(reference), draw_seed(rng)
    source = _map_of_model(prior, basis, obs) if isinstance(prior, Model) else Embedding.of(prior, basis, obs)
    stored_as, columns = source.basis + SUFFIX, [name + SUFFIX for name in source.columns]
    earlier_columns = _check_columns(adata, key, columns)
    if labels is None and not isinstance(prior, Model):
        prior, labels = _with_types(adata, prior, layer_of(prior, layer, reference_layer), n_jobs)

    # Label, as a transfer does.
    labelled = label_query(
        adata,
        prior,
        labels,
        method=None,
        genes=None,
        batch_key=batch_key,
        groupby=None,
        hierarchy=None,
        mask_obs=None,
        layer=layer,
        reference_layer=reference_layer,
        orthologs=orthologs,
        min_genes=min_genes,
        key=key,
        rng=seed,
        n_jobs=n_jobs,
    )

    # Reduce the map to landmarks, as a model has already, and place the cells among those of their type.
    if isinstance(source, Embedding):
        source = source.summarised(labelled.pairing.reference, labelled.pairing.reference_rows[0], seed)  # type: ignore[union-attr]
    places, values = _place(labelled, source, seed)

    # Write.
    outline = {"places": source.landmarks.places[:, :2], "radii": _flat_radii(source)}
    names = {
        "basis": source.basis,
        "stored_as": stored_as,
        "columns": list(dict.fromkeys([*earlier_columns, *columns])),
    }
    labelled.store(extra={"map": names | outline})
    adata.obsm[stored_as] = places
    for name, column in zip(columns, values.T, strict=True):
        adata.obs[name] = column
    if n_novel := int((adata.obs[f"{key}_status"] == "novel").sum()):
        notify(
            f"{n_novel:,} of {adata.n_obs:,} cells are like no type of the reference, and only lie on the nearest. "
            f"sl.pl.project marks them; obs['{key}_status'] is 'novel'."
        )


def _place(labelled: Labelled, held: ReferenceMap, seed: int) -> tuple[Floats, Floats]:
    """Return NaN for cells with too few genes, and for the values of those that are not one cell of a known type."""
    query, landmarks = labelled.query, held.landmarks
    places = np.full((query.n_cells, landmarks.places.shape[1]), np.nan, np.float32)
    values, too_few = np.full((query.n_cells, len(held.columns)), np.nan), query.too_few_genes()
    for block, calls, batches in zip(query.blocks, labelled.calls, labelled.batches, strict=True):
        measured, rows = np.isin(landmarks.genes, block.positions), block.screened.rows
        if not measured.any():
            raise ValueError("The data has none of the genes that the model's map reads. Pass the reference itself.")
        if measured.sum() < min(_FEW_GENES, len(measured) / 2):
            warn(f"The data has only {measured.sum()} of the genes that the map reads, so places are rough.")
        own = landmarks.on_genes(measured)
        cells = block.screened.cells.select(np.searchsorted(block.positions, own.genes))
        placed = (calls.best != NO_TYPE) & ~too_few[rows]
        known = placed & ~calls.novel & ~calls.is_doublet
        batches = np.zeros(len(rows), np.int64) if batches is None else batches
        found, carried = place_cells(own, cells, calls.best.clip(0), known, batches, np.random.default_rng([seed, 3]))
        places[rows[placed]], values[rows[known]] = found[placed], carried[known]
    return places, values


def _flat_radii(held: ReferenceMap) -> Floats:
    """Return the landmarks' radii to draw on two axes. The few whose cells lie far apart must not cover the map."""
    radii = held.landmarks.radii * np.sqrt(2 / held.landmarks.places.shape[1])
    return np.minimum(radii, 2 * np.median(radii))


def _map_of_model(model: Model, basis: str, obs: str | Sequence[str]) -> ReferenceMap:
    """Return a model's map with the columns that were asked for, or else with all."""
    if (held := model.map) is None:
        raise ValueError(f"The model holds no map. Fit it with sl.tl.fit(..., basis={basis!r}), or pass the reference.")
    if held.basis not in (basis, f"X_{basis}"):
        raise ValueError(f"The model holds the map {held.basis!r}, not {basis!r}. Pass basis={held.basis!r}.")
    wanted = column_names(obs) or held.columns
    if lacking := [name for name in wanted if name not in held.columns]:
        raise ValueError(f"The model does not hold {quoted(lacking)}. Fit it with sl.tl.fit(..., obs={wanted}).")
    at, marks = [held.columns.index(name) for name in wanted], held.landmarks
    return ReferenceMap(
        held.basis, wanted, replace(marks, values=marks.values[:, at], has_value=marks.has_value[:, at])
    )


def _check_columns(adata: AnnData, key: str, columns: list[str]) -> list[str]:
    """Refuse to overwrite a column that no projection wrote. Return those that earlier ones under this key did."""
    written = {
        name: [str(column) for column in np.asarray(entry["map"].get("columns", ()))]
        for name, entry in adata.uns.items()
        if is_ours(entry) and "map" in entry
    }
    if key in adata.uns or not has_labels(adata, key):  # Otherwise concat has dropped the list.
        ours = {column for listed in written.values() for column in listed}
        if foreign := [name for name in columns if name in adata.obs.columns and name not in ours]:
            raise ValueError(
                f"Carrying obs= over would overwrite adata.obs[{foreign[0]!r}]. Rename or delete it first."
            )
    return written.get(key, [])


def _with_types(adata: AnnData, reference: AnnData, layer: str | None, n_jobs: int | None) -> tuple[AnnData, str]:
    """Return the reference and its column of types: that of an earlier transfer, or one of populations found in it."""
    used: list[Any] = [entry.get("params", {}).get("labels") for entry in adata.uns.values() if is_ours(entry)]
    if known := [name for name in used if isinstance(name, str) and name in reference.obs.columns]:
        notify(
            f"Cells are placed by the types in reference.obs[{known[-1]!r}], as labelled before. labels= changes that."
        )
        return reference, known[-1]
    with collect_messages(silent=True):
        cells = open_expression(reference, layer, n_jobs, "reference").cells(sort=True)
    codes = find_populations(cells).of_all(cells)
    notify(f"Cells are placed by {codes.max() + 1} populations found in the reference. labels= names its own types.")
    shallow = reference.copy() if reference.is_view and not reference.isbacked else copy.copy(reference)
    names = [f"population {at + 1}" for at in range(codes.max() + 1)]
    shallow.obs = in_memory(reference.obs).assign(**{_POPULATION: pd.Categorical.from_codes(codes, pd.Index(names))})
    return shallow, _POPULATION
