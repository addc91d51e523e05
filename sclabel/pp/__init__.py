"""Preprocessing: genes, cluster means, reference design and the input check."""

__all__: list[str] = [
    # one name a line
]
