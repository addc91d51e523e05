"""The command line: thin calls of the library. Nothing heavy is imported until the arguments are parsed."""

import gc
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from sclabel._cli.parser import build_parser

_INTERRUPTED = 130
_OBJECTS_PER_COLLECTION = 200_000


def run_program() -> NoReturn:
    """Run the command line as a process of its own."""
    # Importing the scientific stack makes half a million objects and no garbage. Searching them for cycles, as
    # they are made and again at exit, would take a fifth of a short command's time.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    status = main()
    gc.freeze()
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A failure is one line on standard error."""
    arguments = build_parser().parse_args(argv)
    # A scheduler's SIGTERM unwinds like Ctrl-C, so that a file that is being written is removed.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            from sclabel._cli import commands

            return getattr(commands, arguments.command)(arguments) or 0
    except KeyboardInterrupt:
        _say("error", "Interrupted; nothing was written.")
        return _INTERRUPTED
    except Exception as error:
        if arguments.debug:
            raise
        _say("error", _message(error))
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous)


def _message(error: Exception) -> object:
    if isinstance(error, OSError) and error.strerror and not error.filename:
        return error.strerror
    return error.args[0] if isinstance(error, KeyError) and error.args else str(error) or repr(error)


def _say(kind: str, message: object) -> None:
    print(f"sclabel: {kind}: {' '.join(str(message).split())}", file=sys.stderr)
