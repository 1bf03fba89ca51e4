"""`uptdnet models`."""

from contextlib import suppress
from typing import Annotated, Any

import typer

from uptdnet.cli.options import AsJson
from uptdnet.cli.output import show, show_json
from uptdnet.errors import MissingExtra, install_command
from uptdnet.text import table


def _describe(name: str) -> dict[str, Any]:
    """The settings and variants of a network are None without PyTorch."""
    from uptdnet.models.registry import make_model, model_summary

    with suppress(MissingExtra):
        model = make_model(name)
        settings = model.settings.model_dump(mode="json")
        return {"summary": model_summary(model.name), "settings": settings, "variants": list(model.variants)}
    return {"summary": model_summary(name), "settings": None, "variants": None}


def _explain(name: str, as_json: bool) -> None:
    from uptdnet.models.registry import make_model

    model, about = make_model(name), _describe(name)
    if as_json:
        show_json({name: about})
        return
    show(about["summary"])
    if fields := model.settings_class().model_fields:
        rows = [(key, str(value), fields[key].description or "") for key, value in about["settings"].items()]
        show("\n" + table(["Setting", "Default", "Meaning"], rows))
    if model.variants:
        show("\nVariants: " + ", ".join(f"{model.name}:{variant}" for variant in model.variants))


def models(
    name: Annotated[str | None, typer.Argument(help="Describe this model's settings.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the models and their settings."""
    from uptdnet.models.registry import model_names

    if name:
        _explain(name, as_json)
        return
    found = {each: _describe(each) for each in model_names()}
    if as_json:
        show_json(found)
        return
    show(table(["Model", "What it does"], ((each, about["summary"]) for each, about in found.items())))
    settings = {each: about["settings"] for each, about in found.items()}
    rows = [(each, " ".join(f"{key}={own[key]}" for key in own)) for each, own in settings.items() if own]
    show("\n" + table(["Model", "Settings"], rows))
    if missing := [each for each, own in settings.items() if own is None]:
        show(f"\nThese need PyTorch: {', '.join(missing)}. {install_command('paper')}")
    show("\n`uptdnet models NAME` explains a model's settings and lists its variants.")
