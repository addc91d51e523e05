"""One averaged profile for each cluster."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._inputs.expression import open_expression
from sclabel._kernels.group_stats import group_means
from sclabel._labels.columns import MISSING, obs_groups
from sclabel._matrix.scale import Scale
from sclabel._util.options import check_choice


def cluster_means(
    adata: AnnData, groupby: str, *, scale: Scale = "given", layer: str | None = None, n_jobs: int | None = None
) -> AnnData:
    """Return clusters x genes means, zeros included, in one pass over the cells.

    Every marker method takes the result in place of `adata`, and ``.to_df()`` makes it a table. ``obs`` holds the
    cluster's name and ``n_cells``. Cells without a cluster are left out.

    Parameters
    ----------
    adata
        The cells.
    groupby
        The column of ``obs`` that holds the clusters.
    scale
        ``"given"`` averages the stored values: on raw counts, that is the input of Diaz-Mejia et al. 2019. ``"linear"``
        averages counts per 10,000, as Seurat's ``AverageExpression`` does, and ``"log"`` their log1p.
    layer
        The layer to read, or ``"raw"``. By default ``X`` or, if that is scaled, a layer or ``.raw``.
    n_jobs
        The number of threads. By default all usable cores.

    Examples
    --------
    >>> import sclabel as sl
    >>> sl.pp.cluster_means(sl.datasets.pbmc().query, "louvain").shape
    (11, 765)
    """
    check_choice("scale", scale, ["given", "linear", "log"])
    expression = open_expression(adata, layer, n_jobs, as_given=scale == "given")
    groups = obs_groups(adata, groupby, "groupby")
    cells = expression.cells(np.arange(len(expression.var)))
    means = group_means(cells.on(scale, expression.precision), groups.codes, len(groups.names))
    obs = pd.DataFrame({"n_cells": np.bincount(groups.codes[groups.codes != MISSING])}, index=groups.names)
    obs[groupby] = pd.Categorical(groups.names, categories=groups.names)
    return AnnData(means, obs=obs, var=expression.var[expression.used].copy())
