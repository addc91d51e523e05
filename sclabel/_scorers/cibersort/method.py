"""CIBERSORT's deconvolution (Newman et al. 2015): a row as a mixture of the sets' profiles, by nu-SVR."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._matrix.cells import Cells
from sclabel._matrix.scale import LARGEST_LOG
from sclabel._scorers.cibersort.nu_svr import fit_nu_svr
from sclabel._scorers.profiles import check_contrast, has_contrast, profiles_of
from sclabel._scorers.spec import GeneSets, Replicates, ReplicateScorer, Scorer, Scores
from sclabel._util.messages import notify
from sclabel._util.options import check_count
from sclabel._util.typing import Floats

_NUS = np.array([0.25, 0.5, 0.75])
"""Those of the original."""
_NOISE = 1e-5
"""A smaller weight is set to 0, so that a row that fits no set gets no fractions from numerical error."""
_DECIMALS = 7
"""Weights are rounded to this, so that sets which the data cannot tell apart tie."""
_MAX_SETS = 1_000
"""Time grows with the cube of the sets, and far fewer are more than one mixture can tell apart."""
_BLOCK_VALUES = 2**14
"""Rows x genes in a block: a few tenths of a second of work."""


@dataclass(frozen=True, kw_only=True)
class Cibersort(Scorer):
    """Deconvolution in the manner of CIBERSORT. :func:`sclabel.tl.cibersort` describes the options."""

    name = "cibersort"
    scale = "linear"

    binarise: bool = False
    n_permutations: int = 0

    def __post_init__(self) -> None:
        check_count("n_permutations", self.n_permutations, 0)

    def score(self, rows: Cells, sets: GeneSets, rng: np.random.Generator) -> Scores:
        """Score each set's fraction of the row."""
        _check_size(sets)
        columns, profiles = profiles_of(sets, binarise=self.binarise)
        check_contrast(self.name, profiles)
        rows, size = self._unlogged(rows, sets).select(columns), max(1, _BLOCK_VALUES // len(columns))
        fractions, correlation, rmse, nu = rows.stack(functools.partial(_fit_block, profiles), max_rows=size)
        details = {"correlation": correlation, "rmse": rmse, "nu": nu}
        if self.n_permutations:
            null = self._null(rows, profiles, size, rng)
            n_as_good = len(null) - np.searchsorted(null, correlation - _NOISE)
            details["pvalue"] = np.where(np.isnan(correlation), np.nan, (n_as_good + 1) / (len(null) + 1))
        return Scores(fractions, details=details)

    def replicate_scorer(self, rows: Cells, sets: GeneSets) -> ReplicateScorer:
        """Read the rows once, and leave out the p-values."""
        _check_size(sets)
        values = self._unlogged(rows, sets).dense()

        def score_one(replicate: GeneSets) -> Floats:
            columns, profiles = profiles_of(replicate, binarise=self.binarise)
            if not has_contrast(profiles):
                return np.full((len(values), sets.n_sets), np.nan)
            return _deconvolve(profiles, values[:, columns])[0]

        def score_batch(replicates: Replicates, rng: np.random.Generator) -> Floats:
            return np.array([score_one(replicates.one(at)) for at in range(len(replicates))])

        return score_batch

    def _unlogged(self, rows: Cells, sets: GeneSets) -> Cells:
        """Undo a logarithm, as the original does, but only where the signature is plainly linear."""
        is_linear = not self.binarise and sets.signature is not None and sets.signature.max() > LARGEST_LOG
        if not is_linear or rows.values.kind != "log":
            return rows
        notify(f"The signature is linear and the matrix holds {rows.values}, so cibersort undoes the logarithm.")
        return rows.on("linear")

    def _null(self, rows: Cells, profiles: csr_array, size: int, rng: np.random.Generator) -> Floats:
        """Return the sorted correlations of fits to rows whose values were shuffled among the genes."""
        drawn = rng.integers(rows.n_cells, size=self.n_permutations)
        distinct, places = np.unique(drawn, return_inverse=True)
        shuffled = rng.permuted(rows.take(distinct).dense()[places], axis=1)
        blocks = [shuffled[at : at + size] for at in range(0, len(shuffled), size)]
        null = np.concatenate(
            list(rows.parallel_map(lambda block: _deconvolve(profiles, block)[1], blocks, "Permuting"))
        )
        return np.sort(null[~np.isnan(null)])


def _check_size(sets: GeneSets) -> None:
    if sets.n_sets > _MAX_SETS:
        raise ValueError(
            f"cibersort fits all sets at once, and takes at most {_MAX_SETS:,}, not {sets.n_sets:,}. "
            "Pass the types of one tissue, or use a method that scores each set alone, such as sl.tl.ora."
        )


def _deviation(profiles: csr_array) -> float:
    """Return the standard deviation of all entries."""
    size = math.prod(profiles.shape)
    mean = profiles.data.sum() / size
    return math.sqrt((np.square(profiles.data - mean).sum() + (size - profiles.nnz) * mean**2) / (size - 1))


def _fit_block(profiles: csr_array, block: csr_array) -> tuple[Floats, Floats, Floats, Floats]:
    return _deconvolve(profiles, block.toarray())


def _deconvolve(profiles: csr_array, values: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the fractions, and the correlation, RMSE and nu of each row's best fit. NaN where nothing fits."""
    n_rows, (n_genes, n_sets) = len(values), profiles.shape
    design = profiles / _deviation(profiles)  # The intercept absorbs the mean, so the design stays sparse.
    usable = (values != values[:, :1]).any(axis=1)
    targets = np.zeros(values.shape)
    targets[usable] = _standardise(values[usable])
    weights = np.zeros((n_rows, len(_NUS), n_sets))
    weights[usable] = fit_nu_svr(design, targets[usable], _NUS)
    weights = np.where(weights > _NOISE, weights.round(_DECIMALS), 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        fractions = weights / weights.sum(axis=2, keepdims=True)
        mixed = np.ascontiguousarray((design @ fractions.reshape(-1, n_sets).T).T).reshape(n_rows, -1, n_genes)
        mixed -= design.data.sum() / (n_genes * n_sets)
        rmse = np.sqrt(np.square(mixed - targets[:, None]).mean(axis=2))
        best = np.arange(n_rows), np.nan_to_num(rmse, nan=np.inf).argmin(axis=1)
        correlation = (_standardise(mixed[best]) * targets).sum(axis=1) / (n_genes - 1)
    fractions[..., np.bincount(profiles.indices, minlength=n_sets) == 0] = np.nan
    return fractions[best], correlation, rmse[best], np.where(np.isnan(rmse[best]), np.nan, _NUS[best[1]])


def _standardise(values: Floats) -> Floats:
    centred = values - values.mean(axis=1, keepdims=True)
    return centred / np.sqrt(np.square(centred).sum(axis=1, keepdims=True) / (values.shape[1] - 1))
