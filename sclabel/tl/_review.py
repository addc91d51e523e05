"""The review that follows the labelling."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._curation.marker_check import marker_support
from sclabel._curation.review import doubtful_first, summarise
from sclabel._evaluation.truth import check_few_types
from sclabel._labels.columns import Groups, obs_groups
from sclabel._labels.groups import recoded
from sclabel._markers.convert import MarkersLike
from sclabel._results.colors import type_colors
from sclabel._results.keys import UNKNOWN, check_key
from sclabel._results.labels import read_labels
from sclabel._results.summaries import sources
from sclabel._results.write import write_entry
from sclabel._util.messages import suggest
from sclabel._util.typing import Orthologs
from sclabel._workflows.annotate import prepare


def review(
    adata: AnnData,
    key: str,
    groupby: str,
    markers: MarkersLike | None = None,
    *,
    override: Mapping[Any, str] | None = None,
    layer: str | None = None,
    orthologs: Orthologs = None,
    key_added: str = "review",
    n_jobs: int | None = None,
) -> None:
    """Sum labels up for each cluster, doubtful ones first, with the evidence.

    The table goes into ``uns[key_added]``. :func:`sclabel.get.review` returns it, and :doc:`/reviewing` defines its
    columns. No cell's label is voted away: a rare type inside a large cluster is flagged.

    Parameters
    ----------
    adata
        Holds the labels and the clusters. With `markers`, it may hold counts, CPM or TPM, or log values.
    key
        A result, or a plain column of ``adata.obs`` with another tool's labels.
    groupby
        The column of ``adata.obs`` with the clusters.
    markers
        Marker sets under the labels' names. The table then lists the genes for and against each cluster's label.
    override
        Maps clusters to the labels that you choose for them. ``obs[key_added]`` then holds these, and each cell's own
        label elsewhere; ``obs[key]`` stays as it is. A later review without `override` leaves that column alone.
    layer
        The layer in which to look for the markers, or ``"raw"``.
    orthologs
        Pairs of gene names, for markers of another species.
    key_added
        Where the table, and the labels after `override`, are stored.
    n_jobs
        The number of threads. By default all usable cores.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, markers = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> sl.tl.review(query, "transfer", "louvain", markers, override={"8": "Plasmacytoid dendritic cell"})
    >>> set(query.obs["review"][query.obs["louvain"] == "8"])
    {'Plasmacytoid dendritic cell'}
    """
    check_key(adata, key_added, labels=False)
    labels, clusters = read_labels(adata, key, "key"), obs_groups(adata, groupby, "groupby")
    check_few_types(f"key={key!r}", labels.label.names)
    check_few_types(f"groupby={groupby!r}", clusters.names)
    owns_column = bool(adata.uns.get(key_added, {}).get("has_column", False))
    if override is not None and key_added in adata.obs.columns and (not owns_column or key_added in (key, groupby)):
        raise ValueError(f"key_added={key_added!r} would overwrite adata.obs[{key_added!r}]. Choose another key_added.")
    chosen = _overrides({} if override is None else override, clusters, groupby)

    table, composition = summarise(clusters, labels)
    contradicted = np.zeros(len(table), dtype=bool)
    if markers is not None:
        prepared = prepare(
            adata, markers, groupby=groupby, layer=layer, orthologs=orthologs, n_jobs=n_jobs, rescale=True
        )
        named = table["label"].where(table["label"] != UNKNOWN, table["best"])
        support = marker_support(prepared.blocks, clusters, list(named))
        contradicted = support.pop("objects").to_numpy()
        table = table.join(support)
    table = doubtful_first(table.assign(override=chosen), contradicted)

    entry: dict[str, Any] = {"method": "review", "params": {"key": key, "groupby": groupby, "layer": layer}}
    entry |= {"clusters": table, "composition": composition, "has_column": owns_column or override is not None}
    write_entry(adata, key_added, entry | {"sources": sources(adata, [key], groupby)})
    if override is not None:
        column = _overridden(labels.label, clusters, chosen)
        colors = type_colors(adata, column.categories, prefer=key)
        adata.obs[key_added], adata.uns[f"{key_added}_colors"] = column, np.array(colors, dtype=object)


def _overrides(override: Mapping[Any, str], clusters: Groups, groupby: str) -> list[str]:
    """Return the label chosen for each cluster, or nothing."""
    if not isinstance(override, Mapping) or not all(isinstance(new, str) and new.strip() for new in override.values()):
        raise TypeError("override must map each cluster to the name of its label, as in {'3': 'NK cell'}.")
    chosen = {str(cluster): new for cluster, new in override.items()}
    for cluster in chosen:
        if cluster not in clusters.names:
            raise KeyError(
                f"override names {cluster!r}, not a cluster of {groupby!r}. {suggest(cluster, clusters.names)}"
            )
    return [chosen.get(cluster, "") for cluster in clusters.names]


def _overridden(label: Groups, clusters: Groups, chosen: list[str]) -> pd.Categorical:
    names = [*sorted({*label.names, *chosen} - {"", UNKNOWN}), UNKNOWN]
    own, imposed = recoded(label, names) % len(names), recoded(Groups(clusters.codes, chosen), names)
    return pd.Categorical.from_codes(np.where(imposed >= 0, imposed, own), names).remove_unused_categories()
