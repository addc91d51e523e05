"""One vocabulary for the types of several studies."""

import re
from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from sclabel._curation.cross_labelling import Study, cross_label
from sclabel._curation.type_groups import NameEvidence, Relations
from sclabel._inputs.reference import (
    LabelColumns,
    References,
    label_columns,
    name_references,
    prepare_reference,
    source_names,
)
from sclabel._labels.ontology import kinds, lineage
from sclabel._labels.terms import matches
from sclabel._util.messages import collect_messages
from sclabel._util.threads import limit_blas
from sclabel._util.typing import Ints, Orthologs

_MAX_TYPES = 3000
"""Over all studies. Every pair of types is compared."""


def harmonize_types(
    references: References, labels: LabelColumns, layer: str | None, orthologs: Orthologs, seed: int, n_jobs: int | None
) -> pd.DataFrame:
    """Return a row for each label of each study, with its name in the common vocabulary."""
    named, sources = name_references(references), source_names(references)
    if len(named) < 2:
        raise ValueError(
            "references must be several studies, as a list or a mapping by name. Split a joined object first: "
            "{name: adata[adata.obs['study'] == name] for name in adata.obs['study'].unique()}."
        )
    with collect_messages(), limit_blas(1):
        opened = {
            owner: prepare_reference(adata, column, layer=layer, n_jobs=n_jobs, owner=owner)
            for (owner, adata), column in zip(named.items(), label_columns(labels, len(named)), strict=True)
        }
        n_types = [len(one.reference.types) for one in opened.values()]
        if sum(n_types) > _MAX_TYPES:
            raise ValueError(
                f"The references have {sum(n_types):,} labels in all, and the limit is {_MAX_TYPES:,}. Harmonize each "
                "lineage on its own."
            )
        cross = cross_label([Study.of(*item, seed) for item in opened.items()], orthologs, seed)
    studies = np.repeat(np.arange(len(named)), n_types)
    table = pd.DataFrame(
        {
            "source": np.array(sources, dtype=object)[studies],
            "label": [name for one in opened.values() for name in one.reference.types],
            "cells": np.concatenate([one.reference.sizes for one in opened.values()]),
        }
    )
    return tabulate(table, Relations(studies, cross, name_evidence(table["label"].tolist())))


def name_evidence(labels: list[str]) -> NameEvidence:
    """Compare the labels by their terms in the Cell Ontology or, if they are no mere numbering, by their spelling."""
    found = matches(labels)
    terms = np.array([found[label].term or "" for label in labels])
    exact = np.array([found[label].exact for label in labels]) & (terms != "")
    above = np.array([np.isin(terms, list(lineage(term)) if term else []) for term in terms])
    spelling = np.array([re.sub(r"[\s_.]+|cells?$", "", label.casefold()) for label in labels])
    telling = np.array([bool(re.search(r"[^\W\d]{2}[+-]?$", text)) for text in spelling]) | exact
    same = ((spelling[:, None] == spelling) & telling) | ((terms[:, None] == terms) & exact[:, None] & exact)
    # Terms that cut across each other, as "regulatory T cell" and "CD4 T cell" do, have a kind in common.
    distinct, at = np.unique(terms, return_inverse=True)
    apart = np.array(
        [[bool(one and two) and kinds(one).isdisjoint(kinds(two)) for two in distinct] for one in distinct]
    )
    conflict = apart[np.ix_(at, at)]
    return NameEvidence(same, same | (above & exact), conflict)


def tabulate(table: pd.DataFrame, relations: Relations) -> pd.DataFrame:
    """Group the types of the `table`, and add the names and the evidence."""
    same = relations.same_types()
    groups, studies, shares = relations.with_parts(same), relations.studies, relations.cross.shares
    relation, agreement = np.full(len(table), "own", dtype=object), np.full(len(table), np.nan)
    for members in _members(groups):
        n_types = np.bincount(studies[members])[studies[members]]
        if (n_others := len(np.unique(studies[members])) - 1) == 0:
            continue
        agreement[members] = shares[np.ix_(members, members)].sum(axis=1) / n_others
        relation[members] = "same" if n_types.max() == 1 else "part"
        if n_types.max() > 1:
            lone = members[n_types == 1]
            relation[[one for one in lone if relations.spans(one, members)] or lone] = "contains"
    contains = relation == "contains"
    fine = np.where(contains | (relation == "same"), len(table) + groups, same)
    table = table.assign(
        type=_names(table, groups, contains),
        subtype=_names(table, fine, contains),
        relation=relation,
        agreement=agreement.round(2),
    )
    order = np.lexsort((studies, fine, ~contains, table["type"].str.casefold().to_numpy(dtype=str)))
    columns = ["source", "label", "type", "relation", "subtype", "cells", "agreement"]
    return table.iloc[order][columns].reset_index(drop=True)


def _members(groups: Ints) -> list[Ints]:
    return [np.flatnonzero(groups == group) for group in np.unique(groups)]


def _names(table: pd.DataFrame, groups: Ints, contains: np.ndarray) -> np.ndarray:
    """Name each group by a label that covers all of it: words before numbers, the commonest, then the first."""
    names, chosen = np.empty(len(table), dtype=object), []
    rows = table[["source", "label"]].to_numpy()
    for members in _members(groups):
        labels = defaultdict(list)
        for source, label in rows[members[contains[members]] if contains[members].any() else members]:
            labels[source].append(label)
        fewest = min(map(len, labels.values()))
        spelt = {source: " + ".join(own) for source, own in labels.items() if len(own) == fewest}
        counts = Counter(spelt.values())
        source, name = max(spelt.items(), key=lambda item: (not item[1][-1].isdigit(), counts[item[1]]))
        chosen.append((members, name, source))
    uses = Counter(name for _, name, _ in chosen)
    for members, name, source in chosen:
        names[members] = name if uses[name] == 1 else f"{name} ({source})"
    return names
