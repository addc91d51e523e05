"""Measures of how right labels are, on plain arrays."""
