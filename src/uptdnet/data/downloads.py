"""The files that the paper's authors published."""

import hashlib
import io
from pathlib import Path
from typing import Any

from uptdnet import progress
from uptdnet.errors import UptdnetError
from uptdnet.files import write_atomically

ADDRESS = "https://raw.githubusercontent.com/s3pku/UPTDNet_dataset/37d567520765c72165566337f5e896d38f62dfef"
# Each file with its checksum. Of the Gowalla files, only git's is known.
FILES = {
    "washington-baltimore": (
        "Foursquare_Washington_Baltimore.csv",
        "sha256:d9b5d316e940d299b4318d675061188bd618bf7aef051a5b7857a2131034309c",
    ),
    "dallas-austin": ("Gowalla_Dallas_Austin.csv", "git:f9818290acb145302603921e6bffdb5567dcdeb5"),
    "los-angeles-san-francisco": (
        "Gowalla_LosAngeles_SanFrancisco.csv",
        "git:ca712278d7114057e5550f8b369fbc608c12e69a",
    ),
}
_LARGEST = 100 << 20  # GitHub holds no larger file.
_PATIENCE = 30  # seconds


def _checksums(content: bytes) -> set[str]:
    blob = hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False)
    return {f"sha256:{hashlib.sha256(content).hexdigest()}", f"git:{blob.hexdigest()}"}


class _Bounded(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() > _LARGEST:
            raise OSError("it is larger than any of the authors' files")
        return super().write(data)


def fetch(name: str, cache: Path | None = None, address: str = ADDRESS) -> Path:
    """The path of a verified copy, downloaded unless `cache` has one."""
    import pooch

    if name.lower() not in FILES:
        raise UptdnetError(f"There is no file {name!r} to download. Give one of: {', '.join(FILES)}.")
    file, checksum = FILES[name.lower()]
    path, url = (cache or pooch.os_cache("uptdnet")).expanduser().absolute() / file, f"{address.rstrip('/')}/{file}"
    if path.is_file() and checksum in _checksums(path.read_bytes()):
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    by_hand = f"Fetch {ADDRESS}/{file} by hand and save it as {path}"
    progress.step(f"Downloading {url}")
    # Not `pooch.retrieve`, which cannot check git's checksums and, if it is killed, leaves its draft for good.
    received = _Bounded()
    try:
        pooch.HTTPDownloader(timeout=_PATIENCE, chunk_size=1 << 16)(url, received, None)
    except (OSError, ValueError) as error:
        cause: BaseException = error
        while cause.__context__:  # The innermost is the plainest, such as "Connection refused".
            cause = cause.__context__
        raise UptdnetError(f"Cannot download {url} ({getattr(cause, 'strerror', None) or cause}). {by_hand}") from error
    if checksum not in _checksums(content := received.getvalue()):
        raise UptdnetError(
            f"What {url} sent does not have the checksum of the authors' file, and was not kept. {by_hand}"
        )
    write_atomically(path, content)
    return path
