"""Against a server on loopback: no test here reaches the real address."""

import hashlib
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from uptdnet import UptdnetError
from uptdnet.data import downloads

CONTENT = b"hello\n"
CHECKSUMS = [f"sha256:{hashlib.sha256(CONTENT).hexdigest()}", "git:ce013625030ba8dba906f756967f9e9ca394464a"]


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder, and the address at which it is served."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "served"
    folder.mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("checksum", CHECKSUMS)
def test_a_file_is_verified_cached_and_repaired(checksum, mirror, tmp_path, monkeypatch):
    folder, address = mirror
    monkeypatch.setitem(downloads.FILES, "sample", ("sample.csv", checksum))
    fetch = partial(downloads.fetch, "sample", tmp_path / "cache", address)
    (folder / "sample.csv").write_bytes(CONTENT)
    assert fetch().read_bytes() == CONTENT
    fetch().write_bytes(b"damaged")
    assert fetch().read_bytes() == CONTENT
    (folder / "sample.csv").unlink()
    assert fetch() == tmp_path / "cache" / "sample.csv"


def test_wrong_or_missing_content_is_not_kept(mirror, tmp_path):
    folder, address = mirror
    (folder / "Gowalla_Dallas_Austin.csv").write_bytes(CONTENT)
    for name, message in (("dallas-austin", "checksum"), ("washington-baltimore", "not found"), ("paris", "one of")):
        with pytest.raises(UptdnetError, match=message):
            downloads.fetch(name, tmp_path / "cache", address)
    assert list((tmp_path / "cache").iterdir()) == []


def test_a_download_that_is_too_large_is_given_up(mirror, tmp_path, monkeypatch):
    folder, address = mirror
    (folder / "Gowalla_Dallas_Austin.csv").write_bytes(bytes(1 << 18))
    monkeypatch.setattr(downloads, "_LARGEST", 1000)
    with pytest.raises(UptdnetError, match="larger than"):
        downloads.fetch("dallas-austin", tmp_path / "cache", address)


def test_offline_it_says_what_to_fetch_by_hand(run, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # Bound but not listening, so it refuses.
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        result = run("download", "dallas-austin", "--cache", tmp_path, "--mirror", address)
    file = "Gowalla_Dallas_Austin.csv"
    assert (result.returncode, result.stdout) == (1, "")
    assert "(Connection refused)" in result.stderr
    assert result.stderr.endswith(f"Fetch {downloads.ADDRESS}/{file} by hand and save it as {tmp_path / file}\n")


def test_the_command_prints_the_path_of_the_authors_file(run, mirror, real_file, tmp_path):
    folder, address = mirror
    original = real_file("data/Foursquare_Washington_Baltimore.csv")
    (folder / original.name).symlink_to(original)
    result = run("download", "washington-baltimore", "--cache", tmp_path, "--mirror", address)
    assert result.stdout == f"{tmp_path / original.name}\n"
    assert (tmp_path / original.name).read_bytes() == original.read_bytes()
