"""Every fitted number of the default transfer method. ``benchmarks/fit_transfer.py`` fits and ablates them."""

from collections.abc import Mapping
from dataclasses import dataclass

Coefficients = Mapping[str, float]
"""A logistic regression: the weight of each named feature, and the ``"intercept"``."""


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """The settings of the discriminant and of its adaptation, and the regressions behind the confidence."""

    n_markers: int
    n_factors: int
    """The rank of the within-type covariance, beside its diagonal."""
    factor_weight: float
    variance_shrinkage: float
    """The share of each gene's variance that is replaced by the mean over genes."""
    mean_shrinkage: float
    """How many times its sampling variance a type's mean is shrunk by, gene by gene, towards the average type."""
    equalisation: float
    """The exponent by which the types are brought to one distance from their average."""
    prior_exponent: float
    """A type's prior is its number of reference cells to this power."""

    n_components: int
    discriminant_axes: float
    """The length of the discriminant's axes beside the query's principal components."""
    residual_weight: float
    """The variance that is added along each type's difference between query and reference."""
    mixture_weight: float
    """The most that the query's mixture counts for, as a multiple of the discriminant."""
    half_drift: float
    """The drift between the studies at which both adaptations have half their weight."""
    half_gap: float
    """The squared distance between neighbouring types at which the mixture has half its weight."""
    half_noise: float
    """The same for the sampling error between two components' means, as a share of that distance."""
    size_exponent: float
    """A mixture component's prior is its size to this power. Over 1, the halves of one population merge."""
    half_size: float
    """A type of this many query cells has half the weight in averages over types."""

    subcluster_size: int
    pseudo_level: float
    """Added to both sides of a ratio of expression, as a share of the mean marker's level."""
    state_reach: float
    """How many of its own deviations a subcluster may lie from its type's mean and count as a known state."""
    sample_drift: float
    """Samples that differ by less than this are adapted to together."""

    foreign: Coefficients
    """That a cell is from a tissue that the reference does not cover: neither it nor the rest of the query fits."""
    novel: Coefficients
    """That it is of a type that the reference lacks: it fits worse than the rest of the query."""
    doublet: Coefficients
    wrong: Coefficients
    """That a single cell of a known type has the wrong best type."""
    novel_unadapted: Coefficients
    wrong_unadapted: Coefficients
    novel_exponent: float
    """The confidence takes the chance of not being novel to this power: novel cells are rarer than in the fit."""


PARAMETERS = Parameters(
    n_markers=1000,
    n_factors=10,
    factor_weight=0.5,
    variance_shrinkage=0.35,
    mean_shrinkage=2.0,
    equalisation=0.25,
    prior_exponent=0.5,
    n_components=30,
    discriminant_axes=0.6,
    residual_weight=0.15,
    mixture_weight=8.0,
    half_drift=0.25,
    half_gap=40.0,
    half_noise=0.1,
    size_exponent=1.4,
    half_size=10.0,
    subcluster_size=15,
    pseudo_level=0.3,
    state_reach=3.0,
    sample_drift=0.03,
    foreign={"likeness": -5.51, "misfit": 4.17, "query_misfit": 7.08, "diversity": -3.64, "intercept": -3.93},
    novel={
        "misfit": 6.81,
        "best_misfit": -6.17,
        "likeness": 1.45,
        "between": 0.73,
        "log_reference_cells": -0.2,
        "intercept": -1.88,
    },
    doublet={"between": 1.94, "extra_genes": 4.63, "intercept": -3.88},
    wrong={"margin": -1.03, "agreement": -3.67, "lone_overlap": 9.09, "intercept": 0.23},
    novel_exponent=0.65,
    novel_unadapted={"relative_likeness": -3.75, "intercept": 1.63},
    wrong_unadapted={"margin": -2.73, "intercept": -0.5},
)
