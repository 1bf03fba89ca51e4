"""A fitted model in its file: its name, settings and weights beside the log."""

import os
from pathlib import Path
from typing import Any

from uptdnet import __version__
from uptdnet.data.stored import log_arrays, log_from, read_file, write_file
from uptdnet.errors import UptdnetError
from uptdnet.models.base import Model
from uptdnet.models.registry import make_model, model_class, model_names


def write_model(path: str | os.PathLike[str], model: Model, about: dict[str, Any]) -> None:
    header = about | {"version": __version__, "model": model.name, "settings": model.settings.model_dump(mode="json")}
    write_file(path, header, log_arrays(model.log) | {f"state.{name}": array for name, array in model.state.items()})


def read_model(path: str | os.PathLike[str], kind: type[Model] | None = None) -> tuple[Model, dict[str, Any]]:
    """Return the fitted model and the file's header. `kind` is needed for a model from outside this package."""
    if not (kind is None or (isinstance(kind, type) and issubclass(kind, Model))):
        raise UptdnetError("load takes only the class of a model of your own. For any other, leave out model=.")
    header, arrays = read_file(Path(path))
    name = header["model"]
    if kind is None and name not in model_names():
        raise UptdnetError(
            f"{path} holds the model {name!r}, which does not come with uptdnet. "
            "Pass its class: uptdnet.load(path, model=TheClass)."
        )
    if kind is not None and kind.name != name:
        raise UptdnetError(f"{path} holds the model {name!r}, not {kind.name!r}.")
    state = {key.removeprefix("state."): array for key, array in arrays.items() if key.startswith("state.")}
    return make_model(kind or model_class(name), **header["settings"]).restore(log_from(arrays), state), header
