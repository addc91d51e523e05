"""Labels from marker genes."""

from typing import Any

from anndata import AnnData

from sclabel._scorers.registry import SCORERS
from sclabel._scorers.spec import Scorer
from sclabel._util.options import look_up_method
from sclabel._util.typing import Orthologs
from sclabel._workflows.annotate import score
from sclabel._workflows.classify import Seed


def annotate(
    adata: AnnData,
    markers: Any,
    *,
    groupby: str | None = None,
    method: str | Scorer = "default",
    layer: str | None = None,
    orthologs: Orthologs = None,
    key_added: str = "annotate",
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> None:
    """Label clusters or cells from marker genes.

    `adata` may hold counts, CPM or TPM, or log values; they are brought to the scale that the method needs
    (:doc:`/inputs`). The result is written under `key_added` as :doc:`/results` describes: ``obs[key_added]`` is the
    label to use, with ``"Unknown"`` where no set fits or two tie. With any method, a type whose markers are not
    detected is not assigned. :func:`sclabel.get.evidence` gives the genes for and against each call.

    Parameters
    ----------
    adata
        Cells, or clusters that were averaged elsewhere.
    markers
        A mapping from type to genes, a :class:`~sclabel.Markers`, a table, or the path of a file that
        :func:`sclabel.read_markers` reads.
    groupby
        The column of ``adata.obs`` that holds the clusters. Without it, each row is labelled.
    method
        ``"default"``, ``"gsva"``, ``"ssgsea"``, ``"gsea"``, ``"ora"``, ``"cibersort"``, ``"metaneighbor"``,
        ``"aucell"``, ``"ucell"`` or ``"cellid"``; or an options class from :mod:`sclabel.methods`.
    layer
        The layer to read, or ``"raw"``. By default ``X`` or, if that is scaled, a layer or ``.raw``.
    orthologs
        Pairs of gene names, for markers from another species: a mapping, a two-column table or its path.
    key_added
        Where the result is stored.
    rng
        A seed or a generator.
    n_jobs
        The number of threads. By default all usable cores.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, _, markers = sl.datasets.pbmc()
    >>> sl.tl.annotate(query, markers, groupby="louvain")
    >>> sl.get.labels(query, "annotate").loc["4", "label"]
    'B cell'
    """
    scorer = look_up_method(method, SCORERS, Scorer)
    score(adata, markers, scorer, groupby, layer, orthologs, key_added, n_jobs, rng=rng, rescale=True)
