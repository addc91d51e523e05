"""Labels by over-representation analysis."""

from typing import Literal

from anndata import AnnData

from sclabel._markers.convert import MarkersLike
from sclabel._scorers.ora import ORA
from sclabel._util.typing import Orthologs
from sclabel._workflows.annotate import score


def ora(
    adata: AnnData,
    markers: MarkersLike,
    *,
    groupby: str | None = None,
    cutoff: float | Literal["auto"] | None = None,
    n_top: int | None = None,
    universe: Literal["measured", "markers"] = "measured",
    layer: str | None = None,
    orthologs: Orthologs = None,
    key_added: str = "ora",
    n_jobs: int | None = None,
) -> None:
    """Score and label by over-representation analysis (Fisher's one-sided exact test).

    Each row's highest genes are selected, by default the top 5%, and the score is -log10 p of their overlap with a
    set. Values are used as given; unless `cutoff` is a number, only their order within a row matters.
    ``sl.get.scores(adata, key, which=...)`` also gives ``"pvalue"``, ``"fdr"``, ``"overlap"`` and ``"n_selected"``.

    Parameters
    ----------
    adata, markers, groupby
        As in :func:`annotate`. With `groupby` the clusters' means are scored; without it, each row.
    cutoff
        Select the genes with at least this value. ``"auto"`` takes the best cut-off for each row and set, with a
        p-value that allows exactly for the search (the minimum hypergeometric test of Eden et al. 2007).
    n_top
        Select this many of all genes, and any that tie with the last.
    universe
        The genes that a set is compared with: all that were measured, or only those in some set.
    layer, orthologs, key_added, n_jobs
        As in :func:`annotate`. :doc:`/results` describes the keys written to ``obs``, ``obsm`` and ``uns``.

    Notes
    -----
    A value of 0 or below is never selected. The FDR is Benjamini and Hochberg's over a row's sets. Marker weights and
    negative markers are not used. Diaz-Mejia et al. 2019 ran ``universe="markers"`` on mean counts, with a cut-off
    that they do not give. See :doc:`/methods/ora`.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, _, markers = sl.datasets.pbmc()
    >>> sl.tl.ora(query, markers, groupby="louvain", cutoff="auto")
    >>> sl.get.scores(query, "ora", which="fdr").shape[1] == len(markers)
    True
    """
    scorer = ORA(cutoff=cutoff, n_top=n_top, universe=universe)
    score(adata, markers, scorer, groupby, layer, orthologs, key_added, n_jobs)
