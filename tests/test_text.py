import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uptdnet.text import escaped, table

CODES = "\x1b]0;title\x07\x9b2J\u202e"


def test_figures_stand_to_the_right_and_words_to_the_left():
    rows = [(1200, "0.5 (0.4 to 0.6)", "50 m away"), (7, "-", "2 km from you")]
    assert table(["n", "MRR", "Why"], rows).splitlines() == [
        "    n               MRR  Why",
        "-----  ----------------  -------------",
        "1,200  0.5 (0.4 to 0.6)  50 m away",
        "    7                 -  2 km from you",
    ]


def test_cells_are_never_markup_and_wide_letters_line_up():
    assert table(["[b]Name", "n"], [("[red]x[/] :smile:", 1), ("東京", 2), ("a\x1b[2J\nb", 3)]).splitlines() == [
        "[b]Name            n",
        "-----------------  -",
        "[red]x[/] :smile:  1",
        "東京               2",
        "a\ufffd[2J\ufffdb            3",
    ]


def test_a_table_is_whole_and_plain_whatever_the_terminal(monkeypatch):
    for name, value in {"COLUMNS": "20", "LINES": "2", "FORCE_COLOR": "1", "TERM": "dumb"}.items():
        monkeypatch.setenv(name, value)
    long = "a  b " * 2000 + "c"
    assert table(["x", "y"], [(long, long)] * 30).splitlines()[2:] == [f"{long}  {long}"] * 30


@given(st.text())
def test_escaped_json_keeps_its_meaning(text):
    assert json.loads(escaped(json.dumps(text + CODES, ensure_ascii=False))) == text + CODES


@pytest.mark.parametrize(
    "program",
    [
        "uptdnet.load(TEXT)",
        "uptdnet.read_checkins(TEXT)",
        "parse_request({'city': 'Lisbon', TEXT: 1})",
        "try: raise LookupError(TEXT)\nexcept LookupError as error: raise uptdnet.UptdnetError('No.') from error",
        "logging.getLogger('uptdnet.data').warning('No %s.', TEXT)",
        "logging.basicConfig(); logging.getLogger('uptdnet').warning(TEXT)",
    ],
)
def test_in_python_no_error_or_warning_steers_the_terminal(program):
    start = f"import logging, uptdnet\nfrom uptdnet.recommender.request import parse_request\nTEXT = 'Oz' + {CODES!a}\n"
    errors = subprocess.run([sys.executable, "-c", start + program], capture_output=True, text=True).stderr
    assert "Oz" in errors
    assert not set(errors) & set("\x1b\x07\x9b\u202e")
