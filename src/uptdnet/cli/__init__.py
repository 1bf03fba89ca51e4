"""The `uptdnet` command. Each command imports what it needs when it runs, so that `--help` stays quick."""

import atexit
import gc
import sys

import typer

from uptdnet.cli import compare, demo, download, evaluate, fit, inspect, models, plan, recommend, reproduce, serve, tune
from uptdnet.cli.cluster import on_cluster
from uptdnet.cli.output import command_output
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
    download.download,
    inspect.inspect,
    on_cluster(fit.fit),
    compare.compare,
    on_cluster(recommend.recommend),
    on_cluster(plan.plan),
    serve.serve,
    on_cluster(evaluate.evaluate),
    on_cluster(tune.tune),
    on_cluster(reproduce.reproduce),
    models.models,
):
    app.command()(command)


def main() -> None:
    # Imports make many objects and no garbage. Looking for it then, and again at the exit, takes a tenth of a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        with command_output():
            app()
    except UptdnetError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
