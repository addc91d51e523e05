"""Wrong labels in a reference."""

import pandas as pd
from anndata import AnnData

from sclabel._curation.audit import audit_labels
from sclabel._util.options import check_range
from sclabel._workflows.classify import Seed, draw_seed


def audit(
    reference: AnnData,
    labels: str,
    batch_key: str | None = None,
    *,
    min_probability: float = 0.5,
    layer: str | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Return the cells whose label is probably wrong, worst first, each with a suggestion.

    Each cell is judged by a classifier that has not seen it: see :doc:`/auditing`. `reference` is not changed.

    Parameters
    ----------
    reference
        Labelled cells.
    labels
        The column of ``reference.obs`` that holds the types. Cells without a label are left out.
    batch_key
        A column of donors or studies. Each is then judged by the others, which also finds a mistake that runs
        through a whole batch.
    min_probability
        List the cells whose label is wrong with at least this chance. With 0, all are ranked.
    layer
        The layer to read, or ``"raw"``. By default ``X`` or, if that is scaled, a layer or ``.raw``.
    rng
        A seed or a generator.
    n_jobs
        The number of threads. By default all usable cores.

    Returns
    -------
    A row for each cell, by name: its ``label``, the likeliest other type as ``suggestion``, and the ``probability``
    that the label is wrong.

    Examples
    --------
    >>> import sclabel as sl
    >>> _, reference, _ = sl.datasets.pbmc()
    >>> cell = reference.obs_names[reference.obs["cell_type"] == "B cell"][0]
    >>> reference.obs.loc[cell, "cell_type"] = "NK cell"
    >>> sl.tl.audit(reference, "cell_type").loc[cell, "suggestion"]
    'B cell'
    """
    check_range("min_probability", min_probability, 0, 1)
    table = audit_labels(reference, labels, batch_key, layer, draw_seed(rng), n_jobs)
    return table[table["probability"] >= min_probability]
