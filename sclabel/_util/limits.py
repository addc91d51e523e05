"""The sizes past which input is refused at once."""

from sclabel._util.memory import free_memory

MAX_TYPES = 2_000
"""Types in a reference. Whole-body atlases have several hundred; more is usually a column of barcodes."""
MAX_SETS = 100_000
"""Marker sets. All of MSigDB is about 35,000."""
MAX_MARKER_FILE_BYTES = 200 * 2**20
"""The largest public marker databases are about 30 MB."""
MAX_TABLE_BYTES = 2**30
"""Expression as text, unpacked. Larger data belongs in h5ad, which is streamed."""


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse, before it starts, a step that needs more memory than is free."""
    free = free_memory()
    if n_bytes > free:
        raise MemoryError(f"{what} needs about {n_bytes / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free. {remedy}")
