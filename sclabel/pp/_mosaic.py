"""Several references as one."""

from anndata import AnnData

from sclabel._inputs.mosaic import join_references
from sclabel._inputs.reference import LabelColumns, References
from sclabel._labels.source_table import SourceRename
from sclabel._util.typing import Orthologs


def mosaic(
    references: References,
    labels: LabelColumns,
    rename: SourceRename = None,
    *,
    source_key: str = "source",
    layer: str | None = None,
    orthologs: Orthologs = None,
    n_jobs: int | None = None,
) -> AnnData:
    """Return several references as one, without batch correction (Mölbert & Haghverdi 2023).

    Each source is judged on its own, cut to the genes that all share, and brought to log1p of counts per 10,000 over
    those. Cells without a label are left out. Columns of ``obs`` that all sources have are kept.

    Parameters
    ----------
    references
        A list, or a mapping from each source's name to its data.
    labels
        The column of ``obs`` that holds the types, or one for each source. The result uses the first name.
    rename
        Old label to new, as a mapping or a two-column table. Other labels stay; one mapped to ``None`` is left out.
        Or the table of :func:`sclabel.tl.harmonize`, or its CSV or Excel file, which renames each source on its own.
    source_key
        The column of ``obs`` that records each cell's source: its name, or its position in the list.
    layer
        The layer to read in every source, or ``"raw"``. By default ``X`` or, if that is scaled, a layer or ``.raw``.
    orthologs
        Pairs of gene names, for sources from two species. The result has the first source's names.
    n_jobs
        The number of threads. By default all usable cores.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> both = sl.pp.mosaic({"even": reference, "odd": query}, "cell_type", rename={"NK cell": "T cell"})
    >>> both.obs["source"].value_counts().to_dict()
    {'even': 350, 'odd': 350}
    """
    return join_references(
        references, labels, rename, source_key=source_key, layer=layer, orthologs=orthologs, n_jobs=n_jobs
    )
