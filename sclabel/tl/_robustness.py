"""How marker methods fare as markers are removed."""

from collections.abc import Mapping, Sequence
from typing import Any

from anndata import AnnData

from sclabel._evaluation.robustness import run_robustness
from sclabel._markers.convert import MarkersLike
from sclabel._scorers.spec import Scorer
from sclabel._util.typing import Orthologs
from sclabel._workflows.classify import Seed


def robustness(
    adata: AnnData,
    markers: MarkersLike,
    *,
    groupby: str | None = None,
    truth: str | Mapping[Any, Any],
    methods: str | Scorer | Sequence[str | Scorer] | Mapping[str, str | Scorer] = ("default", "gsva"),
    n_repeats: int = 1000,
    percents: Sequence[int] = (10, 20, 30, 40, 50, 60, 70, 80, 90, 100),
    layer: str | None = None,
    orthologs: Orthologs = None,
    key_added: str = "robustness",
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> None:
    """Run the signature-subsampling experiment of Diaz-Mejia et al. 2019 on clusters of known type.

    Each replicate keeps a random share of every marker set, and all methods score the same replicates. A method
    that has a function of its own gets the values as given; others, such as ``"default"``, get them as from
    :func:`annotate`. See :doc:`/methods/robustness`.

    ``uns[key_added]["metrics"]``, which :func:`sclabel.get.metrics` returns and :func:`sclabel.pl.robustness` draws,
    has the columns ``method``, ``percent``, ``repeat``, ``roc_auc``, ``pr_auc``, ``average_precision`` and
    ``accuracy``.

    Parameters
    ----------
    adata
        Cells x genes, or clusters that were averaged elsewhere.
    markers
        The complete marker sets, or a continuous signature.
    groupby
        The column of ``obs`` that holds the clusters. Without it, each row is one.
    truth
        The column of ``obs`` that names the true set, or a mapping from cluster to set. A cluster whose cells differ
        takes their most frequent one. A cluster without a truth is scored but not judged.
    methods
        Names of scorers or their options from :mod:`sclabel.methods`; or a mapping from your own names to those.
    n_repeats
        The number of replicates of each level.
    percents
        The levels: the share of each set that is kept, rounded down but at least one gene.
    layer
        The layer to read, or ``"raw"`` for ``.raw``.
    orthologs
        Pairs of gene names, for markers of another species.
    key_added
        The name of the result in ``uns``.
    rng
        The seed or generator of the draws.
    n_jobs
        The number of threads; all usable cores by default.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, _, markers = sl.datasets.pbmc()
    >>> sl.tl.robustness(query, markers, groupby="louvain", truth="cell_type", methods=["gsva", "ucell"], n_repeats=20)
    >>> sl.get.metrics(query, "robustness").shape
    (400, 7)
    """
    run_robustness(
        adata,
        markers,
        groupby=groupby,
        truth=truth,
        methods=methods,
        n_repeats=n_repeats,
        percents=percents,
        layer=layer,
        orthologs=orthologs,
        key=key_added,
        rng=rng,
        n_jobs=n_jobs,
    )
