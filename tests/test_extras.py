"""What a plain install says when it is asked for the paper's networks or study."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import pytest

from uptdnet.models.registry import model_class, model_names, model_summary

NETWORK_FILE = Path(__file__).parent / "recommender" / "formats" / "1-uptdnet.uptd"
COMMAND = 'pip install ".[paper]"'


def plainly(program, *arguments):
    hidden = "import sys; sys.modules.update(torch=None, sklearn=None); import uptdnet\n"
    return subprocess.run([sys.executable, "-c", hidden + program, *arguments], capture_output=True, text=True)


def command(*arguments):
    return plainly("from uptdnet.cli import main; main()", *arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", "log.csv", "--model=flashback", "--output=model.uptd"],
        ["evaluate", "log.csv", "--model=uptdnet:ST-C"],
        ["reproduce", "log.csv", "--output=study"],
        ["recommend", NETWORK_FILE, "--city=Lisbon"],
        ["serve", NETWORK_FILE, "--port=0"],
        ["models", "uptdnet"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_command_names_the_extra(arguments):
    done = command(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert COMMAND in done.stderr


@pytest.mark.parametrize(
    "use", ["import uptdnet.models.neural", "uptdnet.reproduce('log.csv', 'study')", "uptdnet.load(sys.argv[1])"]
)
def test_python_names_the_extra(use):
    assert COMMAND in plainly(f"try: {use}\nexcept uptdnet.UptdnetError as error: print(error)", NETWORK_FILE).stdout


def test_every_model_is_still_listed():
    listed, described = command("models").stdout, json.loads(command("models", "--json").stdout)
    assert all(f"\n{name} " in listed for name in model_names())
    assert COMMAND in listed
    assert list(described) == model_names()
    assert (described["rnn"]["settings"], described["popular"]["settings"]) == (None, {})


def test_a_summary_is_the_first_line_of_the_class_docstring():
    for name in model_names():
        assert model_summary(name) == inspect.getdoc(model_class(name)).partition("\n")[0]
