"""Reading a CellTypist model: a pickle of scikit-learn's regression and scaler."""

from typing import Any

import numpy as np
import pandas as pd

from sclabel._classifiers.celltypist import CellTypist
from sclabel._classifiers.layout import check_arrays
from sclabel._labels.groups import is_placeholder
from sclabel._model.model import Model
from sclabel._model.pickles import as_array, read_pickle
from sclabel._model.profile import N_MARKERS, Profile

_LOSSES = {"Log", "CyHalfBinomialLoss", "__pyx_unpickle_CyHalfBinomialLoss"}
"""What an SGDClassifier keeps of its training, under the names of several releases."""
_EXPECTED = {"sklearn": {"LogisticRegression", "SGDClassifier", "StandardScaler", *_LOSSES}, "_loss": _LOSSES}


def read_celltypist(data: bytes) -> Model:
    """Return the model in the bytes of a file that CellTypist wrote."""
    stored = read_pickle(data, _EXPECTED)
    if not isinstance(stored, dict):
        raise ValueError(f"it holds a {type(stored).__name__}")
    regression, scaler = stored["Model"].state, stored["Scaler_"].state
    genes, classes = (
        pd.Index([str(name) for name in as_array(regression[key]).tolist()]) for key in ("features", "classes_")
    )
    weights, intercepts = _numbers(regression["coef_"]), _numbers(regression["intercept_"])
    if len(classes) == 2 and len(weights) == 1:  # scikit-learn keeps only the second class of two.
        weights, intercepts = np.vstack([-weights, weights]), np.append(-intercepts, intercepts)
    if (weights.shape, intercepts.shape) != ((len(classes), len(genes)), (len(classes),)):
        raise ValueError(f"it names {len(classes):,} types and {len(genes):,} genes for {weights.shape} weights")
    nameless = np.array([is_placeholder(name) for name in classes])
    if genes.has_duplicates or classes.has_duplicates or nameless.all():
        raise ValueError("its genes or types are not distinct names")

    order, types = np.argsort(nameless, kind="stable"), tuple(classes[~nameless])
    means, deviations = _numbers(scaler["mean_"]), _numbers(scaler["scale_"])
    method = CellTypist(with_mean=scaler["with_mean"])
    state = {
        "genes": np.arange(len(genes)),
        "n_types": np.array(len(types)),
        "weights": np.ascontiguousarray(weights[order].T),
        "intercepts": intercepts[order],
        "means": means,
        "deviations": deviations,
    }
    check_arrays(state, method.layout(state, len(types)), others=True)
    # The share of cells that detect a gene, if those that do all had one level. The true share is a little larger.
    detection = (means**2 / (means**2 + deviations**2)).astype(np.float32)
    profile = Profile(detection, np.argsort(-weights[~nameless], axis=1, kind="stable")[:, :N_MARKERS])
    return Model(method, types, pd.DataFrame(index=genes), state, profile, _info(stored["description"]))


def _numbers(stub: Any) -> np.ndarray:
    return as_array(stub).astype(np.float64, casting="same_kind")


def _info(description: dict[str, Any]) -> dict[str, Any]:
    texts = {"description": description.get("details"), "citation": description.get("source")}
    return {"bulk": False} | {name: text for name, text in texts.items() if text and isinstance(text, str)}
