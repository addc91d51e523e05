"""Results against known labels."""

from collections.abc import Sequence

from anndata import AnnData

from sclabel._evaluation.evaluate import run_evaluate
from sclabel._labels.groups import Rename
from sclabel._labels.hierarchy import HierarchyLike


def evaluate(
    adata: AnnData,
    keys: str | Sequence[str],
    truth: str,
    *,
    hierarchy: HierarchyLike | None = None,
    rename: Rename = None,
    key_added: str = "evaluate",
) -> None:
    """Judge results against known labels.

    Labels are judged cell by cell, and ``"Unknown"`` earns nothing. Scores are judged as in Diaz-Mejia et al. 2019, by
    pooled ROC and precision-recall curves; for a result with ``groupby`` that is cluster by cluster. The tables go into
    ``uns[key_added]``. :func:`sclabel.get.metrics` returns them, and :doc:`/evaluating` defines every column.

    Parameters
    ----------
    adata
        Holds the results and the truth.
    keys
        One or several results, or plain columns of ``adata.obs`` with another tool's labels.
    truth
        The column of ``adata.obs`` with the known labels. Cells where it is missing or ``"Unknown"`` are not judged.
    hierarchy
        As for :func:`coarsen`. A call finer than the truth is then right, and a coarser one earns partial credit.
    rename
        Maps old type names to new ones, in the results and the truth alike. ``None`` makes a name no type at all.
    key_added
        Where the tables are stored.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, markers = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> sl.tl.annotate(query, markers, groupby="louvain")
    >>> sl.tl.evaluate(query, ["transfer", "annotate"], "cell_type")
    >>> bool(sl.get.metrics(query).loc["transfer", "accuracy"] > 0.8)
    True
    """
    run_evaluate(adata, keys, truth, hierarchy=hierarchy, rename=rename, key_added=key_added)
