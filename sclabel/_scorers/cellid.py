"""CelliD with markers: each row's signature is tested against the marker sets."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sclabel._kernels.mca import MCA, SignatureOptions, match
from sclabel._kernels.variable_genes import variable_genes
from sclabel._matrix.cells import Cells
from sclabel._results.calls import Calls
from sclabel._scorers.spec import GeneSets, Scorer, Scores


@dataclass(frozen=True, kw_only=True)
class CelliDMarkers(SignatureOptions, Scorer):
    """What :class:`sclabel.methods.CelliD` does with markers."""

    name: ClassVar[str] = "cellid"
    relative: ClassVar[bool] = True

    def score(self, rows: Cells, sets: GeneSets, rng: np.random.Generator) -> Scores:
        """Draw signatures from the variable genes and the markers, so that no marker is lost."""
        members = sets.members(rows.n_genes)
        active = rows.memo(("variable genes", self.n_genes), lambda: variable_genes(rows, self.n_genes))
        genes = np.union1d(active, members.indices)
        space = MCA.of(rows.select(genes), np.searchsorted(genes, active), self.n_dims)
        signatures = space.signatures(rows.select(active), self.n_features)
        calls = Calls(*match(signatures, members[:, genes[space.varies]], np.arange(sets.n_sets), rows))
        return Scores(calls.scores, calls=calls)
