"""`uptdnet tune`."""

from typing import Annotated

import typer

from uptdnet.cli.options import AsJson, Cities, Device, Protocol, Seed, settings_from
from uptdnet.cli.output import show, show_json
from uptdnet.cli.reading import ReadLog, reads_log


@reads_log
def tune(
    read: ReadLog,
    model: Annotated[str, typer.Option(help="A name that `uptdnet models` lists.")] = "uptdnet-plus",
    trials: Annotated[int, typer.Option(min=1, help="How many fits to try. The first has the defaults.")] = 20,
    protocol: Protocol = "temporal",
    cities: Cities = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Hold a setting fixed.")
    ] = None,
    values: Annotated[
        list[str] | None,
        typer.Option("--try", metavar="KEY=A,B,C", help="Search these values, in place of the model's own lists."),
    ] = None,
    seed: Seed = 0,
    device: Device = "cpu",
    as_json: AsJson = False,
) -> None:
    """Search for a model's best settings on validation rows, and print them for `fit`."""
    from uptdnet.evaluation import tune as tuning

    held = settings_from(settings)
    given = {key: listed.split(",") for key, listed in settings_from(values).items()}
    space = tuning.search_space(model, held, given or None)
    result = tuning.tune(
        read(), model, protocol, trials=trials, space=space, cities=cities, seed=seed, device=device, **held
    )
    if as_json:
        show_json(result)
    else:
        show(str(result))
