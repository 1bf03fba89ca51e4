"""From a path to bytes, and from bytes to text."""

import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import chardet

from uptdnet.errors import UptdnetError

_GREATEST_RATIO = 200  # Logs pack to between a third and a thirtieth of their size.
_ALWAYS_ALLOWED = 64 << 20
_BLOCK = 8 << 20
# Unrestricted, a detector takes a mostly ASCII file with a few accents for one of many other code pages.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "latin-1")


def check_unpacked_size(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(_ALWAYS_ALLOWED, _GREATEST_RATIO * packed):
        raise UptdnetError(
            f"{name} unpacks to more than {_GREATEST_RATIO} times its size, which no real log does. "
            "If you trust it, unpack it or save it as CSV first."
        )


def load(path: Path) -> bytes:
    """A file's content, unpacked if it is gzip."""
    try:
        if path.is_dir():
            raise UptdnetError(f"{path} is a folder. Name the files in it, as in {path / '*.csv'}.")
        if path.is_char_device():
            raise UptdnetError(f"{path} is a device. Give a file of check-ins.")
        data = path.read_bytes()
    except OSError as error:
        raise UptdnetError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if not data.startswith(b"\x1f\x8b"):
        return data
    unpacked = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(data)) as file:
            while unpacked.write(file.read(_BLOCK)):
                check_unpacked_size(path.name, len(data), unpacked.tell())
    except (OSError, EOFError, zlib.error) as error:
        raise UptdnetError(f"{path.name} is a cut-off or damaged gzip file. Fetch or pack it again.") from error
    return unpacked.getvalue()


def encoding_of(data: bytes, name: str) -> str:
    encoding = chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS, prefer_superset=True)["encoding"]
    if encoding is None:
        raise UptdnetError(
            f"{name} is not CSV, TSV, JSON Lines, Parquet or xlsx, plain or gzip. Save it as one of them, "
            "or give --encoding if it is text with control characters in it."
        )
    return encoding


def as_text(data: bytes, encoding: str) -> TextIO:
    return io.TextIOWrapper(io.BytesIO(data), encoding)


def blocks(text: TextIO) -> Iterator[str]:
    """The rest of `text`, a few megabytes of whole lines at a time."""
    while block := text.read(_BLOCK):
        yield block + text.readline()
