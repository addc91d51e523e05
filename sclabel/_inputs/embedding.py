"""A reference's embedding, and the numeric columns to carry along it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._classifiers.default.landmarks import Landmarks
from sclabel._classifiers.spec import Reference
from sclabel._labels.columns import check_anndata, obs_column
from sclabel._model.reference_map import ReferenceMap
from sclabel._util.messages import quoted
from sclabel._util.threads import limit_blas
from sclabel._util.typing import Floats, Ints


def find_basis(adata: AnnData, basis: str, owner: str = "adata") -> str:
    """Return the name in ``obsm`` of an embedding, which may be given without its ``X_``, as in scanpy."""
    for name in (f"X_{basis}", basis):
        if name in adata.obsm and adata.obsm[name].ndim == 2 and adata.obsm[name].shape[1] > 1:
            return name
    raise KeyError(
        f"basis={basis!r} is not an embedding in {owner}.obsm, which has {quoted(adata.obsm) or 'none'}. "
        "Run sc.tl.umap."
    )


def column_names(obs: str | Sequence[str]) -> list[str]:
    """Return one name or several as a list without repeats."""
    return [obs] if isinstance(obs, str) else list(dict.fromkeys(obs))


@dataclass(frozen=True)
class Embedding:
    """A row for each cell of the reference."""

    basis: str
    places: Floats
    columns: list[str]
    values: Floats

    @staticmethod
    def of(reference: object, basis: str, obs: str | Sequence[str]) -> "Embedding":
        """Read and check them, before any work."""
        if not isinstance(reference, AnnData):
            raise TypeError(
                f"A map belongs to one AnnData, not to a {type(reference).__name__}. Join several references with "
                "sl.pp.mosaic, and embed them together."
            )
        check_anndata(reference, "reference")
        basis, columns = find_basis(reference, basis, "reference"), column_names(obs)
        places, values = np.asarray(reference.obsm[basis], dtype=np.float64), np.empty((reference.n_obs, len(columns)))
        for at, name in enumerate(columns):
            column = obs_column(reference, name, "obs", "reference")
            if not pd.api.types.is_numeric_dtype(column):
                raise TypeError(f"obs={name!r} does not hold numbers. Pass a column of cell types as labels=.")
            values[:, at] = column.to_numpy(np.float64, na_value=np.nan)
        return Embedding(basis, places, columns, values)

    def summarised(self, reference: Reference, rows: Ints, seed: int, genes: Ints | None = None) -> ReferenceMap:
        """Reduce the map to landmarks. `reference` holds these `rows`, and of its columns only `genes` may be used."""
        if reference.bulk:
            raise ValueError("The reference holds bulk profiles or one row for each type. A map needs single cells.")
        if n_lost := int((~np.isfinite(self.places[rows]).all(axis=1)).sum()):
            raise ValueError(f"reference.obsm[{self.basis!r}] is missing for {n_lost:,} cells. Leave those out.")
        genes = np.arange(reference.cells.n_genes) if genes is None else genes
        reference = replace(reference, cells=reference.cells.select(genes))
        with limit_blas(1):
            marks = Landmarks.of(reference, self.places[rows], self.values[rows], np.random.default_rng([seed, 2]))
        return ReferenceMap(self.basis, self.columns, replace(marks, genes=genes[marks.genes]))
