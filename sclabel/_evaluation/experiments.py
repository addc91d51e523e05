"""What experiments on references share: naming methods, cutting a reference, and a run that may fail."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from sclabel._classifiers.estimator import Estimator
from sclabel._classifiers.spec import Classifier, Reference
from sclabel._inputs.pairing import QueryCells
from sclabel._inputs.reference import References, name_references
from sclabel._labels.columns import Groups, as_groups, obs_groups
from sclabel._results.calls import Calls
from sclabel._results.labels import Labels
from sclabel._util.messages import warn
from sclabel._util.options import name_methods
from sclabel._util.typing import Ints
from sclabel._workflows.classify import Method, as_classifier

Methods = Method | Sequence[Method] | Mapping[str, Method]


class TimedRun(NamedTuple):
    """One run of one method."""

    labels: Labels | None
    """None if it failed."""
    seconds: float
    error: str


def name_classifiers(methods: Methods) -> dict[str, Classifier]:
    """Return the methods under the names that tables show; a scikit-learn classifier goes by its class."""
    return name_methods(
        methods,
        as_classifier,
        lambda method: type(method.estimator).__name__ if isinstance(method, Estimator) else method.name,
    )


def subset_reference(reference: Reference, rows: Ints) -> Reference:
    """Return the cells at the ascending `rows`, without the types that none of them has."""
    present, labels = np.unique(reference.labels[rows], return_inverse=True)
    return replace(reference.take(rows), labels=labels, types=tuple(reference.types[at] for at in present))


def reference_groups(references: References, column: str, argument: str, rows: list[Ints]) -> Groups:
    """Return a column of the references' ``obs``, for the `rows` of each that were kept."""
    values = []
    for (owner, adata), kept in zip(name_references(references).items(), rows, strict=True):
        groups = obs_groups(adata, column, argument, owner)
        values.append(np.array([*groups.names, None], dtype=object)[groups.codes[kept]])
    return as_groups(np.concatenate(values))


def try_run(run: Callable[[], Calls], query: QueryCells, types: Sequence[str]) -> TimedRun:
    """Time a run, and screen its calls as `transfer` does. A failure is recorded, so that the other runs go on."""
    start = time.perf_counter()
    try:
        calls = run()
    except Exception as error:  # noqa: BLE001  A user's own classifier may raise anything.
        return TimedRun(None, np.nan, f"{type(error).__name__}: {error}")
    seconds = time.perf_counter() - start
    return TimedRun(Labels.of(calls, query.too_few_genes(), types), seconds, "")


def report_failures(methods: pd.Series | pd.Index, errors: pd.Series) -> None:
    """Warn once for each method that failed."""
    for method, error in {method: error for method, error in zip(methods, errors, strict=True) if error}.items():
        warn(f"The method {method!r} failed, and the table's column 'error' says where. {error}")
