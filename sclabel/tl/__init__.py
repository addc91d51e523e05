"""Tools: label cells and clusters, and judge the labels."""

__all__: list[str] = [
    # one name a line
]
