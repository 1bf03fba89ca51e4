"""The `uptdnet` command. Each command imports what it needs when it runs, so that `--help` stays quick."""

import sys

import typer

from uptdnet.cli import demo, evaluate, fit, models, recommend
from uptdnet.cli.output import show_progress
from uptdnet.errors import UptdnetError

app = typer.Typer(
    help="Tell a visitor in an unfamiliar city where to go next, learned from a log of check-ins.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    fit.fit,
    recommend.recommend,
    evaluate.evaluate,
    models.models,
):
    app.command()(command)


def main() -> None:
    try:
        with show_progress():
            app()
    except UptdnetError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
