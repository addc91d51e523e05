"""Any scikit-learn classifier as a transfer method."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from sclabel._classifiers.learner import Examples, Learner, separating_genes
from sclabel._classifiers.shares import calls_from_shares, shares_and_similarity, type_profiles
from sclabel._classifiers.spec import Reference, State, pack, unpack
from sclabel._matrix.cells import Cells
from sclabel._results.calls import Calls
from sclabel._util.messages import quoted
from sclabel._util.options import check_count
from sclabel._util.typing import Bools, Floats

_TYPICAL_LOG_ODDS = np.log(99)
"""Decision values have no unit. They are scaled so that the median reference cell beats its runner-up by 99 to 1."""


@dataclass(frozen=True, kw_only=True)
class Estimator(Learner):
    """A scikit-learn classifier or pipeline. Passing one as ``method=`` wraps it in this, with these defaults.

    A clone is trained on dense log values, with the types numbered in sorted order. Each ``random_state`` that is
    unset is drawn from ``rng``. The scores are ``predict_proba``, or else a softmax of ``decision_function``, or else
    1 for the type that ``predict`` names. A model of this method cannot be saved.

    Parameters
    ----------
    estimator
        The classifier. It is never changed.
    n_genes
        Of more genes than this, those that best separate the types are used.
    max_cells
        A larger reference is cut to this many cells, at the cost of its largest types.

    Examples
    --------
    >>> import sclabel as sl
    >>> from sklearn.svm import LinearSVC
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type", method=sl.methods.Estimator(estimator=LinearSVC(), n_genes=300))
    """

    name: ClassVar[str] = "sklearn"
    keeps_cells: ClassVar[bool] = True
    estimator: Any
    n_genes: int = 1000

    def __post_init__(self) -> None:
        from sklearn.base import BaseEstimator, is_classifier

        super().__post_init__()
        check_count("n_genes", self.n_genes)
        given = self.estimator
        if isinstance(given, type):
            raise TypeError(f"The classifier is the class {given.__name__}. Call it: {given.__name__}().")
        can_run = all(hasattr(given, name) for name in ("fit", "predict", "get_params"))
        if not can_run or (isinstance(given, BaseEstimator) and not is_classifier(given)):
            raise TypeError(
                f"{type(given).__name__} is not a scikit-learn classifier. "
                "Pass one such as LinearSVC(), or a pipeline that ends in one."
            )

    def choose_features(self, reference: Reference) -> State:
        """Choose the genes that best separate the types."""
        return {"genes": separating_genes(reference, self.n_genes), "types": np.array(reference.types)}

    def store_examples(self, examples: Examples) -> State:
        """Keep the cells themselves, since this model is never saved."""
        return {**pack("examples", examples.values), "labels": examples.labels}

    def restore_examples(self, state: State, measured: Bools) -> tuple[State, Examples]:
        """Return the cells on the measured genes."""
        examples = Examples(unpack("examples", state)[:, np.flatnonzero(measured)], state["labels"])
        return self.store_examples(examples), examples

    def training_memory(self, n_cells: int, n_genes: int, n_types: int) -> float:
        """Count the dense examples, and a score for each cell and type. The classifier's own needs are unknown."""
        return 8 * n_cells * (min(n_genes, self.n_genes) + n_types)

    def train(self, examples: Examples, plan: State, rng: np.random.Generator, n_threads: int) -> State:
        """Fit a clone."""
        from sklearn.dummy import DummyClassifier

        types = plan["types"].tolist()
        # Most classifiers refuse a single class.
        model = _prepared_clone(self.estimator, types, rng) if len(types) > 1 else DummyClassifier()
        values = _dense(examples.values)
        model.fit(values, examples.labels)
        sharpness = 1.0
        if not hasattr(model, "predict_proba") and hasattr(model, "decision_function"):
            ordered = np.sort(_decisions(model, _dense(examples.values)), axis=1)
            sharpness = _TYPICAL_LOG_ODDS / (np.median(ordered[:, -1] - ordered[:, -2]) or 1.0)
        boxed = np.empty(1, dtype=object)  # np.array would unpack a pipeline or an ensemble, which are sequences.
        boxed[0] = model
        return {"model": boxed, "sharpness": np.array(sharpness), **type_profiles(examples)}

    def predict(self, state: State, query: Cells, rng: np.random.Generator) -> Calls:
        """Return each type's score from the fitted clone."""
        share = functools.partial(_shares, state["model"][0], len(state["types"]), float(state["sharpness"]))
        return calls_from_shares(*shares_and_similarity(share, state, query))


def _prepared_clone(estimator: Any, types: list[str], rng: np.random.Generator) -> Any:
    """Return a seeded clone that gives one decision value per type and knows the types by number."""
    from sklearn.base import clone

    model = clone(estimator)
    changes: dict[str, Any] = {}
    for path, value in sorted(model.get_params().items()):
        option = path.rpartition("__")[2]
        if option == "random_state" and value is None:
            changes[path] = int(rng.integers(2**31))
        elif option == "decision_function_shape":
            changes[path] = "ovr"
        elif option == "class_weight" and isinstance(value, Mapping):
            changes[path] = _numbered_weights(value, types)
    return model.set_params(**changes) if changes else model


def _numbered_weights(weights: Mapping[Any, float], types: list[str]) -> dict[int, float]:
    """Key class weights by the types' numbers. An integer is a type's name wherever types are named by integers."""
    numbers = {name: number for number, name in enumerate(types)}
    if not any(name.lstrip("-").isdigit() for name in types):
        numbers |= {str(number): number for number in range(len(types))}
    known = {numbers[str(key)]: weight for key, weight in weights.items() if str(key) in numbers}
    # As in scikit-learn, weights for all types may name others too, which a part of the reference lacks.
    if len(known) < min(len(weights), len(types)):
        unknown = [key for key in weights if str(key) not in numbers]
        raise ValueError(f"class_weight names {quoted(unknown)}, and the reference's types are {quoted(types)}.")
    return known


def _dense(block: csr_array) -> Floats:
    return block.astype(np.float64).toarray()


def _decisions(model: Any, values: Floats) -> Floats:
    decisions = np.asarray(model.decision_function(values))
    return np.column_stack([np.zeros(len(values)), decisions]) if decisions.ndim == 1 else decisions


def _shares(model: Any, n_types: int, sharpness: float, block: csr_array) -> Floats:
    values = _dense(block)
    shares = np.zeros((len(values), n_types))
    classes = getattr(model, "classes_", slice(None))
    if hasattr(model, "predict_proba"):
        shares[:, classes] = model.predict_proba(values)
    elif hasattr(model, "decision_function"):
        shares[:, classes] = softmax(sharpness * _decisions(model, values), axis=1)
    else:
        shares[np.arange(len(values)), np.ravel(model.predict(values))] = 1
    return np.nan_to_num(shares)
