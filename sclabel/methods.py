"""The options of each method. Pass one as ``method=`` wherever the method's name would do."""

from sclabel._classifiers.logistic import Logistic

__all__: list[str] = [
    # one name a line
    "Logistic",
]
