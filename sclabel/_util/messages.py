"""Notices, warnings, and helpers for the wording of errors."""

import contextlib
import difflib
import logging
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path

logger = logging.getLogger("sclabel")

_PACKAGE = str(Path(__file__).parents[1])
_collector: ContextVar[tuple[list[str], bool] | None] = ContextVar("listener", default=None)


def warn(message: str) -> None:
    """Warn of something that affects the result, pointing at the user's line."""
    if _is_suppressed(message):
        return
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, UserWarning, stacklevel=level)


def quoted(names: Iterable[object], limit: int = 8) -> str:
    """List the first few names, and count the rest."""
    texts = [repr(str(name)) for name in names]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest or "none"


def suggest(name: object, valid: Iterable[object]) -> str:
    """Say which valid names are nearest to a mistyped one or, where none is near, which there are."""
    by_lower = {str(option).lower(): option for option in valid}
    near = difflib.get_close_matches(str(name).lower(), by_lower, n=3)
    if near:
        return f"Did you mean {' or '.join(repr(str(by_lower[option])) for option in near)}?"
    return f"Available: {quoted(by_lower.values(), 12)}."


def notify(message: str) -> None:
    """Log a choice that was made for the user and needs no action."""
    if not _is_suppressed(message):
        logger.warning(message)


@contextlib.contextmanager
def collect_messages(*, silent: bool = False) -> Iterator[list[str]]:
    """Collect the warnings and notices of a ``with`` block. Each is given once or, if `silent`, not at all."""
    collector = _collector.get() or ([], silent)
    token = _collector.set(collector)
    try:
        yield collector[0]
    finally:
        _collector.reset(token)


def _is_suppressed(message: str) -> bool:
    given, silent = _collector.get() or ([], False)
    if message in given:
        return True
    given.append(message)
    return silent
