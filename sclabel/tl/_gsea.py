"""Labels by preranked GSEA."""

from typing import Literal

from anndata import AnnData

from sclabel._markers.convert import MarkersLike
from sclabel._scorers.gsea import GSEA
from sclabel._util.typing import Orthologs
from sclabel._workflows.annotate import score
from sclabel._workflows.classify import Seed


def gsea(
    adata: AnnData,
    markers: MarkersLike,
    *,
    groupby: str | None = None,
    weight: float = 1.0,
    weigh_zeros: bool = True,
    universe: Literal["measured", "markers"] = "measured",
    n_permutations: int = 1_000,
    min_pvalue: float | None = 1e-50,
    layer: str | None = None,
    orthologs: Orthologs = None,
    key_added: str = "gsea",
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> None:
    """Score and label by preranked GSEA (Subramanian et al. 2005).

    Each row's genes are ranked by their values as given, which may be expression, best on a log scale, or signed
    statistics. The score is -log10 p against random sets of the same size, and 0 for a depleted set; NES breaks ties.
    ``sl.get.scores(adata, key, which=...)`` also gives ``"es"``, ``"nes"``, ``"pvalue"`` and ``"fdr"``.

    Parameters
    ----------
    adata, markers, groupby
        As in :func:`annotate`. With `groupby` the clusters' means are scored; without it, each row.
    weight
        A gene weighs its absolute value to this power. With 0 only the ranks count, which suits long marker lists.
    weigh_zeros
        Let a row's tied zeros weigh as much as its smallest other value. In the original they weigh nothing, so that
        in a single cell one detected gene carries a whole set.
    universe
        The genes that are ranked: all that were measured, or only those in some set.
    n_permutations
        Random sets of each size.
    min_pvalue
        P-values that are too small for the permutations are followed down to this, by fgsea's multilevel method.
        ``None`` gives plain permutation p-values.
    layer, orthologs, key_added, rng, n_jobs
        As in :func:`annotate`. :doc:`/results` describes the keys written to ``obs``, ``obsm`` and ``uns``.

    Notes
    -----
    Tied genes make one step of the walk, so their order never matters. The FDR is Benjamini and Hochberg's over a
    row's sets. Marker weights and negative markers are not used. Diaz-Mejia et al. 2019 ran ``universe="markers",
    weigh_zeros=False, min_pvalue=None`` on mean counts. See :doc:`/methods/gsea`.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, _, markers = sl.datasets.pbmc()
    >>> sl.tl.gsea(query, markers, groupby="louvain")
    >>> sl.get.scores(query, "gsea", which="nes").shape[1] == len(markers)
    True
    """
    scorer = GSEA(
        weight=weight, weigh_zeros=weigh_zeros, universe=universe, n_permutations=n_permutations, min_pvalue=min_pvalue
    )
    score(adata, markers, scorer, groupby, layer, orthologs, key_added, n_jobs, rng=rng)
