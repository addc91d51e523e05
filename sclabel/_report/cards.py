"""A card for each cluster: its label, what speaks for and against it, and the reason in a sentence."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sclabel._curation.review import doubtful_first, summarise
from sclabel._labels.columns import Groups, as_groups, obs_column
from sclabel._labels.groups import cross_counts
from sclabel._labels.ontology import terms
from sclabel._labels.terms import match_terms
from sclabel._report.genes import CardGenes, ClusterGenes
from sclabel._report.subject import Subject
from sclabel._report.wording import percent
from sclabel._results.keys import AMBIGUOUS, DOUBLET, NOVEL, STATUSES, TOO_FEW_GENES, UNKNOWN
from sclabel._results.read import StaleResultError, read_result
from sclabel._util.typing import Bools, Floats, Ints
from sclabel._workflows.quality import QUALITY
from sclabel.get import evidence, labels

_FLAGS = {"unknown": "unnamed cells", "rare type": "hides a rare type", "markers": "genes disagree"}
"""The review's flags, where a reader needs other words."""
_MOST = 0.5
_RIVAL = 0.1
"""The share of a cluster's cells."""
_PARTS = 8
"""The labels that a card's bar shows."""


@dataclass(frozen=True)
class Card:
    """One cluster."""

    cluster: str
    n_cells: int
    label: str
    term: str
    term_name: str
    nearest: str
    """The label or, for an unnamed cluster, the type that fits best. The genes are those for and against it."""
    runner_up: str
    suggestion: str
    """For an unnamed cluster, the built-in type that its genes fit, if any."""
    confidence: float
    flags: list[str]
    reason: str
    parts: list[tuple[str, int]]
    """Its commonest labels, each with its number of cells."""
    genes: CardGenes


def make_cards(subject: Subject, by_cluster: ClusterGenes | None, suggest: Callable[[], list[str]]) -> list[Card]:
    """Return the cards, doubtful ones first. `suggest` gives each cluster's built-in type, if one is unnamed."""
    clusters = subject.clusters
    table = summarise(clusters, subject.labels)[0]
    table["nearest"] = table["label"].where(table["label"] != UNKNOWN, table["best"])
    is_new = (table["runner_up"] != "") & (table["runner_up"] != table["nearest"])
    table["runner_up"] = table["runner_up"].where(is_new, _second_choices(subject, list(table["nearest"])))
    verdicts = _verdicts(subject)
    # Close types share markers, so the runner-up's count against a label only where that type is a real rival.
    rivals = table["runner_up"].where((table["runner_up_share"] >= _RIVAL) | (table["label"] == UNKNOWN), "")
    table["edited"] = _shares(clusters, subject.is_edited) >= _MOST
    table["poor"] = _poor_shares(subject)
    table["suggestion"] = suggest() if (table["label"] == UNKNOWN).any() else ""
    genes = [
        by_cluster.for_card(at, row.nearest, rivals.iloc[at], verdicts.get((row.Index, row.nearest)))
        if by_cluster
        else CardGenes()
        for at, row in enumerate(table.itertuples())
    ]
    # Subtypes often lack some of a type's markers, so the genes object only if next to none is there.
    objects = [len(own.supporting) <= len(own.contradicting) and bool(own.missing + own.contradicting) for own in genes]
    table = doubtful_first(table.assign(at=range(len(table))), np.array(objects) & (table["label"] != UNKNOWN))

    counts = cross_counts(clusters, subject.types)[:, :-1]
    statuses = cross_counts(clusters, Groups(subject.status, list(STATUSES)))[:, :-1]
    ids = _term_ids(subject)
    cards = []
    for row in table.itertuples():
        flags = [_FLAGS.get(flag, flag) for flag in row.flags.split(", ") if flag]
        reason = _reason(row, statuses[row.at], genes[row.at], whole=subject.entry.get("groupby") == subject.groupby)
        if row.poor >= _MOST:
            flags.append("low quality")
            reason += f" {percent(row.poor)} of the cells have few genes or much mitochondrial RNA."
        commonest = [at for at in np.argsort(-counts[row.at], kind="stable")[:_PARTS] if counts[row.at, at]]
        term = ids.get(row.label, "")
        cards.append(
            Card(
                cluster=row.Index,
                n_cells=row.n_cells,
                label=row.label,
                term=term,
                term_name=terms()[term].label if term in terms() else "",
                nearest=row.nearest,
                runner_up=row.runner_up,
                suggestion=row.suggestion if row.label == UNKNOWN else "",
                confidence=np.nan if row.edited else row.confidence,
                flags=flags,
                reason=reason,
                parts=[(subject.types.names[at], int(counts[row.at, at])) for at in commonest],
                genes=genes[row.at],
            )
        )
    return sorted(cards, key=lambda card: not card.flags)


