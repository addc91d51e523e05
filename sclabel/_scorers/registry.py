"""The marker methods, by name."""

from sclabel._scorers.spec import Scorer

_METHODS: tuple[type[Scorer], ...] = (
    # one method a line
)

SCORERS = {method.name: method for method in _METHODS}
