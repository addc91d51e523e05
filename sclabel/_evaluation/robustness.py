"""From AnnData through the subsampling experiment to its table."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._evaluation import subsample
from sclabel._evaluation.evaluator import Evaluator
from sclabel._labels.columns import MISSING, Groups, as_groups, obs_groups
from sclabel._markers.convert import MarkersLike, as_markers
from sclabel._results.keys import check_key
from sclabel._results.labels import read_types
from sclabel._results.write import write_entry
from sclabel._scorers.registry import SCORERS
from sclabel._scorers.spec import Scorer
from sclabel._util.limits import MAX_TYPES, require_memory
from sclabel._util.messages import quoted, warn
from sclabel._util.options import check_count, check_range, look_up_method, name_methods
from sclabel._util.threads import limit_blas
from sclabel._util.typing import Ints, Names, Orthologs
from sclabel._workflows.annotate import Prepared, check_rows, prepare
from sclabel._workflows.classify import Seed, draw_seed

_AS_GIVEN = ("gsva", "ssgsea", "gsea", "ora", "cibersort", "metaneighbor", "aucell", "ucell")
"""Scorers with a function of their own, which keeps values as given. Others get them as from `annotate`."""
_ROW_BYTES = 200
"""Memory for one replicate's row of the table, while it is put together."""


def run_robustness(
    adata: AnnData,
    markers: MarkersLike,
    *,
    groupby: str | None,
    truth: str | Mapping[Any, Any],
    methods: Any,
    n_repeats: int,
    percents: Sequence[int],
    layer: str | None,
    orthologs: Orthologs,
    key: str,
    rng: Seed,
    n_jobs: int | None,
) -> None:
    """Check everything, score the same replicates with each method, and store one long table."""
    check_key(adata, key, labels=False)
    check_count("n_repeats", n_repeats)
    scorers = name_methods(methods, lambda method: look_up_method(method, SCORERS, Scorer), lambda scorer: scorer.name)
    levels, seed = _levels(percents), draw_seed(rng)
    require_memory(_ROW_BYTES * len(scorers) * len(levels) * n_repeats, "The table of replicates", "Lower n_repeats.")
    clusters = _clusters(adata, groupby)
    markers = as_markers(markers)
    judged, names = _true_names(adata, truth, clusters)
    true_sets = _true_sets(names, list(markers))
    for scorer in scorers.values():
        check_rows(scorer, len(clusters.names))

    @functools.cache
    def prepare_once(*, rescale: bool, sort: bool) -> Prepared:
        return prepare(
            adata,
            markers,
            groupby=groupby,
            layer=layer,
            orthologs=orthologs,
            n_jobs=n_jobs,
            rescale=rescale,
            sort=sort,
            split=False,
        )

    measured = []
    for name, scorer in scorers.items():
        rescale = scorer.name not in _AS_GIVEN
        prepared = prepare_once(rescale=rescale, sort=rescale or not scorer.ties_follow_gene_order)
        [scoring] = prepared.blocks
        if scoring.rows.n_cells < len(clusters.names):
            raise ValueError("Some rows of adata have no expression. Remove them, or pass groupby= if they are cells.")
        rows, sets = scoring.rows.on(scorer.scale) if rescale else scoring.rows, scoring.matched.sets
        batches = subsample.plan_batches(sets, rows.n_cells, levels, n_repeats, np.random.default_rng(seed))
        with limit_blas(rows.n_threads):
            score = scorer.replicate_scorer(rows, sets)
            measured.append(subsample.measure(score, sets, batches, judged, true_sets, rows.n_threads, name))

    index = pd.MultiIndex.from_product([list(scorers), levels, range(n_repeats)], names=["method", "percent", "repeat"])
    table = pd.DataFrame(np.concatenate(measured), index, subsample.METRICS).reset_index()
    options = [{"name": name, "method": one.name, **one.as_dict()} for name, one in scorers.items()]
    params = {
        "groupby": groupby,
        "methods": options,
        "n_repeats": n_repeats,
        "percents": levels,
        "layer": layer,
        "rng": seed,
    }
    write_entry(adata, key, prepared.record.as_entry() | {"method": "robustness", "params": params, "metrics": table})


def _levels(percents: Sequence[int]) -> list[int]:
    levels = np.ravel(percents).tolist()
    if not levels:
        raise ValueError("percents is empty. Pass the shares of each set to keep, such as [10, 50, 100].")
    for level in levels:
        check_count("Each of percents", level)
        check_range("Each of percents", level, 1, 100)
    return sorted(set(levels))


def _clusters(adata: AnnData, groupby: str | None) -> Groups:
    each_row = Groups(np.arange(adata.n_obs), list(adata.obs_names))
    clusters = each_row if groupby is None else obs_groups(adata, groupby, "groupby")
    if len(clusters.names) > MAX_TYPES:
        raise ValueError(
            f"robustness works on clusters, at most {MAX_TYPES:,}, and there are {len(clusters.names):,} rows. "
            "Pass groupby= with the column that holds the clusters."
        )
    return clusters


def _true_names(adata: AnnData, truth: str | Mapping[Any, Any], clusters: Groups) -> tuple[Ints, Names]:
    """Return the clusters that have a truth, and its name: from the mapping, or the commonest among their cells."""
    if isinstance(truth, Mapping):
        keys, values = as_groups(list(truth)), as_groups(list(truth.values()))
        places = pd.Index(clusters.names).get_indexer(keys.names)
        if (places < 0).any():
            strangers = np.array(keys.names, dtype=object)[places < 0]
            raise KeyError(f"truth names {quoted(strangers)}, but the clusters are {quoted(clusters.names)}.")
        cluster_codes = np.append(places, MISSING)[keys.codes]
    else:
        cluster_codes, values = clusters.codes, read_types(adata, truth, "truth")
    judged, codes = Evaluator(values).majority(cluster_codes)
    return judged, np.array(values.names, dtype=object)[codes]


def _true_sets(names: Names, types: list[str]) -> Ints:
    """Return the set of each true name, or ``NO_TYPE``."""
    sets = pd.Index(types, dtype=object).get_indexer(names)
    if (sets < 0).all():
        raise ValueError(
            f"No cluster's truth is the name of a marker set. The truths are {quoted(pd.unique(names))}; the sets are "
            f"{quoted(types)}. Pass truth= as a mapping from cluster to set."
        )
    if (sets < 0).any():
        warn(f"No marker set is named {quoted(pd.unique(names[sets < 0]))}, so those clusters always count as wrong.")
    return sets
