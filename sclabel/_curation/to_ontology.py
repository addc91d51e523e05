"""A Cell Ontology term for each label of a column."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._evaluation.truth import check_few_types
from sclabel._labels.columns import MISSING, Groups
from sclabel._labels.ontology import NO_TERM, terms
from sclabel._labels.terms import Match, match_terms, matches, tissues_of
from sclabel._markers.builtin.tables import tissue_names, tissues_named
from sclabel._results.keys import check_key, has_labels, is_ours
from sclabel._results.labels import read_types
from sclabel._results.write import categorical, write_entry
from sclabel._util.messages import notify, quoted, suggest


def run_to_ontology(
    adata: AnnData,
    key: str,
    *,
    tissue: str | Sequence[str] | None,
    override: Mapping[str, str | None] | None,
) -> None:
    """Match each label, and store the ids and a table of what was matched."""
    column, table_key = f"{key}_ontology_id", f"{key}_ontology"
    check_key(adata, table_key, labels=False)
    labels = read_types(adata, key, "key")
    check_few_types(f"key={key!r}", labels.names)
    if column in adata.obs.columns and not (is_ours(adata.uns.get(table_key)) or has_labels(adata, key)):
        raise ValueError(f"adata.obs[{column!r}] exists, and sclabel did not write it. Rename or delete it first.")
    tissues = _tissues(tissue) or sorted(tissues_of(labels.names))
    found = matches(labels.names, tissues) | _chosen(override or {}, labels.names, key)
    table = _table(labels, found)
    write_entry(adata, table_key, {"method": "to_ontology", "params": {"key": key}, "tissues": tissues, "terms": table})
    codes, ids = pd.factorize(np.array([*table["ontology_id"], NO_TERM]))  # The last answers for MISSING.
    adata.obs[column] = categorical(codes[labels.codes], ids.tolist())
    if unsure := [name for name in labels.names if not found[name].term and name not in (override or {})]:
        notify(
            f"No term is sure for {quoted(unsure)}, so their id is {NO_TERM!r}. adata.uns[{table_key!r}]['terms'] has "
            f"suggestions. Fill them in with override={{{unsure[0]!r}: 'a term or its id'}}."
        )


def _tissues(tissue: str | Sequence[str] | None) -> list[str]:
    found = set()
    for word in [tissue] if isinstance(tissue, str) else tissue or ():
        if not (named := tissues_named(word)):
            raise ValueError(f"tissue={word!r} is not a known tissue. {suggest(word, tissue_names())}")
        found.update(named)
    return sorted(found)


def _chosen(override: Mapping[str, str | None], labels: list[str], key: str) -> dict[str, Match]:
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
        chosen[str(label)] = Match(term, exact=True)
    return chosen


def _table(labels: Groups, found: Mapping[str, Match]) -> pd.DataFrame:
    rows = [found[name] for name in labels.names]
    return pd.DataFrame(
        {
            "n_cells": np.bincount(labels.codes[labels.codes != MISSING], minlength=len(rows)),
            "ontology_id": [row.term or NO_TERM for row in rows],
            "term": [terms()[row.term].label if row.term else "" for row in rows],
            "exact": [bool(row.term and row.exact) for row in rows],
            "suggestions": ["" if row.term else "; ".join(terms()[term].label for term in row.options) for row in rows],
        },
        index=pd.Index(labels.names, name="label"),
    )
