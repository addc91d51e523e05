"""Labels from a reference."""

import os
from typing import Literal

from anndata import AnnData

from sclabel._inputs.levels import LevelColumns
from sclabel._inputs.pairing import Genes
from sclabel._inputs.reference import LabelColumns, References
from sclabel._labels.source_table import SourceRename
from sclabel._model.model import Model
from sclabel._util.typing import Orthologs
from sclabel._workflows.classify import Method, Seed
from sclabel._workflows.selection import MaskObs
from sclabel._workflows.transfer import label_query


def transfer(
    adata: AnnData,
    reference: References | Model | str | os.PathLike[str],
    labels: LabelColumns | None = None,
    *,
    method: Method | None = None,
    rename: SourceRename = None,
    genes: Genes = None,
    batch_key: str | Literal[False] | None = None,
    groupby: str | None = None,
    hierarchy: LevelColumns = None,
    mask_obs: MaskObs = None,
    layer: str | None = None,
    reference_layer: str | None = None,
    orthologs: Orthologs = None,
    min_genes: int | None = None,
    key_added: str = "transfer",
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> None:
    """Label cells from a labelled reference.

    Each side may hold counts, CPM or TPM, or log values, and its own genes; see :doc:`/inputs`. The result is written
    under `key_added` as :doc:`/results` describes: ``obs[key_added]`` is the label to use, with ``"Unknown"`` where
    the method will not commit.

    Parameters
    ----------
    adata
        The cells to label.
    reference
        Labelled cells or bulk profiles; a list of such references; or a :class:`~sclabel.Model` or its path, which
        brings its own labels, method and genes.
    labels
        The column of ``reference.obs`` that holds the types, or one for each of several references. Cells whose label
        is missing or ``"Unknown"`` are left out.
    method
        ``"default"``, ``"singler"``, ``"seurat"``, ``"cellid"``, ``"singlecellnet"``, ``"itclust"``, ``"signacx"`` or
        ``"logistic"``; an options class from :mod:`sclabel.methods`; or any scikit-learn classifier. Left
        out, it is ``"default"`` or a model's own.
    rename
        New names for the reference's labels: a mapping, or the table of :func:`harmonize` or its CSV or Excel file.
    genes
        A number of genes to choose from the reference by Pearson residuals, or a list of genes. By default the method
        chooses among all shared genes.
    batch_key
        A column of ``adata.obs``. Methods that adapt to the query then do so for each batch on its own.
        Without it, the default method looks in ``obs`` for samples that differ, and says which column it used.
        ``False`` turns that off.
    groupby
        A column of ``adata.obs``. Each cluster then gets the type of most of its cells, and the confidence is the
        chance that a cell of the cluster is of that type; with the published methods, the share that agree.
    hierarchy
        Columns of ``reference.obs`` with broader labels. Each gets a result of its own, under
        ``f"{key_added}_{column}"``, and ``f"{key_added}_finest"`` holds each cell's finest sure name. They never
        contradict one another. By default a model gives all the levels that it was fitted with.
    mask_obs
        Label only these cells: a boolean array, or the name of such a column of ``adata.obs``. Under a key that holds
        a result, the other cells keep theirs. See :doc:`/levels`.
    layer
        The layer of `adata` to read, or ``"raw"``. By default ``X`` or, if that is scaled, a layer or ``.raw``.
    reference_layer
        The same for the reference. By default `layer`, if the reference has such a matrix.
    orthologs
        Pairs of gene names, for data from two species: a mapping, a two-column table or its path, in either direction.
    min_genes
        The fewest shared genes to accept. By default 50 and 5% of the smaller side or, for a panel of at least 25
        genes, 15 and a quarter of it.
    key_added
        Where the result is stored.
    rng
        A seed or a generator.
    n_jobs
        The number of threads. By default all usable cores.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> bool((query.obs["transfer_best"].astype(str) == query.obs["cell_type"]).mean() > 0.8)
    True
    >>> classic = sl.methods.SingleR(de_method="classic")
    >>> sl.tl.transfer(query, reference, "cell_type", method=classic, key_added="singler")
    """
    label_query(
        adata,
        reference,
        labels,
        method=method,
        rename=rename,
        genes=genes,
        batch_key=batch_key,
        groupby=groupby,
        hierarchy=hierarchy,
        mask_obs=mask_obs,
        layer=layer,
        reference_layer=reference_layer,
        orthologs=orthologs,
        min_genes=min_genes,
        key=key_added,
        rng=rng,
        n_jobs=n_jobs,
    ).store()
