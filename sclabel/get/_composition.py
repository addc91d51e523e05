"""The table of cell types by sample."""

import pandas as pd
from anndata import AnnData

from sclabel._curation.composition import count_types, unknown_bias
from sclabel._util.messages import warn


def composition(adata: AnnData, key: str, sample_key: str, condition_key: str | None = None) -> pd.DataFrame:
    """Count the cells of each type in each sample, for scCODA or another test of abundance.

    Parameters
    ----------
    adata
        Holds the labels. Its expression is not read.
    key
        A result, or any column of ``adata.obs`` with labels.
    sample_key
        The column of ``adata.obs`` with the samples, which are the replicates.
    condition_key
        The column with the conditions to compare. A warning says when their shares of ``Unknown`` differ by 5
        percentage points or more, beyond the error of counting.

    Returns
    -------
    Samples x types, with ``Unknown`` as the last column even where it is empty. With `condition_key` the index has
    the condition as a second level, and a donor seen in two conditions has a row for each.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> query.obs["sample"] = query.obs_names.str[-1]
    >>> int(sl.get.composition(query, "transfer", "sample").to_numpy().sum())
    350
    """
    counts = count_types(adata, key, sample_key, condition_key)
    if bias := unknown_bias(counts):
        warn(bias)
    return counts
