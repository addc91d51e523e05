"""What a result records of its run, as values that are made once and only read afterwards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sclabel._util.typing import Ints, Names


@dataclass(frozen=True)
class GeneRecord:
    """How the genes of a reference, a model or markers were found in the data."""

    matched_by: str
    n_matched: int
    lost: Names
    markers_listed: Ints
    """For each type, as is `markers_found`."""
    markers_found: Ints
    types_without_markers: Sequence[str]


@dataclass(frozen=True)
class InputRecord:
    """What the checks saw. Of an outer join, `genes` describes the block with the most cells."""

    matrix: str
    scale: str
    n_non_rna: int
    n_empty_droplets: int
    block_cells: Sequence[int]
    """The number of cells in each block that has measured genes of its own, and of its genes."""
    block_genes: Sequence[int]
    genes: GeneRecord
    reference: Mapping[str, Any] | None = None

    def as_entry(self) -> dict[str, Any]:
        """Return the part of ``uns[key]`` that describes the input."""
        return _given(vars(self)) | {"genes": vars(self.genes) | {"n_lost": len(self.genes.lost)}}


@dataclass(frozen=True)
class ReferenceFit:
    """How much of a query the reference does not cover and, if that is most of it, the likely cause."""

    novel_share: float
    problem: str | None


@dataclass(frozen=True)
class RunRecord:
    """The input, the method, and the genes behind its calls."""

    inputs: InputRecord
    method: str
    params: Mapping[str, Any]
    adapts: bool
    groupby: str | None = None
    evidence: pd.DataFrame | None = None
    genes_used: Names | None = None
    samples: str | None = None
    """The column in which samples were found, where the caller named none."""
    reference_fit: ReferenceFit | None = None

    def as_entry(self) -> dict[str, Any]:
        """Return ``uns[key]``, without what the writer adds."""
        entry = self.inputs.as_entry()
        entry["genes"] |= _given({"used": self.genes_used})
        run = {"method": self.method, "params": self.params, "adapts": self.adapts}
        fit = None if self.reference_fit is None else _given(vars(self.reference_fit))
        optional = {"groupby": self.groupby, "evidence": self.evidence, "samples": self.samples, "fit": fit}
        return entry | run | _given(optional)


def _given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
