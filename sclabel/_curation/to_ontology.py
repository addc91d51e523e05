"""A Cell Ontology term for each label of a column."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._evaluation.truth import check_few_types
from sclabel._labels.columns import MISSING, Groups
from sclabel._labels.ontology import common_parent, has_lineage, lineage, terms
from sclabel._labels.terms import TermMatch, completed, match_terms, matches, tissues_of
from sclabel._markers.builtin.sets import read_tissues
from sclabel._markers.builtin.tables import cell_types
from sclabel._results.keys import NO_TERM, TERM_SUFFIX, check_key, is_ours
from sclabel._results.labels import read_types
from sclabel._results.write import categorical, write_entry
from sclabel._util.messages import collect_messages, notify, quoted, suggest
from sclabel._workflows.builtin import Request, name_with_builtin

_CLEAR = 0.75
"""The confidence at which the markers have a say."""
_SHORT = re.compile(r"[A-Za-z]{1,4}s?([\W_]*(cells?|\d+))?")
"""A lone abbreviation, such as "EC", which is endothelial in one study and enterochromaffin in the next."""


def run_to_ontology(
    adata: AnnData,
    key: str,
    override: Mapping[str, str | None] | None,
    request: Request,
) -> None:
    """Match each label, and store the ids and a table of what was matched."""
    column, table_key = key + TERM_SUFFIX, f"{key}_ontology"
    check_key(adata, table_key, labels=False)
    labels = read_types(adata, key, "key")
    check_few_types(f"key={key!r}", labels.names)
    if column in adata.obs.columns and not (is_ours(adata.uns.get(table_key)) or _has_terms(adata, key)):
        raise ValueError(f"adata.obs[{column!r}] exists, and sclabel did not write it. Rename or delete it first.")
    chosen = _chosen(override or {}, labels.names, key)
    given = None if request.tissue is None else read_tissues(request.tissue)
    seen, by_markers = _marker_calls(adata, labels, request)
    tissues = given or sorted(tissues_of(labels.names, seen))
    found = {
        name: _decided(name, match, by_markers.get(name), tissues)
        for name, match in matches(labels.names, tissues).items()
    }
    found |= _built_in(adata, key, labels.names) | chosen
    table = _table(labels, found)
    write_entry(adata, table_key, {"method": "to_ontology", "params": {"key": key}, "tissues": tissues, "terms": table})
    codes, ids = pd.factorize(np.array([*table["ontology_id"], NO_TERM]))  # The last answers for MISSING.
    adata.obs[column] = categorical(codes[labels.codes], ids.tolist())
    if unsure := [name for name in labels.names if not found[name].term and name not in chosen]:
        notify(
            f"No term is sure for {quoted(unsure)}, so their id is {NO_TERM!r}. adata.uns[{table_key!r}]['terms'] has "
            f"suggestions. Fill them in with override={{{unsure[0]!r}: 'a term or its id'}}."
        )


def _has_terms(adata: AnnData, key: str) -> bool:
    return is_ours(adata.uns.get(key)) and TERM_SUFFIX in adata.uns[key].get("notes", ())


def _built_in(adata: AnnData, key: str, labels: list[str]) -> dict[str, TermMatch]:
    """Return the terms of the labels that came from the built-in types, which need no reading."""
    own = cell_types() if _has_terms(adata, key) else ()
    return {kind.name: TermMatch(kind.ontology_id, exact=True) for kind in own if kind.name in labels}


def _marker_calls(adata: AnnData, labels: Groups, request: Request) -> tuple[list[str], dict[str, str]]:
    """Return the tissues of the cells, and the built-in type of each label whose markers are clear.

    Names can be matched without a usable matrix, and then there are neither.
    """
    if not adata.n_vars or not labels.names:
        return [], {}
    try:
        with collect_messages(silent=True):
            named = name_with_builtin(adata, labels, request)
    except ValueError as error:
        if request.layer is not None:
            raise
        notify(f"The terms go by the names alone. {error}")
        return [], {}
    table = named.table()
    clear = table["ontology_id"].isin(list(terms())) & (table["confidence"] >= _CLEAR)
    return named.tissues, dict(table["ontology_id"][clear])


def _decided(label: str, match: TermMatch, by_markers: str | None, tissues: list[str]) -> TermMatch:
    """Let the markers choose among a name's meanings, complete half a name, or stop a short one."""
    if by_markers is None:
        return match
    if match.term is None:
        fitting = [term for term in match.options if term in lineage(by_markers)]
        term = fitting[0] if len(fitting) == 1 else completed(label, by_markers, tissues)
        return TermMatch(term, options=(*match.options, by_markers))
    is_foreign = has_lineage(match.term) and has_lineage(by_markers) and not common_parent([match.term, by_markers])
    return TermMatch(None, options=(match.term, by_markers)) if is_foreign and _SHORT.fullmatch(label) else match


def _chosen(override: Mapping[str, str | None], labels: list[str], key: str) -> dict[str, TermMatch]:
    """Return the terms that the user chose, by name or by id."""
    if not isinstance(override, Mapping):
        raise TypeError("override must map each label to a term or its id, as in {'Mono': 'CL:0000576'}.")
    chosen = {}
    for label, written in override.items():
        if str(label) not in labels:
            raise KeyError(f"override names {label!r}, not a label of {key!r}. {suggest(label, labels)}")
        term = match_terms([written], exact=True).get(written) if written else None
        if term is None and written not in (None, NO_TERM):
            near = suggest(written, (entry.label for entry in terms().values()))
            raise ValueError(f"override gives {label!r} the term {written!r}, which the Cell Ontology lacks. {near}")
        chosen[str(label)] = TermMatch(term, exact=True)
    return chosen


def _table(labels: Groups, found: Mapping[str, TermMatch]) -> pd.DataFrame:
    rows = [found[name] for name in labels.names]
    return pd.DataFrame(
        {
            "n_cells": np.bincount(labels.codes[labels.codes != MISSING], minlength=len(rows)),
            "ontology_id": [row.term or NO_TERM for row in rows],
            "term": [terms()[row.term].label if row.term else "" for row in rows],
            "exact": [bool(row.term and row.exact) for row in rows],
            "suggestions": [
                "" if row.term else "; ".join(terms()[term].label for term in dict.fromkeys(row.options))
                for row in rows
            ],
        },
        index=pd.Index(labels.names, name="label"),
    )
