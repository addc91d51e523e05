"""Writing files so that a failure leaves nothing half written."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path of the same name, which takes the place of `path` once the block ends without an error.

    A link is followed, and a file that is replaced hands on its permissions.
    """
    given = Path(path).expanduser()
    check_destination(given)
    target = given.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".sclabel-") as folder:
            draft = Path(folder) / given.name
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                _copy_permissions(target, draft)
            draft.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, f"Cannot write {given}: {error.strerror}. Nothing was changed.") from error


def check_destination(path: Path) -> None:
    """Refuse a path at which no file can or may be written."""
    folder = path.resolve().parent if path.is_symlink() else path.parent
    if not folder.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {folder}.")
    if path.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder. Give the name of a file.")
    if path.exists() and not path.is_file():
        raise OSError(f"Cannot write {path}: it is a device or a pipe. Give the name of a file.")
    for needed in filter(Path.exists, (folder, path)):
        if not os.access(needed, os.W_OK):
            raise PermissionError(f"Cannot write {path}: {needed} is read-only.")


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    if hasattr(os, "chown"):
        with contextlib.suppress(OSError):  # Only a member may give a file to a group.
            os.chown(new, -1, status.st_gid)
    shutil.copymode(old, new)
