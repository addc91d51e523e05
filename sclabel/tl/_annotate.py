"""Labels from the built-in types or from marker genes."""

from collections.abc import Sequence
from typing import Any

from anndata import AnnData

from sclabel._scorers.registry import SCORERS
from sclabel._scorers.spec import Scorer
from sclabel._util.options import look_up_method
from sclabel._util.typing import Orthologs
from sclabel._workflows.annotate import score
from sclabel._workflows.builtin import Request, annotate_builtin
from sclabel._workflows.classify import Seed
from sclabel._workflows.selection import MaskObs


def annotate(
    adata: AnnData,
    markers: Any = None,
    *,
    groupby: str | None = None,
    tissue: str | Sequence[str] | None = None,
    species: str | None = None,
    mask_obs: MaskObs = None,
    method: str | Scorer = "default",
    layer: str | None = None,
    orthologs: Orthologs = None,
    key_added: str = "annotate",
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> None:
    """Label clusters or cells with the built-in cell types, or from your own marker genes.

    Without `markers`, human and mouse cells are named from the lineage down, for as long as the evidence holds
    (:doc:`/builtin`). ``obs[f"{key_added}_ontology_id"]`` then holds the Cell Ontology's term, and
    ``obs[f"{key_added}_state"]`` notes cycling, stressed and low-quality cells.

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
        :func:`sclabel.read_markers` reads. By default the built-in types.
    groupby
        The column of ``adata.obs`` that holds the clusters. Without it, each row is labelled.
    tissue
        For the built-in types: a word such as ``"PBMC"``, ``"gut"`` or ``"lung"``, or several. By default the tissues
        are found from the data. A type of another organ is never given.
    species
        For the built-in types: ``"human"`` or ``"mouse"``. By default it is found from the genes' names.
    mask_obs
        Label only these cells: a boolean array, or the name of such a column of ``adata.obs``. Under a key that holds
        a result, the other cells keep theirs. See :doc:`/levels`.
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
    >>> sl.tl.annotate(query, groupby="louvain")
    >>> sl.get.labels(query, "annotate").loc["3", "label"]
    'NK cell'
    >>> sl.tl.annotate(query, markers, groupby="louvain")
    >>> sl.get.labels(query, "annotate").loc["4", "label"]
    'B cell'
    """
    scorer = look_up_method(method, SCORERS, Scorer)
    if markers is None:
        if scorer.name != "default":
            raise ValueError(f"method={scorer.name!r} needs markers. Pass some, such as sl.datasets.markers('blood').")
        options = Request(tissue=tissue, species=species, layer=layer, orthologs=orthologs, rng=rng, n_jobs=n_jobs)
        annotate_builtin(adata, groupby, key_added, options, mask_obs)
        return
    if tissue is not None or species is not None:
        raise ValueError(
            "tissue= and species= choose among the built-in types. To choose among the markers of a file, pass them "
            "to sl.read_markers."
        )
    score(
        adata, markers, scorer, groupby, layer, orthologs, key_added, n_jobs, rng=rng, rescale=True, mask_obs=mask_obs
    )
