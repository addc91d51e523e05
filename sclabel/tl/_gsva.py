"""Labels by gene set variation analysis."""

from typing import Literal

from anndata import AnnData

from sclabel._markers.convert import MarkersLike
from sclabel._scorers.gsva import GSVA
from sclabel._util.typing import Orthologs
from sclabel._workflows.annotate import score


def gsva(
    adata: AnnData,
    markers: MarkersLike,
    *,
    groupby: str | None = None,
    kernel: Literal["gaussian", "poisson", "none"] = "gaussian",
    tau: float = 1.0,
    max_diff: bool = True,
    abs_ranking: bool = False,
    sparse: bool = False,
    layer: str | None = None,
    orthologs: Orthologs = None,
    key_added: str = "gsva",
    n_jobs: int | None = None,
) -> None:
    """Score and label by GSVA (Hänzelmann, Castelo and Guinney 2013).

    The score, from -1 to 1, says how far a set's genes are raised in a row **compared with the other rows**, so it
    changes when rows are added or left out. Values are used as given: log values or averaged counts for the Gaussian
    kernel, counts for the Poisson one. The defaults are those of Diaz-Mejia et al. 2019.

    Parameters
    ----------
    adata, markers, groupby
        As in :func:`annotate`. With `groupby` the clusters' means are scored; without it, each row.
    kernel
        How each gene's distribution over the rows is smoothed. The Poisson kernel rounds values down, as in R.
    tau
        The exponent of a gene's weight, which is its distance from the middle of the ranking.
    max_diff
        Score the sum of the walk's highest and lowest point. Otherwise, the one that is farther from zero.
    abs_ranking
        With `max_diff`, score their difference, so that genes at either end count as enriched.
    sparse
        Use GSVA 2's statistic for sparse data, which ranks only nonzero values. It gives other scores, and is never
        chosen from the way in which the matrix is stored.
    layer, orthologs, key_added, n_jobs
        As in :func:`annotate`. :doc:`/results` describes the keys written to ``obs``, ``obsm`` and ``uns``.

    Notes
    -----
    As in R, genes that do not vary are left out and ties follow the order of the genes. Weights and negative markers
    are not used. The result's details ``pvalue`` and ``fdr`` are those of Diaz-Mejia et al.: they compare a score with
    the others of its row, and are not calibrated. See :doc:`/methods/gsva`.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, _, markers = sl.datasets.pbmc()
    >>> sl.tl.gsva(query, markers, groupby="louvain")
    >>> sl.get.scores(query, "gsva").shape == (query.obs["louvain"].nunique(), len(markers))
    True
    """
    scorer = GSVA(kernel=kernel, tau=tau, max_diff=max_diff, abs_ranking=abs_ranking, sparse=sparse)
    score(adata, markers, scorer, groupby, layer, orthologs, key_added, n_jobs)
