"""A fitted transfer method."""

import os
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sclabel._classifiers.spec import Classifier, State
from sclabel._model.profile import Profile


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
        from sclabel._model.io import save_model

        save_model(self, path, include_cells=include_cells)

    def __repr__(self) -> str:
        summary = f"Model({self.method!r}, {len(self.types):,} types, {len(self.genes):,} genes)"
        return "\n".join(filter(None, [summary, self.description, self.citation and f"Cite: {self.citation}"]))
