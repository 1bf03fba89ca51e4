"""The command on a real pseudo-terminal."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pyte
import pytest

import uptdnet

TEXT = "Oz\x1b]0;title\x07\x9b2J\u202e"
PROGRESS = """
import logging, time
from uptdnet.cli.output import command_output, show
from uptdnet.progress import step, track

with command_output():
    show("first")
    step("Stage [/b] \\x1b]0;title\\x07")
    for outer in track(range(2), "Outer [/b]"):
        for _ in track(iter("ab"), "Inner"):
            time.sleep(0.15)
        logging.getLogger("uptdnet").warning("mind %s", outer)
        show(f"result {outer}")
    step("Last")
"""


def on_terminal(*arguments, cwd=None):
    """All that Python writes to a terminal, given these arguments."""
    ours, theirs = pty.openpty()
    options = {"stdout": theirs, "stderr": theirs, "cwd": cwd, "env": os.environ | {"TERM": "xterm", "COLUMNS": "80"}}
    written = b""
    with subprocess.Popen([sys.executable, *arguments], **options), os.fdopen(ours, "rb", 0) as terminal:
        os.close(theirs)
        with suppress(OSError):  # Linux's way of saying that the other end is closed.
            while more := terminal.read(65536):
                written += more
    return written.decode()


def test_bars_are_drawn_and_leave_only_the_results_and_warnings():
    written, screen = on_terminal("-c", PROGRESS), pyte.Screen(80, 24)
    assert all(each in written for each in ("Stage [/b]", "Outer [/b]", "1 of 2", "Inner", "━", "Last"))
    pyte.Stream(screen).feed(written)
    left = [line.rstrip() for line in screen.display]
    assert left == ["first", "Warning: mind 0", "result 0", "Warning: mind 1", "result 1", *[""] * 19]
    assert (screen.title, screen.cursor.hidden) == ("", False)


def test_a_pipe_gets_plain_lines():
    done = subprocess.run([sys.executable, "-c", PROGRESS], capture_output=True, text=True)
    assert done.stdout == "first\nresult 0\nresult 1\n"
    assert done.stderr.startswith("Stage [/b]") and "\x1b" not in done.stderr


def test_the_library_is_silent():
    assert on_terminal("-c", "import uptdnet; uptdnet.fit(uptdnet.synthetic_checkins(checkins=2000), 'habit')") == ""


def test_help_does_not_load_the_bars():
    assert "rich.progress" not in on_terminal("-X", "importtime", "-m", "uptdnet", "--help")


@pytest.fixture(scope="module")
def folder(travellers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("terminal")
    rows = travellers.with_columns(city=travellers["city"] + TEXT, name=travellers["name"] + TEXT)
    rows.write_csv(folder / f"{TEXT}.csv")
    uptdnet.fit(rows, "habit").save(folder / "model.uptd")
    requests = [{"city": "Lisbon" + TEXT, "categories": ["Bar", TEXT]}, {"city": "Lisbon" + TEXT}, {TEXT: 1}]
    (folder / "requests.jsonl").write_text("\n".join(map(json.dumps, requests)))
    return folder


@pytest.mark.parametrize(
    "arguments",
    [
        "inspect {}.csv",
        "inspect {}.gone",
        "fit {}.csv --model habit --output {}.uptd",
        "recommend model.uptd --city Lisbon",
        "recommend model.uptd --city Lisbon{} --json",
        "recommend model.uptd --city Lisbon --history {}",
        "recommend model.uptd --requests requests.jsonl",
        "recommend model.uptd --requests {}",
        "recommend model.uptd {}",
    ],
)
def test_nothing_that_a_user_wrote_steers_the_terminal(folder, arguments):
    written = on_terminal("-m", "uptdnet", *arguments.replace("{}", TEXT).split(), cwd=folder)
    assert "Oz" in written and "Traceback" not in written
    assert not [code for code in ("\x1b]", "\x07", "\x9b", "\u202e") if code in written]
