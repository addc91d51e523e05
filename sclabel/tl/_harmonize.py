"""One vocabulary for several studies."""

import pandas as pd

from sclabel._curation.harmonize import harmonize_types
from sclabel._inputs.reference import LabelColumns, References
from sclabel._util.typing import Orthologs
from sclabel._workflows.classify import Seed, draw_seed


def harmonize(
    references: References,
    labels: LabelColumns,
    *,
    layer: str | None = None,
    orthologs: Orthologs = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Return how the types of several studies relate, by their names and their expression.

    Read the table, edit its column ``type``, and pass it as `rename` to :func:`transfer` or :func:`sclabel.pp.mosaic`.
    See :doc:`/harmonizing`.

    Parameters
    ----------
    references
        A list, or a mapping from each study's name to its data.
    labels
        The column of ``obs`` that holds the types, or one for each study. Cluster numbers will do.
    layer
        The layer to read in every study, or ``"raw"``. By default ``X`` or, if that is scaled, a layer or ``.raw``.
    orthologs
        Pairs of gene names, for studies of two species.
    rng
        A seed or a generator.
    n_jobs
        The number of threads. By default all usable cores.

    Returns
    -------
    A row for each ``label`` of each ``source``, with its common name as ``type``, and its ``relation`` to the other
    studies' labels of that type: ``"same"``, ``"contains"``, ``"part"`` or ``"own"``.

    Examples
    --------
    >>> import sclabel as sl
    >>> other, reference, _ = sl.datasets.pbmc()
    >>> other.obs["cell_type"] = other.obs["cell_type"].cat.codes
    >>> studies = {"named": reference, "numbered": other}
    >>> table = sl.tl.harmonize(studies, "cell_type")
    >>> table.loc[table["type"] == "B cell", "label"].tolist()
    ['B cell', '0']
    >>> both = sl.pp.mosaic(studies, "cell_type", rename=table)
    """
    return harmonize_types(references, labels, layer, orthologs, draw_seed(rng), n_jobs)
