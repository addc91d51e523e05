"""How much more memory this process may take, on its machine, in its container or job, and under ``ulimit``."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import psutil

_MEMBERSHIPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
"""The limit, the usage and the prefix in ``memory.stat``, by controller: none in cgroup v2, "memory" in v1."""


def free_memory() -> int:
    """Return the bytes that are left under the tightest limit."""
    return max(0, min([psutil.virtual_memory().available, *_left_in_cgroups(), *_left_under_ulimit()]))


def _left_in_cgroups() -> Iterator[int]:
    """Yield what the process's group has left, and each group above it, where Slurm and Docker set their limits."""
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else []:
        _, controller, group = line.split(":", 2)
        if controller in _FILES:
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with contextlib.suppress(OSError, ValueError):  # The group is hidden, or its limit is "max".
                    yield _left_in(_CGROUPS / controller / folder, *_FILES[controller])


def _left_in(folder: Path, limit: str, usage: str, prefix: str) -> int:
    left = int((folder / limit).read_text()) - int((folder / usage).read_text())
    stats = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
    # The page cache counts as used, but can be reclaimed.
    return left + sum(int(stats.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))


def _left_under_ulimit() -> Iterator[int]:
    if psutil.LINUX:
        process = psutil.Process()
        used = process.memory_info()
        for resource, n_bytes in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
                yield limit - n_bytes
