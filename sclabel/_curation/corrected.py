"""Storing a review's corrected labels as a result like any other."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData

from sclabel._labels.columns import MISSING, Groups
from sclabel._labels.groups import recoded
from sclabel._labels.terms import match_terms
from sclabel._markers.builtin.tables import cell_types
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._results.keys import TERM_SUFFIX, UNKNOWN, check_key, check_name, has_labels, is_ours
from sclabel._results.labels import Labels, read_labels
from sclabel._results.read import StaleResultError, read_result
from sclabel._results.write import Result, make_writable, write_result


def check_review_key(adata: AnnData, key: str, inputs: tuple[str, str], *, corrects: bool) -> None:
    """Refuse a key under which a review would overwrite anything but an earlier review."""
    check_name(adata, key)
    is_review = is_ours(adata.uns.get(key)) and adata.uns[key].get("method") == "review"
    if corrects and key in inputs:
        raise ValueError(f"key_added={key!r} would overwrite adata.obs[{key!r}]. Choose another key_added.")
    if not is_review and key in adata.uns:
        check_key(adata, key, labels=False)
    if corrects and not _has_plain_column(adata, key):
        check_key(adata, key)


def write_corrected(adata: AnnData, key: str, source: str, entry: Mapping[str, Any], corrections: Groups) -> None:
    """Store the result under `source` again under `key`, with the corrections as edits and the review's tables."""
    result = _as_result(adata, source)
    before = result.edits or Groups(np.full(adata.n_obs, MISSING), [])
    names = list(dict.fromkeys([*before.names, *corrections.names]))
    edits = np.where(corrections.codes == MISSING, recoded(before, names), recoded(corrections, names))
    result = replace(result, info={**result.info, **entry}, edits=Groups(edits, names))
    if TERM_SUFFIX in adata.uns.get(source, {}).get("notes", ()):
        built_in = {kind.name: kind.ontology_id for kind in cell_types()}
        result = replace(result, terms=match_terms(names, list(adata.uns[source].get("tissues", ()))) | built_in)
    make_writable(adata)
    plain = adata.obs.pop(key) if _has_plain_column(adata, key) else None
    try:
        write_result(adata, key, result)
    finally:
        if plain is not None and key not in adata.obs.columns:
            adata.obs[key] = plain


def _has_plain_column(adata: AnnData, key: str) -> bool:
    """Whether ``obs[key]`` holds the overrides of a review from release 0.1, which wrote no other column."""
    entry = adata.uns.get(key, {})
    return is_ours(entry) and bool(entry.get("has_column")) and key in adata.obs.columns and not has_labels(adata, key)


def _as_result(adata: AnnData, key: str) -> Result:
    """Return the stored result or, where ``obs`` is all there is, one that gives each label all of the score."""
    if not (has_labels(adata, key) and is_ours(adata.uns.get(key))):
        return _of_labels(read_labels(adata, key, "key"))
    try:
        stored = read_result(adata, key)
    except StaleResultError:
        return _of_labels(read_labels(adata, key, "key"))
    method = adata.uns[key].get("reviewed_method", stored.method)
    info: dict[str, Any] = {"reviewed_method": method, "groupby": stored.groupby, "evidence": stored.evidence}
    if "parents" in adata.uns[key]:
        present = dict(zip(adata.uns[key]["types"], stored.types, strict=True))
        info["parents"] = [present.get(parent, parent) for parent in adata.uns[key]["parents"]]
    groups = None if stored.groupby is None else Groups(stored.rows, list(stored.index))
    calls = stored.calls if groups else stored.calls.take(np.arange(adata.n_obs))  # Its own copy of the arrays.
    return Result(calls, stored.types, info, groups, stored.too_few_genes, stored.edits)


def _of_labels(labels: Labels) -> Result:
    types = sorted({*labels.label.names, *labels.best.names} - {UNKNOWN})
    unnamed = labels.label.codes == MISSING
    best = np.where(unnamed, recoded(labels.best, types), recoded(labels.label, types))
    confidence = np.nan_to_num(labels.confidence, nan=1)
    scores = np.zeros((len(best), len(types)), dtype=np.float32)
    scores[best != NO_TYPE, best[best != NO_TYPE]] = confidence[best != NO_TYPE]
    doublet = np.where(labels.doublet[:, None], np.column_stack([best, best]), NO_TYPE)
    calls = Calls(scores, best, confidence, np.nan_to_num(labels.novelty), unnamed, labels.novel, doublet=doublet)
    return Result(calls, types, {}, None, labels.too_few_genes)
