"""Writing a file so that it is either whole or not there."""

import os
import tempfile
from pathlib import Path

from uptdnet.errors import UptdnetError


def check_writable(path: str | os.PathLike[str]) -> None:
    """Fail now, rather than after long work, if `path` cannot be written."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise UptdnetError(f"Cannot write {path}: it is not a regular file. Give a file name.")
    if not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
        raise UptdnetError(f"Cannot write {path}: its folder is missing or read-only.")


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace `path` in one step, readable by its owner alone. On any failure an earlier file stays as it was."""
    check_writable(path)
    target = Path(path).resolve()
    try:
        handle, draft = tempfile.mkstemp(dir=target.parent, prefix=".uptdnet-", suffix=".part")
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            Path(draft).replace(target)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise UptdnetError(f"Cannot write {path}: {error.strerror}. An earlier file there is unchanged.") from error
