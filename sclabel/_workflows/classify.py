"""Running a transfer method on checked arrays: what every call, bootstrap and benchmark has in common."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from sclabel._classifiers.estimator import Estimator
from sclabel._classifiers.registry import CLASSIFIERS
from sclabel._classifiers.spec import Classifier, Reference, State
from sclabel._kernels.pearson import pearson_residuals
from sclabel._matrix.cells import Cells, name_order
from sclabel._results.calls import Calls
from sclabel._util.limits import require_memory
from sclabel._util.messages import collect_messages
from sclabel._util.options import look_up_method
from sclabel._util.threads import limit_blas
from sclabel._util.typing import Floats, Ints

Seed = int | np.random.Generator | None
Method = str | Classifier | Any
"""A name, an options class from ``sl.methods``, or a scikit-learn classifier."""

_THETA = 200.0
"""The dispersion with which Mölbert & Haghverdi 2023 choose genes."""


def as_classifier(method: Method) -> Classifier:
    """Resolve a name, an options class or a scikit-learn classifier."""
    if not isinstance(method, str | Classifier | type) and hasattr(method, "fit") and hasattr(method, "predict"):
        return Estimator(estimator=method)
    return look_up_method(method, CLASSIFIERS, Classifier)


def draw_seed(rng: Seed) -> int:
    """Reduce `rng` to one number, from which fitting and labelling each start a stream of their own."""
    if isinstance(rng, Integral):
        return int(rng)
    return int(np.random.default_rng(rng).integers(2**31))


def fit(
    method: Classifier, reference: Reference, seed: int, n_genes: int | None = None, allowed: Ints | None = None
) -> State:
    """Fit on the `allowed` columns (by default all), or on the `n_genes` of them whose Pearson residuals vary most.

    ``state["genes"]`` are columns of `reference`, whichever genes the method was given and in whatever order.
    """
    cells = reference.cells if allowed is None else reference.cells.select(allowed)
    columns = name_order(cells.genes)
    if n_genes is not None and n_genes < cells.n_genes:
        variances = pearson_variances(cells)
        columns = columns[np.sort(np.argsort(-variances[columns].astype(np.float32), kind="stable")[:n_genes])]
    if method.ties_follow_gene_order:
        columns = np.sort(columns)
    reference = replace(reference, cells=cells.select(columns))
    what = (
        f"Fitting {method.name!r} to {len(reference.types):,} types, {cells.n_cells:,} cells and {len(columns):,} genes"
    )
    require_memory(method.fit_memory(reference), what, "Use broader types, fewer genes (genes=2000) or another method.")
    with limit_blas(cells.n_threads):
        state = method.fit(reference, np.random.default_rng([seed, 0]))
    return state | {"genes": (columns if allowed is None else allowed[columns])[state["genes"]]}


def pearson_variances(cells: Cells) -> Floats:
    """Return each gene's Pearson-residual variance, worked out once for all methods and numbers of genes."""
    one_batch = np.zeros(cells.n_cells, dtype=np.int64)
    return cells.memo("pearson", lambda: pearson_residuals(cells.on("counts"), one_batch, _THETA).variances[0])


def predict(method: Classifier, state: State, query: Cells, seed: int, batches: Ints | None = None) -> Calls:
    """Label a query whose columns are ``state["genes"]``. A method that adapts sees each batch on its own."""
    with limit_blas(query.n_threads), collect_messages():
        rng = np.random.default_rng([seed, 1])
        if batches is None or not method.adapts:
            return method.predict(state, query, rng)
        return method.predict_batches(state, query, batches, rng)


def classify(
    method: Classifier,
    reference: Reference,
    query: Cells,
    batches: Ints | None = None,
    *,
    seed: int,
    n_genes: int | None = None,
) -> Calls:
    """Fit, and label a query that has the same columns as the reference."""
    state = fit(method, reference, seed, n_genes)
    return predict(method, state, query.select(state["genes"]), seed, batches)
