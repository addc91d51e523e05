"""The input check, run on its own."""

from typing import Any

from anndata import AnnData

from sclabel._inputs.reference import LabelColumns
from sclabel._util.typing import Orthologs
from sclabel._workflows.check import run_check
from sclabel._workflows.check_report import Report


def check(
    adata: AnnData,
    markers_or_reference: Any = None,
    labels: LabelColumns | None = None,
    *,
    groupby: str | None = None,
    layer: str | None = None,
    reference_layer: str | None = None,
    orthologs: Orthologs = None,
    min_genes: int | None = None,
    n_jobs: int | None = None,
) -> Report:
    """Return what the input check sees and would do, without running a method or changing anything.

    These are the checks of :func:`sclabel.tl.annotate` and :func:`sclabel.tl.transfer`, with the same arguments. What
    they would warn of is listed in the report, and data that they would refuse gives ``report.problem``, not an error.

    Parameters
    ----------
    adata
        The cells to label.
    markers_or_reference
        Markers in any form, a reference, a list of references, or a model or its path. Without it, `adata` alone is
        checked.
    labels
        The reference's column of types. Without it, the report has no table of types.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, markers = sl.datasets.pbmc()
    >>> report = sl.pp.check(query, reference, "cell_type")
    >>> report.ok, report.facts["shared genes"]
    (True, 765)
    >>> sl.pp.check(query, markers).types.loc["B cell", "markers found"].item()
    6
    """
    return run_check(
        adata,
        markers_or_reference,
        labels,
        groupby=groupby,
        layer=layer,
        reference_layer=reference_layer,
        orthologs=orthologs,
        min_genes=min_genes,
        n_jobs=n_jobs,
    )
