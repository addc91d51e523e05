"""The model file: a NumPy ``.npz`` archive of plain arrays, one of which holds JSON."""

import dataclasses
import itertools
import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sclabel._classifiers.default import Default
from sclabel._classifiers.layout import check_arrays, positions
from sclabel._classifiers.registry import CLASSIFIERS
from sclabel._classifiers.spec import Classifier, State
from sclabel._model.model import Model
from sclabel._model.profile import Profile
from sclabel._util.files import replacing
from sclabel._util.limits import require_memory
from sclabel._util.messages import some
from sclabel._version import __version__

FORMAT = 2
_HEADER = "sclabel_model"
_STATE, _DEFAULT_STATE = "state.", "default_state."
_FEWEST_HIDDEN = 3
"""The mean of one cell is that cell, and a mean with a variance gives both values of two."""


def save_model(model: Model, path: str | os.PathLike[str], *, include_cells: bool) -> None:
    """Write a model, atomically."""
    if model.method.name not in CLASSIFIERS:
        raise TypeError(
            "A model made with a scikit-learn classifier cannot be saved without pickle. Use a built-in method, such "
            "as 'default' or 'logistic'."
        )
    if not include_cells:
        _refuse_cells(model)
    header = {
        "format": FORMAT,
        "sclabel": __version__,
        "method": model.method.name,
        "state_version": model.method.state_version,
        "default_state_version": Default.state_version,
        "options": model.method.as_dict(),
        "types": model.types,
        "genes": model.var.index.tolist(),
        "identifiers": {str(name): column.to_numpy(dtype=object, na_value="") for name, column in model.var.items()},
        "reference": model.info,
    }
    text = json.dumps(header, default=lambda value: value.tolist() if hasattr(value, "tolist") else dict(value))
    arrays: dict[str, Any] = {
        _HEADER: np.frombuffer(text.encode(), dtype=np.uint8),
        **dataclasses.asdict(model.profile),
    }
    arrays |= {_STATE + name: values for name, values in model.state.items()}
    arrays |= {_DEFAULT_STATE + name: values for name, values in (model.default_state or {}).items()}
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def _refuse_cells(model: Model) -> None:
    meant = "If all who get the file may see these cells, save with include_cells=True (sclabel fit --include-cells)."
    if model.method.keeps_cells:
        raise ValueError(
            f"A {model.method.name!r} model holds the reference's cells, or data on each. {meant} Otherwise use a "
            "method that saves only aggregates, such as 'default' or 'logistic'."
        )
    tiny = [name for name, size in zip(model.types, model.info["type_sizes"], strict=True) if size < _FEWEST_HIDDEN]
    if tiny and not model.info["bulk"]:
        raise ValueError(
            f"The reference has fewer than {_FEWEST_HIDDEN} cells of {some(tiny)}, so a model's averages would give "
            f"them away. {meant} Otherwise drop or merge these types, and fit again."
        )


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a file written by :meth:`Model.save`. It holds arrays and JSON only, so loading it runs no code.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sl.tl.fit(reference, "cell_type").save(pathlib.Path(folder) / "pbmc.sclabel")
    ...     model = sl.load_model(pathlib.Path(folder) / "pbmc.sclabel")
    >>> sl.tl.transfer(query, model)
    """
    with Path(path).expanduser().open("rb") as file:
        try:
            header, arrays = _read_archive(file)
            if not _is_newer(header):
                return _assemble(header, arrays)
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            KeyError,
            AttributeError,
            TypeError,
            ValueError,
            RuntimeError,
        ) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(
                f"{path} is not a complete sclabel model ({cause}). It is another kind of "
                "file, or was cut short or damaged. Copy it again, or make a new one with sl.tl.fit(...).save(path)."
            ) from None
    raise ValueError(
        f"{path} is a {header['method']!r} model of format {header['format']} from a newer sclabel "
        f"({header.get('sclabel')}); this is {__version__}, which cannot read it. Upgrade sclabel."
    )


def holds_model(path: Path) -> bool:
    """Whether a file is an archive with a model's header."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return f"{_HEADER}.npy" in archive.namelist()


def _read_archive(file: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    with zipfile.ZipFile(file) as archive:
        if f"{_HEADER}.npy" not in archive.namelist():
            raise KeyError(_HEADER)
        require_memory(sum(member.file_size for member in archive.infolist()), "This model", "Use a larger machine.")
    file.seek(0)
    with np.load(file, allow_pickle=False) as archive:
        header, arrays = json.loads(archive[_HEADER].tobytes()), dict(archive)
    if header["format"] == 1:
        header["state_version"] = 1
    return header, arrays


def _is_newer(header: dict[str, Any]) -> bool:
    method = CLASSIFIERS.get(header["method"])
    return header["format"] > FORMAT or method is None or header["state_version"] > method.state_version


def _assemble(header: dict[str, Any], arrays: dict[str, Any]) -> Model:
    method = CLASSIFIERS[header["method"]](**{name: _frozen(value) for name, value in header["options"].items()})
    types, info = tuple(header["types"]), header["reference"]
    if not types or len(set(types)) < len(types) or not all(isinstance(name, str) for name in types):
        raise ValueError("its types are not distinct names")
    if len(info["type_sizes"]) != len(types):
        raise ValueError(f"it names {len(types):,} types, and has the sizes of {len(info['type_sizes']):,}")
    var = pd.DataFrame(header["identifiers"], index=pd.Index(header["genes"]))
    check_arrays(arrays, Profile.layout(len(types), len(var)), others=True)
    profile = Profile(**{field.name: arrays[field.name] for field in dataclasses.fields(Profile)})
    state, default_state = (
        {name.removeprefix(prefix): values for name, values in arrays.items() if name.startswith(prefix)}
        for prefix in (_STATE, _DEFAULT_STATE)
    )
    state = _current(method, state, header["state_version"], types, len(var))
    if not default_state:
        return Model(method, types, var, state, profile, info)
    default_state = _current(Default(), default_state, header["default_state_version"], types, len(var))
    return Model(method, types, var, state, profile, info, default_state)


def _current(method: Classifier, state: State, version: int, types: tuple[str, ...], n_genes: int) -> State:
    """Return a stored state, checked whole, in the method's present version."""
    genes = positions("genes", (None,), n_genes)
    check_arrays(state, [genes], others=True)
    if len(np.unique(state["genes"])) < len(state["genes"]):
        raise ValueError("'genes' holds a gene twice")
    if version != method.state_version:
        state = method.migrate(state, version, types)
    check_arrays(state, itertools.chain([genes], method.layout(state, len(types))))
    return state


def _frozen(value: Any) -> Any:
    """Turn JSON's lists back into the tuples that options hold."""
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
