"""The options of each method. Pass one as ``method=`` wherever the method's name would do."""

__all__: list[str] = [
    # one name a line
]
