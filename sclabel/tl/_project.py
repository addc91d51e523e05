"""The query on the reference's map."""

import os
from collections.abc import Sequence
from typing import Literal

from anndata import AnnData

from sclabel._model.model import Model
from sclabel._util.typing import Orthologs
from sclabel._workflows.classify import Seed
from sclabel._workflows.project import run_project


def project(
    adata: AnnData,
    reference: AnnData | Model | str | os.PathLike[str],
    basis: str = "X_umap",
    obs: str | Sequence[str] = (),
    *,
    labels: str | None = None,
    batch_key: str | Literal[False] | None = None,
    layer: str | None = None,
    reference_layer: str | None = None,
    orthologs: Orthologs = None,
    min_genes: int | None = None,
    key_added: str = "project",
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> None:
    """Place cells on a reference's map, corrected for the difference between the studies.

    The places go in ``obsm[f"{basis}_reference"]``, and carried columns in ``obs[f"{column}_reference"]``. Each cell is
    placed among the reference's cells of its best type, and `key_added` holds those labels as :func:`transfer` would
    write them. A cell whose status there is ``novel`` or ``doublet`` lies on the type that it is least unlike, and gets
    no carried values. See :doc:`/maps`. The other arguments are those of :func:`transfer`.

    Parameters
    ----------
    adata
        The cells to place.
    reference
        Cells with an embedding; or a :class:`~sclabel.Model` that was fitted with a `basis`, or its path.
    basis
        Any embedding in ``reference.obsm``, with any number of axes.
    obs
        Numeric columns of ``reference.obs`` to carry over, such as a pseudotime. By default a model carries all that it
        holds.
    labels
        The column of ``reference.obs`` that holds the types. By default the one that an earlier result in `adata` came
        from or, failing that, populations that are found in the reference.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.project(query, reference, "X_umap", labels="cell_type")
    >>> query.obsm["X_umap_reference"].shape == (query.n_obs, 2)
    True
    """
    run_project(
        adata,
        reference,
        basis,
        obs,
        labels=labels,
        batch_key=batch_key,
        layer=layer,
        reference_layer=reference_layer,
        orthologs=orthologs,
        min_genes=min_genes,
        key=key_added,
        rng=rng,
        n_jobs=n_jobs,
    )
