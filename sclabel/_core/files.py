"""Writing files so that a failure leaves nothing half written."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path of the same name, which takes the place of `path` once the block ends without an error."""
    target = Path(path).expanduser()
    check_destination(target)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".sclabel-") as folder:
        draft = Path(folder) / target.name
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)


def check_destination(path: Path) -> None:
    """Refuse a path at which no file can be made."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder. Give the name of a file.")
