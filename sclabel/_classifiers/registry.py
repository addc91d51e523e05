"""The transfer methods, by name."""

from sclabel._classifiers.default import Default
from sclabel._classifiers.logistic import Logistic
from sclabel._classifiers.singler import SingleR
from sclabel._classifiers.spec import Classifier

_METHODS: tuple[type[Classifier], ...] = (
    # one method a line
    Default,
    SingleR,
    Logistic,
)

CLASSIFIERS = {method.name: method for method in _METHODS}