def _reason(row: Any, statuses: Ints, genes: CardGenes, *, whole: bool) -> str:
    """Say why a cluster has its label. With `whole`, it was labelled as one and not cell by cell."""
    rival = f"{row.nearest} and {row.runner_up}" if row.runner_up else f"{row.nearest} and another type"
    why = {
        AMBIGUOUS: f"could be more than one type, such as {rival}" if row.nearest else "give no sign of any type",
        NOVEL: "are like none of the known types" + f"; {row.nearest} is the nearest" * bool(row.nearest),
        TOO_FEW_GENES: "have too few genes to tell",
        DOUBLET: "look like doublets, or two cells in one droplet",
    }
    cause = max(why, key=lambda status: statuses[status])
    n_unnamed = sum(statuses[status] for status in why)
    who = "they" if statuses[cause] == n_unnamed else "most" if 2 * statuses[cause] > n_unnamed else "many"
    unnamed = f"{percent(row.unknown)} of its cells got no name: {who} {why[cause]}."
    if statuses[cause] == row.n_cells:
        unnamed = f"These cells {why[cause]}."
    if row.label == UNKNOWN:
        sentences = [unnamed]
    elif row.edited:
        sentences = ["This name was given in review." + f" The method's best was {row.best}." * bool(row.best)]
    elif whole and genes.supporting:
        sentences = [f"Its genes fit {row.label} best, above all {', '.join(genes.supporting[:3])}."]
    elif whole:
        sentences = [f"As a whole, it fits {row.label} best."]
    else:
        sentences = [f"{'All' if row.agreement == 1 else percent(row.agreement)} of its cells were named {row.label}."]
    if "mixed" in row.flags:
        sentences.append(f"Another {percent(row.runner_up_share)} are {row.runner_up}, so it may need splitting.")
    if row.label != UNKNOWN and ("unknown" in row.flags or "doublets" in row.flags):
        sentences.append(unnamed)
    if row.rare_types:
        sentences.append(f"It also holds cells of a rarer type: {row.rare_types}.")
    if "markers" in row.flags:
        sentences.append("Few of that type's marker genes back this up.")
    return " ".join(sentences)


def _second_choices(subject: Subject, nearest: list[str]) -> list[str]:
    """Return the type, other than its `nearest`, that each cluster's cells most often have in second place."""
    if subject.entry:
        with contextlib.suppress(StaleResultError):
            result = read_result(subject.adata, subject.key)
            second = as_groups(labels(subject.adata, subject.key)["runner_up"])
            counts = cross_counts(subject.clusters, Groups(np.append(second.codes, -1)[result.rows], second.names))
            counts[:, :-1][np.array(nearest, dtype=object)[:, None] == np.array(second.names, dtype=object)] = 0
            return [second.names[row.argmax()] if row.any() else "" for row in counts[:, :-1]]
    return [""] * len(nearest)


def _verdicts(subject: Subject) -> dict[Any, pd.DataFrame]:
    """Return a marker method's evidence by cluster and type, if it labelled these very clusters."""
    if subject.entry.get("groupby") == subject.groupby and "group" in subject.entry.get("evidence", ()):
        with contextlib.suppress(StaleResultError):
            return dict(iter(evidence(subject.adata, subject.key).groupby(["group", "type"], observed=True)))
    return {}


def _poor_shares(subject: Subject) -> Floats:
    if QUALITY not in subject.adata.obs.columns:
        return np.zeros(len(subject.clusters.names))
    return _shares(subject.clusters, (obs_column(subject.adata, QUALITY, "key") != "pass").to_numpy())


def _shares(clusters: Groups, chosen: Bools) -> Floats:
    counts = cross_counts(clusters, Groups(chosen.astype(np.int64), ["others", "chosen"]))
    return counts[:, 1] / counts.sum(axis=1)


def _term_ids(subject: Subject) -> dict[str, str]:
    """Return each label's term: the one that all its cells have in ``obs``, or else the one that its name means."""
    ids, names, column = {}, subject.labels.label.names, f"{subject.key}_ontology_id"
    if column in subject.adata.obs.columns:
        stored = as_groups(obs_column(subject.adata, column, "key"))
        for name, counts in zip(names, cross_counts(subject.labels.label, stored), strict=True):
            if np.count_nonzero(counts) == 1 and not counts[-1] and stored.names[counts.argmax()] in terms():
                ids[name] = stored.names[counts.argmax()]
    return ids if len(ids) == len(names) else match_terms(names) | ids
