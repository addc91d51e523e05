"""Stored results as tables, under the true type names."""

__all__: list[str] = [
    # one name a line
]
