"""`uptdnet models`."""

import inspect
from typing import Annotated

import typer

from uptdnet.cli.options import AsJson
from uptdnet.cli.output import show, show_json
from uptdnet.text import table


def models(
    name: Annotated[str | None, typer.Argument(help="Describe this model's settings.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the models and their settings."""
    from uptdnet.models.registry import make_model, model_names

    found = {each: make_model(each) for each in ([name] if name else model_names())}
    summaries = {label: (inspect.getdoc(model) or "").partition("\n")[0] for label, model in found.items()}
    settings = {label: model.settings.model_dump(mode="json") for label, model in found.items()}
    if as_json:
        show_json(
            {
                label: {"summary": summaries[label], "settings": settings[label], "variants": list(model.variants)}
                for label, model in found.items()
            }
        )
    elif name:
        fields = found[name].settings_class().model_fields
        show(summaries[name])
        if fields:
            rows = [(key, str(value), fields[key].description or "") for key, value in settings[name].items()]
            show("\n" + table(["Setting", "Default", "Meaning"], rows))
        if variants := found[name].variants:
            show("\nVariants: " + ", ".join(f"{found[name].name}:{variant}" for variant in variants))
    else:
        show(table(["Model", "What it does"], summaries.items()))
        pairs = {label: " ".join(f"{key}={value}" for key, value in each.items()) for label, each in settings.items()}
        show("\n" + table(["Model", "Settings"], ((label, text) for label, text in pairs.items() if text)))
        show("\n`uptdnet models NAME` explains a model's settings and lists its variants.")
