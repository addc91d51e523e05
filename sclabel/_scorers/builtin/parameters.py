"""The constants of naming by the tree."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    """``benchmarks/fit_naming.py`` fits these."""

    unit: float = 0.604
    """The counts per 10,000 above which a gene's level grows as a logarithm."""
    baseline: float = 0.676
    """The share of a gene's usual level in the query that is taken off, as ambient RNA."""
    level_power: float = 0.441
    """Below 1, several faint markers outweigh one abundant marker."""
    peak_power: float = 0.671
    """How much a marker loses for being higher in another profile."""
    noise: float = 0.634
    """Added to that peak, so that a gene which is faint everywhere counts for little."""
    centring: float = 0.854
    """The share of a profile's mean level that is taken off each marker, so that none counts by chance."""
    size_power: float = 0.771
    """A type's sum is divided by this power of its number of markers."""
    negative: float = 0.381
    """The weight of negative markers."""
    faint: float = 1.22
    """Evidence is a share of the query's usual best evidence plus this, so a query that fits nothing stays faint."""
    panel_power: float = 0.365
    """How fast that falls as a panel inflates the values."""
    lift: float = 0.759
    """The weight, in a type's support, of its best subtype."""
    floor: float = 0.188
    """The support at which a lineage is as likely as none."""
    parent_share: float = 0.436
    """A subtype needs the floor and this share of its parent's evidence."""
    complete: float = 0.29
    """The share of that which is needed where the subtypes cover all of the type."""
    local: float = 1.15
    """How much less a type needs if it is particular to the tissue."""
    sharpness: float = 13.5
    """Log odds among lineages for each unit of the cube root of support over what is needed."""
    fine_sharpness: float = 17.2
    """The same among subtypes."""
    other_organ: float = 0.015
    """The prior odds of a type of another organ. It is never named, but it takes its chance from the others."""
    tissue_cost: float = 0.3
    """What a further tissue must add to the fit, for each root of the number of profiles."""
    first_tissue: float = 0.15
    """The share of that which the first tissue must add."""
    doublet_share: float = 0.2
    """The share of a second lineage's expression that makes a doublet."""
    confidence_slope: float = 0.448
    """With the offset, maps a call's log odds to those of being right."""
    confidence_offset: float = 1.33
    confidence_panel: float = 0.669
    """What those log odds lose with the log share of the type's markers that were measured."""
    least_confidence: float = 0.5
    """Below this, a broader name is given, or none."""
