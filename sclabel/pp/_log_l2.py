"""The normalisation that Mölbert & Haghverdi 2023 describe."""

from anndata import AnnData

from sclabel._workflows.log_l2 import run_log_l2


def log_l2(adata: AnnData, *, layer: str | None = None, key_added: str = "log_l2", n_jobs: int | None = None) -> None:
    """Store log(x + 0.001), scaled to unit length in each cell, in ``layers[key_added]``.

    The layer is dense float32, since zeros become negative. This is the wording of Mölbert & Haghverdi 2023; their
    scripts divide by the signed sum instead, which reverses the order of expression. :func:`sclabel.tl.transfer` takes
    it as ``layer="log_l2"`` when both sides have it, with each cell's zeros moved back to zero, but needs no such step.

    Parameters
    ----------
    adata
        Counts. Linear values are taken as they are, and log values are un-logged first.
    layer
        The layer to read, or ``"raw"``. By default the first matrix that holds counts.
    key_added
        The layer to write. One that holds other values is not overwritten.
    n_jobs
        The number of threads. By default all usable cores.

    Examples
    --------
    >>> import sclabel as sl
    >>> query = sl.datasets.pbmc().query
    >>> sl.pp.log_l2(query)
    >>> round(float((query.layers["log_l2"][0] ** 2).sum()), 4)
    1.0
    """
    run_log_l2(adata, layer=layer, key_added=key_added, n_jobs=n_jobs)
