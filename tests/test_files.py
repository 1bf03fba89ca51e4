import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from uptdnet.files import temporary_folder, write_atomically

PAUSED_WRITER = """
import os, sys
from uptdnet.files import write_atomically
os.fsync = lambda _: input("written\\n")
write_atomically(sys.argv[1], b"check-ins")
"""


@contextmanager
def in_mid_write(path):
    command = [sys.executable, "-c", PAUSED_WRITER, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        assert writer.stdout.readline() == b"written\n"
        yield writer


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


def test_the_next_write_removes_a_killed_writers_draft_and_spares_a_live_ones(tmp_path):
    with in_mid_write(tmp_path / "live") as live, in_mid_write(tmp_path / "killed") as killed:
        killed.kill()
        killed.wait()
        assert [each.stat().st_mode & 0o777 for each in tmp_path.glob(".*.part")] == [0o600] * 2
        write_atomically(tmp_path / "next", b"new")
        assert len(list(tmp_path.glob(".*.part"))) == 1
        live.communicate(b"\n")
    assert contents(tmp_path) == {"live": b"check-ins", "next": b"new"}


def test_many_writers_in_one_folder_do_not_harm_each_other(tmp_path):
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda number: write_atomically(tmp_path / "file", b"%03d" % number * 9), range(800)))
    ((name, content),) = contents(tmp_path).items()
    assert (name, content) == ("file", content[:3] * 9)


def test_an_abandoned_folder_is_removed_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "video.part").touch()
    (tmp_path / ".uptdnet-link.part").symlink_to("video.part")
    (tmp_path / ".uptdnet-old.part").touch()
    (tmp_path / ".uptdnet-old.folder" / "counts").mkdir(parents=True)
    with temporary_folder() as first, temporary_folder():
        assert first.stat().st_mode & 0o777 == 0o700
    assert set(contents(tmp_path)) == {"video.part", ".uptdnet-link.part"}
