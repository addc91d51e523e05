"""Every number of the default marker method. ``benchmarks/fit_markers.py`` fits and ablates them."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """The settings of the enrichment, the pools and the calls. Expression is log(1 + counts per 10,000)."""

    size_exponent: float
    """A set's sum is divided by this power of its size: between a mean (1) and a z-score (0.5)."""
    centring: float
    """The share of a row's mean excess that is taken off each marker, so that a long list gains little by chance."""
    peak_offset: float
    """Added to a gene's peak before it is scaled by that, so that noise is not scaled up."""
    ordinary_level: float
    """The most that the mean gene has in a whole transcriptome. A panel is lowered to it."""
    detected_level: float
    """A marker counts as fully detected from this level."""
    max_unmeasured: float
    """The most markers of a set that count as undetected because the matrix lacks them."""
    half_diversity: float
    """The mean lead of a profile's own set over that set's median at which the diversity is 0.5."""
    diversity_exponent: float
    lineage_discount: float
    """The share of that lead that is discounted where one set is the top one in every profile."""

    pool_shrinkage: float
    """The number of average cells added to each pool."""
    pooled_share: float
    """The share of a cell's enrichment that comes from the pools that it resembles."""

    peak_penalty: float
    """The share of a set's highest enrichment in any profile that is taken off its scores."""
    lead_offset: float
    """Leads are divided by the top score plus this, so that a lead among faint scores counts for little."""
    inverse_temperature: float
    """Log odds for each unit of lead."""
    threshold_uniform: float
    """The evidence below which no set fits, in a query of one type."""
    threshold_diverse: float
    """The same in a diverse query, where the baseline has been removed."""
    odds_at_threshold: float
    """The odds that no set fits, at the threshold. They fall with the square of the evidence."""
    tie_odds: float
    """The best set is tied with any that it leads by smaller odds. This one is chosen, not fitted."""


PARAMETERS = Parameters(
    size_exponent=0.75,
    centring=0.6,
    peak_offset=0.3,
    ordinary_level=0.25,
    detected_level=0.5,
    max_unmeasured=3.0,
    half_diversity=0.38,
    diversity_exponent=5.0,
    lineage_discount=0.5,
    pool_shrinkage=10.0,
    pooled_share=0.5,
    peak_penalty=0.2,
    lead_offset=0.25,
    inverse_temperature=10.0,
    threshold_uniform=0.42,
    threshold_diverse=0.11,
    odds_at_threshold=0.33,
    tie_odds=1.8,
)
