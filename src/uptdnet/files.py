"""Writing a file so that it is either whole or not there, and clearing away what a killed process left."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from uptdnet.errors import UptdnetError

_PREFIX, _SUFFIX = ".uptdnet-", ".part"


def check_writable(path: str | os.PathLike[str]) -> None:
    """Fail now, rather than after long work, if `path` cannot be written."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise UptdnetError(f"Cannot write {path}: it is not a regular file. Give a file name.")
    if not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
        raise UptdnetError(f"Cannot write {path}: its folder is missing or read-only.")


def _lock(handle: int, stack: ExitStack) -> bool:
    """Try to lock a file until `stack` closes. A lock ends with its process, so a file without one is abandoned."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise
    except OSError:  # The file system has no locks.
        return False
    stack.callback(os.close, os.dup(handle))
    return True


def _remove(draft: Path) -> None:
    shutil.rmtree(draft.with_suffix(".folder"), ignore_errors=True)
    draft.unlink(missing_ok=True)


@contextmanager
def _draft(parent: Path) -> Iterator[tuple[BinaryIO, Path]]:
    """A private file for this block. If the process is killed, the next one made in `parent` removes it."""
    for other in parent.glob(f"{_PREFIX}*{_SUFFIX}"):
        with suppress(OSError), ExitStack() as stack:  # It is in use, or gone, or another user's.
            if not other.is_symlink() and _lock(stack.enter_context(other.open("r+b")).fileno(), stack):
                _remove(other)
    while True:
        handle, name = tempfile.mkstemp(_SUFFIX, _PREFIX, parent)
        with os.fdopen(handle, "wb") as file, ExitStack() as stack:
            stack.callback(_remove, Path(name))
            try:
                _lock(handle, stack)
                Path(name).stat()
            except (BlockingIOError, FileNotFoundError):  # Before it was locked, it was taken for abandoned.
                continue
            yield file, Path(name)
            return


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    """A private folder for this block. If the process is killed, the next one to ask for one there removes it."""
    with _draft(parent or Path(tempfile.gettempdir())) as (file, mark), file:
        folder = mark.with_suffix(".folder")
        folder.mkdir(0o700)
        yield folder


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """What the block writes to the path that it is given replaces `path` in one step, readable by its owner alone.

    On any failure an earlier file stays as it was.
    """
    check_writable(path)
    target = Path(path).resolve()
    try:
        with temporary_folder(target.parent) as folder:
            yield (draft := folder / "draft")
            draft.chmod(0o600)
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        cause = error.strerror or error
        raise UptdnetError(f"Cannot write {path}: {cause}. An earlier file there is unchanged.") from error


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
