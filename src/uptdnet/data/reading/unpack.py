"""From a path to the files in it, be it a folder, an archive or a compressed file."""

import bz2
import gzip
import io
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import chardet

from uptdnet.errors import UptdnetError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    import backports.zstd as zstd

_GREATEST_RATIO = 200  # Logs pack to between a third and a thirtieth of their size.
_ALWAYS_ALLOWED, BLOCK = 64 << 20, 4 << 20
_DEEPEST, _LEAST_BYTES_A_FILE = 4, 16 << 10  # Even an empty file takes time to read.
_DECOMPRESSORS: dict[bytes, Callable[[BinaryIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
    rb"\x28\xb5\x2f\xfd|P\x2a\x4d\x18": lambda file: zstd.open(
        file, options={zstd.DecompressionParameter.window_log_max: 31}
    ),
}
# A zip file raises RuntimeError for a password, or for a method that Python lacks.
_FAILURES = OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError, zstd.ZstdError
# Unrestricted, a detector takes a mostly ASCII file with a few accents for one of many other code pages.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "latin-1")
_HIDDEN = re.compile(r"(^|/)(\.[^./]|_)")  # .DS_Store, __MACOSX, and Spark's _SUCCESS


@dataclass
class Allowance:
    """How much one file may unpack to, over all the files and archives within it."""

    name: str
    packed: int
    spent: int = 0

    def spend(self, size: int) -> None:
        self.spent += size
        if self.spent > max(_ALWAYS_ALLOWED, _GREATEST_RATIO * self.packed):
            raise UptdnetError(
                f"{self.name} unpacks to more than {_GREATEST_RATIO} times its size, which no real log does. "
                "If you trust it, unpack it or save it as CSV first."
            )


@dataclass(frozen=True)
class File:
    name: str
    content: Path | bytes  # Only what was packed or piped is held in memory.
    allowance: Allowance

    def open(self) -> BinaryIO:
        return self.content.open("rb") if isinstance(self.content, Path) else io.BytesIO(self.content)

    def read(self, size: int = -1) -> bytes:
        with self.open() as file:
            return file.read(size)

    def encoding(self) -> str | None:
        """None if it is no text. A large file's first block with more than ASCII in it stands for the whole."""
        with self.open() as file:
            sample = next((block for block in iter(lambda: file.read(BLOCK), b"") if not block.isascii()), None)
        return chardet.detect(sample or self.read(BLOCK), max_bytes=BLOCK, include_encodings=_ENCODINGS)["encoding"]

    def blocks(self, encoding: str, skipped_lines: int = 0) -> Iterator[str]:
        """Its text, a few megabytes of whole lines at a time."""
        with io.TextIOWrapper(self.open(), encoding) as text:
            for _ in range(skipped_lines):
                text.readline()
            while block := text.read(BLOCK):
                yield block + text.readline()


def _is_wanted(name: str) -> bool:
    if "_delta_log/" in name:
        raise UptdnetError("A Delta table's files also hold its deleted rows. Export it as Parquet first.")
    return not _HIDDEN.search(name)


def _members(file: File) -> Iterator[tuple[str, Any]]:
    """The names and open streams of what is packed in a file. Nothing is written to disk, and no link is followed."""
    start = file.read(512)
    with file.open() as packed:
        if opener := next((each for mark, each in _DECOMPRESSORS.items() if re.match(mark, start)), None):
            yield file.name, opener(packed)
        elif start.startswith(b"PK"):
            archive = zipfile.ZipFile(packed)
            parts = (each for each in archive.infolist() if not each.is_dir() and _is_wanted(each.filename))
            yield from ((f"{file.name}/{each.filename}", archive.open(each)) for each in parts)
        else:
            with tarfile.open(fileobj=packed, mode="r:") as tar:
                entries = (each for each in tar if each.isfile() and _is_wanted(each.name))
                yield from ((f"{file.name}/{each.name.removeprefix('./')}", tar.extractfile(each)) for each in entries)


def _is_packed(file: File) -> bool:
    start = file.read(512)
    if start.startswith((b"PK\3\4", b"PK\5\6")):  # A workbook is a zip file too.
        with file.open() as packed:
            return {"[Content_Types].xml", "META-INF/manifest.xml"}.isdisjoint(zipfile.ZipFile(packed).namelist())
    return start[257:263] in (b"ustar\0", b"ustar ") or any(re.match(mark, start) for mark in _DECOMPRESSORS)


def _unpacked(file: File, depth: int = 0) -> Iterator[File]:
    try:
        if not _is_packed(file):
            yield file
            return
        if depth == _DEEPEST:
            raise UptdnetError(f"{file.name} is packed over {_DEEPEST} times. Unpack it first.")
        for name, stream in _members(file):
            with stream, io.BytesIO() as content:
                while size := content.write(stream.read(BLOCK)):
                    file.allowance.spend(size)
                file.allowance.spend(max(0, _LEAST_BYTES_A_FILE - content.tell()))
                member = File(name, content.getvalue(), file.allowance)
            yield from _unpacked(member, depth + 1)
    except UptdnetError:
        raise
    except (*_FAILURES, zipfile.BadZipFile, tarfile.TarError) as error:
        raise UptdnetError(
            f"Cannot unpack {file.name}: {str(error).splitlines()[0][:200]}. If another program can, give the files "
            "in it. If it is cut off, fetch it again."
        ) from error


def files_in(path: Path) -> Iterator[File]:
    try:
        if path.is_char_device():
            raise UptdnetError(f"{path} is a device. Give a file of check-ins.")
        within = {each.relative_to(path).as_posix(): each for each in sorted(path.rglob("*")) if each.is_file()}
        parts = {f"{path.name or '.'}/{name}": each for name, each in within.items() if _is_wanted(name)}
        for name, part in (parts if path.is_dir() else {path.name: path}).items():
            with part.open("rb") as file:
                content = part if file.seekable() else file.read()
            size = len(content) if isinstance(content, bytes) else part.stat().st_size
            yield from _unpacked(File(name, content, Allowance(name, size)))
    except OSError as error:
        raise UptdnetError(f"Cannot read {error.filename or path}: {error.strerror}. Check the path.") from error
