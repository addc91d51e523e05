"""Reading a model file: every array is checked, and older formats are migrated."""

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
from sclabel._classifiers.registry import CLASSIFIERS, STORED_CLASSIFIERS
from sclabel._classifiers.spec import Classifier, State
from sclabel._model.celltypist import read_celltypist
from sclabel._model.model import DEFAULT_STATE_PREFIX, FORMAT, HEADER, STATE_PREFIX, Model
from sclabel._model.pickles import is_pickle
from sclabel._model.profile import Profile
from sclabel._model.reference_map import ReferenceMap
from sclabel._util.limits import require_memory
from sclabel._version import __version__


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a file written by :meth:`Model.save`, or a CellTypist model (see :doc:`/celltypist`).

    Only arrays and text are read from either, so loading runs no code.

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
    if is_pickle(Path(path).expanduser()):
        return _load_celltypist(Path(path).expanduser())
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
    """Whether a file is an archive with a model's header, or a pickle, which can only be CellTypist's model."""
    if is_pickle(path):
        return True
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return f"{HEADER}.npy" in archive.namelist()


def _load_celltypist(path: Path) -> Model:
    require_memory(4 * path.stat().st_size, f"Reading {path}", "Check that it is a CellTypist model.")
    try:
        return read_celltypist(path.read_bytes())
    except (KeyError, AttributeError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(
            f"{path} is not a complete sclabel model, nor a complete CellTypist model ({cause}). It is another kind of "
            "pickle, or was cut short or damaged. Download it again, or write it with CellTypist's model.write(path)."
        ) from None


def _read_archive(file: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    with zipfile.ZipFile(file) as archive:
        if f"{HEADER}.npy" not in archive.namelist():
            raise KeyError(HEADER)
        require_memory(sum(member.file_size for member in archive.infolist()), "This model", "Use a larger machine.")
    file.seek(0)
    with np.load(file, allow_pickle=False) as archive:
        header, arrays = json.loads(archive[HEADER].tobytes()), dict(archive)
    if header["format"] == 1:
        header["state_version"] = 1
    return header, arrays


def _is_newer(header: dict[str, Any]) -> bool:
    method = STORED_CLASSIFIERS.get(header["method"])
    return header["format"] > FORMAT or method is None or header["state_version"] > method.state_version


def _assemble(header: dict[str, Any], arrays: dict[str, Any]) -> Model:
    options = {name: _frozen(value) for name, value in header["options"].items()}
    method = STORED_CLASSIFIERS[header["method"]](**options)
    types, info = tuple(header["types"]), header["reference"]
    if not types or len(set(types)) < len(types) or not all(isinstance(name, str) for name in types):
        raise ValueError("its types are not distinct names")
    if method.name in CLASSIFIERS and len(info["type_sizes"]) != len(types):
        raise ValueError(f"it names {len(types):,} types, and has the sizes of {len(info['type_sizes']):,}")
    var = pd.DataFrame(header["identifiers"], index=pd.Index(header["genes"]))
    check_arrays(arrays, Profile.layout(len(types), len(var)), others=True)
    profile = Profile(**{field.name: arrays[field.name] for field in dataclasses.fields(Profile)})
    state, default_state = (
        {name.removeprefix(prefix): values for name, values in arrays.items() if name.startswith(prefix)}
        for prefix in (STATE_PREFIX, DEFAULT_STATE_PREFIX)
    )
    state = _current(method, state, header["state_version"], types, len(var))
    if default_state:
        default_state = _current(Default(), default_state, header["default_state_version"], types, len(var))
    levels = header.get("levels", {})
    if any(len(names) != len(types) or not all(isinstance(name, str) for name in names) for names in levels.values()):
        raise ValueError("its levels do not name each type")
    held = ReferenceMap.read(header["map"], arrays, len(types), len(var)) if header.get("map") else None
    return Model(method, types, var, state, profile, info, default_state or None, levels, held)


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
