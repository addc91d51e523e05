"""Checks on the values of options, and the look-up of a method by its name."""

import graphlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Self, TypeVar

from sclabel._util.messages import quoted, suggest

M = TypeVar("M")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The base of every method's options."""

    def __new__(cls, *_: object, **options: object) -> Self:
        """Refuse an option that the method lacks, naming the nearest, as Python itself does only from 3.13."""
        valid = [field.name for field in fields(cls)]
        for name in options.keys() - valid:
            raise TypeError(f"{cls.__name__} has no option {name!r}. {suggest(name, valid)}")
        return super().__new__(cls)

    def as_dict(self) -> dict[str, Any]:
        """Return each option's value."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def check_choice(argument: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not among the choices, naming the nearest."""
    if value not in list(choices):
        raise ValueError(f"{argument}={value!r} is not a valid choice. {suggest(value, choices)}")


def check_count(argument: str, value: object, minimum: int = 1) -> None:
    """Refuse anything but a whole number from `minimum` up."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{argument} must be a whole number of at least {minimum}, not {value!r}.")


def check_range(argument: str, value: object, low: float, high: float = float("inf"), *, above: bool = False) -> None:
    """Refuse anything but a number from `low`, or strictly `above` it, to `high`."""
    if not isinstance(value, Real) or not low <= float(value) <= high or (above and value == low):
        upper = f" and at most {high:g}" if high < float("inf") else ""
        raise ValueError(
            f"{argument} must be a number {'above' if above else 'of at least'} {low:g}{upper}, not {value!r}."
        )


def parents_first(argument: str, parents: Mapping[Any, Iterable[Any]]) -> list[Any]:
    """Return the names of a hierarchy with each after its parents, refusing one with a cycle."""
    try:
        return list(graphlib.TopologicalSorter(parents).static_order())
    except graphlib.CycleError as error:
        raise ValueError(f"{argument} runs in a circle: {quoted(error.args[1])}. Remove one of these links.") from None


def look_up_method(method: object, registry: Mapping[str, type[M]], kind: type) -> M:
    """Turn a method's name into its default options; options of the right `kind` pass through."""
    if isinstance(method, str):
        check_choice("method", method.lower(), registry)
        return registry[method.lower()]()
    if isinstance(method, type) and issubclass(method, kind):
        raise TypeError(f"method is the class {method.__name__}. Call it: method=sl.methods.{method.__name__}().")
    if not isinstance(method, kind):
        raise TypeError(f"method={method!r} is not a method of this function. {suggest('', registry)}")
    return method  # type: ignore[return-value]


def name_methods(methods: Any, resolve: Callable[[Any], M], name_of: Callable[[M], str]) -> dict[str, M]:
    """Resolve one method, a list of them, or a mapping from the user's own names, under the names that tables show."""
    if isinstance(methods, Mapping):
        named = {str(name): resolve(method) for name, method in methods.items()}
    else:
        # Not Iterable: a scikit-learn forest is one.
        several = isinstance(methods, Sequence | set) and not isinstance(methods, str)
        resolved = [resolve(method) for method in (methods if several else [methods])]
        named = {name_of(method): method for method in resolved}
        if len(named) < len(resolved):
            raise ValueError("methods holds one method twice. Pass a mapping from a name of your own to each.")
    if not named:
        raise ValueError("methods is empty. Name at least one, such as 'default'.")
    return named
