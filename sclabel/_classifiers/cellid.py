"""CelliD with a reference: the signatures of its types, or of its cells, are the gene sets."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.layout import Array, Layout, positions
from sclabel._classifiers.spec import Classifier, Reference, State
from sclabel._kernels.decomposition import Scaling, project
from sclabel._kernels.mca import MCA, SignatureOptions, Signatures, match
from sclabel._kernels.variable_genes import variable_genes
from sclabel._matrix.cells import Cells
from sclabel._results.calls import Calls
from sclabel._util.options import check_choice
from sclabel._util.typing import Bools, Ints

_FEWEST_CELLS = 20
"""Fewer cells cannot show which genes are specific to each, and are placed in the reference's space instead."""
_BY_GENE = ("genes", "gene_places", "varies", "active")
_BY_ACTIVE_GENE = ("centre", "factor", "ceiling", "axes")


@dataclass(frozen=True, kw_only=True)
class CelliDTransfer(SignatureOptions, Classifier):
    """What :class:`sclabel.methods.CelliD` does with a reference."""

    name: ClassVar[str] = "cellid"
    keeps_cells: ClassVar[bool] = True
    refits: ClassVar[bool] = True
    adapts: ClassVar[bool] = True

    level: Literal["group", "cell"] = "group"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("level", self.level, ("group", "cell"))

    def fit(self, reference: Reference, rng: np.random.Generator) -> State:
        """Embed the reference's types or cells and all its genes, so that signatures can use any subset of genes."""
        genes = np.arange(reference.cells.n_genes)
        active = variable_genes(reference.cells, self.n_genes)
        space = MCA.of(reference.cells, active, self.n_dims)
        places = project(reference.cells.select(active), space.scaling, space.axes, np.float64)
        places = places[np.argsort(reference.labels, kind="stable")]
        starts = np.cumsum(reference.sizes) - reference.sizes
        # A lone type's centroid is the origin, which has no signature, so its cells are used instead.
        if self.level == "group" and len(starts) > 1:
            places, starts = np.add.reduceat(places, starts) / reference.sizes[:, None], np.arange(len(starts))
        by_gene = genes, space.genes, space.varies, np.isin(genes, active)
        by_active_gene = space.scaling.centre, space.scaling.factor, space.scaling.ceiling, space.axes
        arrays = zip(_BY_GENE + _BY_ACTIVE_GENE, by_gene + by_active_gene, strict=True)
        return {"places": places, "starts": starts, **dict(arrays)}

    def restrict(self, state: State, measured: Bools, n_threads: int = 1) -> State:
        """Drop the genes that the query lacks. Signatures are filled from those that remain."""
        by_gene = {name: state[name][measured] for name in _BY_GENE}
        return state | by_gene | {name: state[name][measured[state["active"]]] for name in _BY_ACTIVE_GENE}

    def layout(self, state: State, n_types: int) -> Layout:
        """Yield the arrays of a state."""
        n_genes = len(state["genes"])
        yield Array("places", float, (None, None))
        n_places, n_dims = state["places"].shape
        yield positions("starts", (n_types,), n_places)
        if state["starts"][0] != 0 or (np.diff(state["starts"]) <= 0).any():
            raise ValueError("'starts' does not ascend from 0")
        yield Array("gene_places", float, (n_genes, n_dims))
        yield from (Array(name, bool, (n_genes,)) for name in ("varies", "active"))
        n_active = int(state["active"].sum())
        yield from (Array(name, float, (n_active,)) for name in ("centre", "factor", "ceiling"))
        yield Array("axes", float, (n_active, n_dims))

    def predict(self, state: State, query: Cells, rng: np.random.Generator) -> Calls:
        """Test each cell's signature against the reference's, both drawn from the same genes."""
        if query.n_cells >= _FEWEST_CELLS:
            key = ("cellid", self.n_genes, self.n_dims, self.n_features)
            genes, varies, signatures = query.memo(key, lambda: self._own_signatures(query))
        else:
            genes, varies, signatures = self._projected_signatures(state, query)
        known = state["varies"][genes]
        sets = Signatures.of(state["places"], state["gene_places"][genes[known]], self.n_features, query).members()
        sets = csr_array((sets.data, np.flatnonzero(known)[sets.indices], sets.indptr), (sets.shape[0], len(genes)))
        return Calls(*match(signatures, sets[:, varies], state["starts"], query))

    def _own_signatures(self, query: Cells) -> tuple[Ints, Bools, Signatures]:
        genes = variable_genes(query, self.n_genes)
        space = MCA.of(query.select(genes), np.arange(len(genes)), self.n_dims)
        return genes, space.varies, space.signatures(query.select(genes), self.n_features)

    def _projected_signatures(self, state: State, query: Cells) -> tuple[Ints, Bools, Signatures]:
        genes = np.flatnonzero(state["active"])
        scaling = Scaling(state["centre"], state["factor"], state["ceiling"])
        places, varies = project(query.select(genes), scaling, state["axes"]), state["varies"][genes]
        return genes, varies, Signatures.of(places, state["gene_places"][genes[varies]], self.n_features, query)
