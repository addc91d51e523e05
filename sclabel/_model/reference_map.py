"""A reference's map, as a model holds it."""

from dataclasses import dataclass
from typing import Any

from sclabel._classifiers.default.landmarks import Landmarks
from sclabel._classifiers.layout import check_arrays
from sclabel._classifiers.spec import State

_PREFIX = "map."


@dataclass(frozen=True)
class ReferenceMap:
    """An embedding and some numeric columns, without the cells."""

    basis: str
    """The embedding's name in the reference's ``obsm``."""
    columns: list[str]
    landmarks: Landmarks

    def arrays(self) -> State:
        """Return its part of a model file."""
        return {_PREFIX + name: values for name, values in vars(self.landmarks).items()}

    @staticmethod
    def read(header: dict[str, Any], arrays: State, n_types: int, n_genes: int) -> "ReferenceMap":
        """Check its part of a model file, and return it."""
        basis, columns = header["basis"], list(header["columns"])
        if not all(isinstance(name, str) for name in [basis, *columns]):
            raise ValueError("its map has names that are not text")
        own = {name.removeprefix(_PREFIX): values for name, values in arrays.items() if name.startswith(_PREFIX)}
        check_arrays(own, Landmarks.layout(own, n_types, n_genes, len(columns)))
        return ReferenceMap(basis, columns, Landmarks(**own))
