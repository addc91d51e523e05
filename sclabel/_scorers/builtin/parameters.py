"""The constants of naming by the tree."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    """``benchmarks/fit_naming.py`` fits these."""

    unit: float = 0.546
    """The counts per 10,000 above which a gene's level grows as a logarithm."""
    baseline: float = 0.709
    """The share of a gene's usual level in the query that is taken off."""
    level_power: float = 0.718
    """Below 1, several faint markers outweigh one abundant marker."""
    ambient: float = 0.14
    """A gene counts half at this share of its highest mean in the query, since it may have leaked from those cells."""
    noise: float = 0.333
    """The counts per 10,000 added to that, so that a gene which is faint everywhere counts for little."""
    centring: float = 0.546
    """The share of a profile's mean level that is taken off each marker, so that none counts by chance."""
    size_power: float = 1.19
    """A type's sum is divided by this power of its number of markers."""
    breadth_power: float = 0.243
    """Evidence falls by this power of the share of a type's markers that carry it, as when one gene is ambient."""
    few_markers: float = 0.455
    """Evidence that rests on so many markers is halved."""
    negative: float = 0.386
    """The weight of negative markers."""
    faint: float = 0.652
    """Evidence is a share of the query's usual best evidence plus this, so a query that fits nothing stays faint."""
    panel_power: float = 0.493
    """How fast that falls as a panel inflates the values."""
    lift: float = 0.733
    """The weight, in a type's support, of its best subtype."""
    silent_parent: float = 0.289
    """The share of the floor that a type has without its own markers, for a subtype to raise."""
    floor: float = 0.16
    """The support at which a lineage is as likely as none."""
    parent_share: float = 0.304
    """A subtype needs the floor and this share of its parent's evidence."""
    complete: float = 0.299
    """The share of that which is needed where the subtypes cover all of the type."""
    local: float = 1.08
    """How much less a type needs if it is particular to the tissue."""
    sharpness: float = 13.2
    """Log odds among lineages for each unit of the cube root of support over what is needed."""
    fine_sharpness: float = 12.7
    """The same among subtypes."""
    other_organ: float = 0.015
    """The prior odds of a type of another organ. It is never named, but it takes its chance from the others."""
    tissue_cost: float = 0.3
    """What a further tissue must add to the fit, for each root of the number of profiles."""
    first_tissue: float = 0.15
    """The share of that which the first tissue must add."""
    doublet_share: float = 0.2
    """The share of a second lineage's expression that makes a doublet."""
    confidence_slope: float = 0.311
    """With the offset, maps a call's log odds to those of being right."""
    confidence_offset: float = 1.23
    confidence_panel: float = 0.725
    """What those log odds lose with the log share of the type's markers that were measured."""
    confidence_panel_power: float = 0.116
    """The slope falls by this power of that share, since a rival may not have been measured."""
    least_confidence: float = 0.75
    """Below this, a broader name is given, or none."""
