"""A fitted transfer method, and the file it is saved as: a NumPy ``.npz`` archive of plain arrays and one of JSON."""

import dataclasses
import json
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sclabel._classifiers.default import Default
from sclabel._classifiers.registry import STORED_CLASSIFIERS
from sclabel._classifiers.spec import Classifier, State
from sclabel._model.profile import Profile
from sclabel._model.reference_map import ReferenceMap
from sclabel._util.files import replacing
from sclabel._util.messages import quoted
from sclabel._version import __version__

FORMAT = 2
HEADER = "sclabel_model"
STATE_PREFIX, DEFAULT_STATE_PREFIX = "state.", "default_state."
_FEWEST_HIDDEN = 3
"""The mean of one cell is that cell, and a mean with a variance gives both values of two."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A method fitted by :func:`sclabel.tl.fit`, which :func:`sclabel.tl.transfer` takes in place of the reference."""

    method: Classifier
    """The method, with its options."""
    types: tuple[str, ...]
    """The types that it knows."""
    var: pd.DataFrame
    """The identifiers of the reference's genes."""
    state: State
    """What the method learnt, as arrays. ``state["genes"]`` are positions in `var`."""
    profile: Profile
    """What is needed of the reference to check a query against it."""
    info: dict[str, Any]
    """The matrix, scale and type sizes of the reference, and its description and citation if it has them."""
    default_state: State | None = None
    """With another method than the default: a small state of the default, which tells whether a query fits."""
    levels: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    """For each broader level of the reference, the finest first: the name that each type has there."""
    map: ReferenceMap | None = None
    """What :func:`sclabel.tl.project` needs, if the model was fitted with a `basis`."""

    @property
    def description(self) -> str:
        """What the reference is, as told to :func:`sclabel.tl.fit`."""
        return self.info.get("description", "")

    @property
    def citation(self) -> str:
        """What users of the model should cite."""
        return self.info.get("citation", "")

    @property
    def genes(self) -> pd.Index:
        """The genes that the method reads."""
        return self.var.index[self.state["genes"]]

    def save(self, path: str | os.PathLike[str], *, include_cells: bool = False) -> None:
        """Write one file of arrays and JSON for :func:`sclabel.load_model`. A failure leaves `path` as it was.

        Parameters
        ----------
        path
            The file, such as ``"pbmc.sclabel"``.
        include_cells
            Save the model even if reference cells can be read back from it: see :doc:`/models`.
        """
        if self.method.name not in STORED_CLASSIFIERS:
            raise TypeError(
                "A model made with a scikit-learn classifier cannot be saved without pickle. Use a built-in method, "
                "such as 'default' or 'logistic'."
            )
        if not include_cells:
            self._refuse_cells()
        header = {
            "format": FORMAT,
            "sclabel": __version__,
            "method": self.method.name,
            "state_version": self.method.state_version,
            "default_state_version": Default.state_version,
            "options": self.method.as_dict(),
            "types": self.types,
            "levels": self.levels,
            "map": self.map and {"basis": self.map.basis, "columns": self.map.columns},
            "genes": self.var.index.tolist(),
            "identifiers": {str(name): column.to_numpy(dtype=object, na_value="") for name, column in self.var.items()},
            "reference": self.info,
        }
        text = json.dumps(header, default=lambda value: value.tolist() if hasattr(value, "tolist") else dict(value))
        arrays: dict[str, Any] = {
            HEADER: np.frombuffer(text.encode(), dtype=np.uint8),
            **dataclasses.asdict(self.profile),
        }
        arrays |= {STATE_PREFIX + name: values for name, values in self.state.items()}
        arrays |= {DEFAULT_STATE_PREFIX + name: values for name, values in (self.default_state or {}).items()}
        arrays |= self.map.arrays() if self.map else {}
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **arrays)

    def _refuse_cells(self) -> None:
        meant = (
            "If all who get the file may see these cells, save with include_cells=True (sclabel fit --include-cells)."
        )
        if self.method.keeps_cells:
            raise ValueError(
                f"A {self.method.name!r} model holds the reference's cells, or data on each. {meant} Otherwise use a "
                "method that saves only aggregates, such as 'default' or 'logistic'."
            )
        sizes = self.info.get("type_sizes", ())  # A CellTypist model has neither sizes nor any type's average.
        tiny = [name for name, size in zip(self.types, sizes, strict=False) if size < _FEWEST_HIDDEN]
        if self.map:
            marks = self.map.landmarks
            tiny = sorted({*tiny, *(self.types[at] for at in marks.types[marks.sizes < _FEWEST_HIDDEN])})
        if tiny and not self.info["bulk"]:
            raise ValueError(
                f"The reference has fewer than {_FEWEST_HIDDEN} cells of {quoted(tiny)}, so a model's averages would "
                f"give them away. {meant} Otherwise drop or merge these types, and fit again."
            )

    def __repr__(self) -> str:
        summary = f"Model({self.method!r}, {len(self.types):,} types, {len(self.genes):,} genes)"
        return "\n".join(filter(None, [summary, self.description, self.citation and f"Cite: {self.citation}"]))
