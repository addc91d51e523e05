"""Labels by deconvolution in the manner of CIBERSORT."""

from anndata import AnnData

from sclabel._markers.convert import MarkersLike
from sclabel._scorers.cibersort import Cibersort
from sclabel._util.typing import Orthologs
from sclabel._workflows.annotate import score
from sclabel._workflows.classify import Seed


def cibersort(
    adata: AnnData,
    markers: MarkersLike,
    *,
    groupby: str | None = None,
    binarise: bool = False,
    n_permutations: int = 0,
    layer: str | None = None,
    orthologs: Orthologs = None,
    key_added: str = "cibersort",
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> None:
    """Score and label by the deconvolution of CIBERSORT (Newman et al. 2015).

    Each row is fitted as a mixture of the sets' profiles by linear nu-support-vector regression, and the score is a
    set's fraction. Marker lists become 0/1 profiles; a genes x types table, as from ``derive_markers(...,
    signature=True)``, is used as it is. The method is meant for linear values. They are used as given, except that
    log values are un-logged for a signature that is plainly linear. A row that no set fits has missing scores.
    ``sl.get.scores(adata, key, which=...)`` also gives each row's ``"correlation"``, ``"rmse"`` and ``"nu"``.

    Parameters
    ----------
    adata, markers, groupby
        As in :func:`annotate`. With `groupby` the clusters' means are scored; without it, each row.
    binarise
        Replace continuous profiles by 1 for each type's top 5% of genes and 0 for the rest.
    n_permutations
        Above 0, add a ``"pvalue"`` for each row's fit, from this many fits to shuffled rows.
    layer, orthologs, key_added, rng, n_jobs
        As in :func:`annotate`. :doc:`/results` describes the keys written to ``obs``, ``obsm`` and ``uns``.

    Notes
    -----
    This follows the publication and was not compared with the licensed program. There is no quantile normalisation.
    It takes 2 to 1,000 sets. Marker weights and negative markers are not used. See :doc:`/methods/cibersort`.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, _, markers = sl.datasets.pbmc()
    >>> sl.tl.cibersort(query, markers, groupby="louvain")
    >>> float(sl.get.scores(query, "cibersort").iloc[0].sum().round(3))
    1.0
    """
    scorer = Cibersort(binarise=binarise, n_permutations=n_permutations)
    score(adata, markers, scorer, groupby, layer, orthologs, key_added, n_jobs, rng=rng)
