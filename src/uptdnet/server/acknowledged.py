"""What a server's workers have acknowledged, in memory that they share. No worker may answer from less."""

import mmap
from collections.abc import Iterable
from pathlib import Path
from zlib import crc32

ANY, URGENT = range(2)
_SLOTS = 2**16
_BYTES = 8 * _SLOTS


def slot_of(user: str) -> int:
    """Users who share a slot wait for each other's writes too, which does no harm."""
    return 2 + crc32(user.encode()) % (_SLOTS - 2)


def create_shared(folder: Path) -> Path:
    (folder / "acknowledged").write_bytes(bytes(_BYTES))
    return folder


class Acknowledged:
    """The store's version at the latest write: of any kind, of an urgent one, and of each user's check-ins."""

    def __init__(self, shared: Path | None) -> None:
        self._file = (shared / "acknowledged").open("r+b") if shared else None
        self.versions = memoryview(mmap.mmap(self._file.fileno(), 0) if self._file else bytearray(_BYTES)).cast("q")

    def reach(self, slots: Iterable[int], version: int) -> None:
        if self._file:
            import fcntl

            fcntl.flock(self._file, fcntl.LOCK_EX)  # It ends with its process, so a killed worker blocks no other.
        for slot in slots:
            self.versions[slot] = max(self.versions[slot], version)
        if self._file:
            fcntl.flock(self._file, fcntl.LOCK_UN)
