"""Plots of stored results. Each takes ``ax=`` and returns its Axes."""

__all__: list[str] = [
    # one name a line
]
