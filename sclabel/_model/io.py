"""The model file: a NumPy ``.npz`` archive of plain arrays, one of which holds JSON."""

import dataclasses
import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sclabel._classifiers.registry import CLASSIFIERS
from sclabel._core.files import replacing
from sclabel._core.limits import require_memory
from sclabel._model.model import Model
from sclabel._model.profile import Profile
from sclabel._version import __version__

FORMAT = 1
_HEADER = "sclabel_model"
_STATE = "state."


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a model, atomically."""
    if model.method.name not in CLASSIFIERS:
        raise TypeError(
            "A model made with a scikit-learn classifier cannot be saved without pickle. Use a built-in method, such "
            "as 'default' or 'logistic'."
        )
    header = {
        "format": FORMAT,
        "sclabel": __version__,
        "method": model.method.name,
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
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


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
            if header["format"] <= FORMAT and header["method"] in CLASSIFIERS:
                return _assemble(header, arrays)
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            KeyError,
            TypeError,
            ValueError,
            RuntimeError,
        ) as error:
            raise ValueError(
                f"{path} is not a complete sclabel model ({type(error).__name__}: {error}). It is another kind of "
                "file, or was cut short or damaged. Copy it again, or make a new one with sl.tl.fit(...).save(path)."
            ) from None
    raise ValueError(
        f"{path} is a {header['method']!r} model of format {header['format']} from a newer sclabel "
        f"({header.get('sclabel')}); this is {__version__}, which reads up to format {FORMAT}. Upgrade sclabel."
    )


def holds_model(path: Path) -> bool:
    """Whether a file is an archive with a model's header."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return f"{_HEADER}.npy" in archive.namelist()


def _read_archive(file: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    with zipfile.ZipFile(file) as archive:
        require_memory(sum(member.file_size for member in archive.infolist()), "This model", "Use a larger machine.")
    file.seek(0)
    with np.load(file, allow_pickle=False) as archive:
        return json.loads(archive[_HEADER].tobytes()), dict(archive)


def _assemble(header: dict[str, Any], arrays: dict[str, Any]) -> Model:
    options = {name: _frozen(value) for name, value in header["options"].items()}
    state = {name.removeprefix(_STATE): values for name, values in arrays.items() if name.startswith(_STATE)}
    var = pd.DataFrame(header["identifiers"], index=pd.Index(header["genes"]))
    profile = Profile(arrays["detection"], arrays["markers"])
    if profile.detection.shape != (len(var),) or state["genes"].max(initial=0) >= len(var):
        raise ValueError("its arrays do not fit its genes")
    return Model(
        CLASSIFIERS[header["method"]](**options), tuple(header["types"]), var, state, profile, header["reference"]
    )


def _frozen(value: Any) -> Any:
    """Turn JSON's lists back into the tuples that options hold."""
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
