"""`uptdnet evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from uptdnet.cli.options import AsJson, Cities, Device, Seeds, SettingPairs, settings_from
from uptdnet.cli.output import show, show_json
from uptdnet.cli.reading import ReadLog, reads_log
from uptdnet.errors import UptdnetError


@reads_log
def evaluate(
    read: ReadLog,
    protocol: Annotated[
        str,
        typer.Option(
            help="temporal, as a deployment meets it; paper, the UPTDNet paper's; sessions, the field's; "
            "or trips, for plans."
        ),
    ] = "temporal",
    model: Annotated[
        list[str] | None, typer.Option(help="Repeat for more. By default uptdnet-plus and three counting baselines.")
    ] = None,
    cities: Cities = None,
    seeds: Seeds = 1,
    settings: SettingPairs = None,
    validation: Annotated[
        bool, typer.Option("--validation", help="Score on validation rows, not test rows: use this for any choice.")
    ] = False,
    blind_time: Annotated[
        bool, typer.Option("--blind-time", help="Withhold each query's time: ask in the mode predict.")
    ] = False,
    everyone: Annotated[bool, typer.Option("--everyone", help="Ask about locals' check-ins too.")] = False,
    withhold_users: Annotated[
        float, typer.Option(metavar="SHARE", help="Keep this share of users out of training, as a slice of its own.")
    ] = 0,
    live: Annotated[bool, typer.Option("--live", help="Let each query see everyone's earlier check-ins.")] = False,
    delay: Annotated[
        float, typer.Option(metavar="SECONDS", help="With --live, other people's count once they are this old.")
    ] = 0,
    predictions: Annotated[
        Path | None, typer.Option(help="With --protocol trips, other methods' predictions for a paired test.")
    ] = None,
    device: Device = "cpu",
    as_json: AsJson = False,
) -> None:
    """Measure how well models foresee visitors' later outings and check-ins."""
    from uptdnet.evaluation import evaluate as evaluation
    from uptdnet.models.registry import make_model

    models = evaluation.labelled(model or evaluation.default_models(protocol))
    for key, value in settings_from(settings).items():
        takers = [label for label, each in models.items() if key in type(each.settings).model_fields]
        if not takers:
            raise UptdnetError(f"None of these models has a setting {key!r}. `uptdnet models` lists their settings.")
        models |= {label: make_model(models[label], **{key: value}) for label in takers}
    result = evaluation.evaluate(
        read(),
        models,
        protocol,
        cities=cities,
        seeds=seeds,
        validation=validation,
        blind_time=blind_time,
        withhold_users=withhold_users,
        everyone=everyone,
        live=live,
        delay=delay,
        device=device,
        predictions=predictions,
    )
    if as_json:
        show_json(result)
    else:
        show(str(result))
