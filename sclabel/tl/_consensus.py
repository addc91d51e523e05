"""One label from several results."""

from collections.abc import Sequence

from anndata import AnnData

from sclabel._curation.consensus import run_consensus
from sclabel._labels.groups import Rename


def consensus(
    adata: AnnData,
    keys: Sequence[str],
    *,
    min_agreement: float | None = None,
    rename: Rename = None,
    key_added: str = "consensus",
) -> None:
    """Give each cell the label on which most of several results agree.

    Each result has one vote, and ``"Unknown"`` is a vote for no type. The result is written under `key_added` as
    :doc:`/results` describes. Its confidence is the agreement: the share of all results that give the winning label.
    The scores are that share for every type, and the novelty is the share of results that call the cell novel. A tie is
    ``"Unknown"``; its best type goes by the results' own best types and confidence.

    Parameters
    ----------
    adata
        Holds the results.
    keys
        Two or more results, or plain columns of ``adata.obs`` with another tool's labels.
    min_agreement
        The least agreement that gives a label. By default more than a half; 1 asks for unanimity.
    rename
        Maps old type names to new ones, for types that sclabel does not see to be the same. Other spellings of one
        type, such as "NK" and "Natural killer cells", are joined anyway, under the first result's, and reported.
    key_added
        Where the result is stored.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, markers = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> sl.tl.transfer(query, reference, "cell_type", method="logistic", key_added="logistic")
    >>> sl.tl.annotate(query, markers)
    >>> sl.tl.consensus(query, ["transfer", "logistic", "annotate"])
    >>> float(query.obs["consensus_confidence"].median())
    1.0
    """
    run_consensus(adata, keys, min_agreement=min_agreement, rename=rename, key_added=key_added)
