"""Checking the labels of clusters against marker sets."""

import numpy as np
import pandas as pd

from sclabel._labels.columns import Groups
from sclabel._labels.joining import join_names
from sclabel._results.calls import NO_TYPE
from sclabel._results.keys import UNKNOWN
from sclabel._scorers.best_set import call_best_set
from sclabel._scorers.default import MarkerDefault
from sclabel._scorers.evidence import marker_evidence
from sclabel._util.messages import notify, quoted, warn
from sclabel._util.threads import limit_blas
from sclabel._util.typing import Ints
from sclabel._workflows.annotate import Scoring, cluster_sizes

_VERDICTS = ("supporting", "contradicting", "missing")
_MOST_GENES = 10
"""As many as can be read in a table; the most telling come first."""


def marker_support(blocks: list[Scoring], clusters: Groups, labels: list[str]) -> pd.DataFrame:
    """Return for each cluster the genes for and against its label, what the markers alone call it, and if they object.

    They object if they name another type, or if no more of the label's markers support it than contradict it.
    In an outer join, a cluster is judged in the block that holds most of its cells.
    """
    sets = _sets_of(labels, blocks[0].matched.types)
    home = cluster_sizes(blocks, len(labels)).argmax(axis=0)
    return pd.concat([_support(blocks[at], clusters, sets)[home == at] for at in np.unique(home)]).loc[clusters.names]


def _support(scoring: Scoring, clusters: Groups, sets: Ints) -> pd.DataFrame:
    matched = scoring.matched
    evidence = marker_evidence(
        matched.cells.on("log"),
        clusters.codes[scoring.screened.rows],
        np.column_stack([sets, np.full_like(sets, NO_TYPE)]),
        matched.sets,
        group_names=clusters.names,
        types=matched.types,
        listed=matched.listed,
    )
    genes: dict[str, dict[str, list[str]]] = {name: {verdict: [] for verdict in _VERDICTS} for name in clusters.names}
    for cluster, verdict, gene in evidence.loc[
        evidence["verdict"].isin(_VERDICTS), ["group", "verdict", "gene"]
    ].values:
        genes[cluster][verdict].append(gene)
    lists = pd.DataFrame.from_dict(genes, orient="index").rename_axis("cluster")
    counts = lists.map(len)
    unsupported = (counts["supporting"] <= counts["contradicting"]) & counts.any(axis=1)
    own = _own_calls(scoring)
    return lists.map(_listing).assign(
        marker_label=[UNKNOWN if at == NO_TYPE else matched.types[at] for at in own],
        objects=unsupported | ((own != sets) & (own != NO_TYPE) & (sets != NO_TYPE)),
    )


def _sets_of(labels: list[str], types: list[str]) -> Ints:
    """Return the marker set of each label, by its name, however the two spell it."""
    positions = {name.lower(): at for at, name in enumerate(types)} | {name: at for at, name in enumerate(types)}
    positions |= {label: positions[name] for label, name in join_names([types, labels]).items()}
    sets = np.array([positions.get(label, positions.get(label.lower(), NO_TYPE)) for label in labels])
    if lacking := sorted({label for label, at in zip(labels, sets, strict=True) if at == NO_TYPE and label}):
        report = warn if (sets == NO_TYPE).all() else notify
        report(
            f"No marker set is named {quoted(lacking)}, so these labels are not checked. The sets are {quoted(types)}."
        )
    return sets


def _own_calls(scoring: Scoring) -> Ints:
    """Return the set that `annotate` would give each cluster, or ``NO_TYPE`` where it would not commit."""
    scorer = MarkerDefault()
    present = np.flatnonzero(cluster_sizes([scoring], scoring.rows.n_cells)[0])  # Others have only zeros in this block.
    rows = scoring.rows.on(scorer.scale).take(present)
    with limit_blas(rows.n_threads):
        calls = call_best_set(scorer, rows, scoring.matched.sets, np.random.default_rng(0))
    own = np.full(scoring.rows.n_cells, NO_TYPE)
    own[present] = np.where(calls.ambiguous | calls.novel, NO_TYPE, calls.best)
    return own


def _listing(genes: list[str]) -> str:
    return ", ".join(genes[:_MOST_GENES]) + f" and {len(genes) - _MOST_GENES:,} more" * (len(genes) > _MOST_GENES)
