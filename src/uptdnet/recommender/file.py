"""A fitted model in its file: its name, settings and weights beside the log."""

import logging
import os
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from uptdnet import __version__
from uptdnet.data.log import Log
from uptdnet.data.stored import log_arrays, log_from, read_file, write_file
from uptdnet.errors import UptdnetError
from uptdnet.models.base import FitOptions, Model
from uptdnet.models.registry import make_model, model_class, model_names

logger = logging.getLogger("uptdnet")


def write_model(path: str | os.PathLike[str], model: Model, log: Log, about: dict[str, Any]) -> None:
    header = about | {"version": __version__, "model": model.name, "settings": model.settings.model_dump(mode="json")}
    header |= {"store": log.store} if log.store else {}
    write_file(path, header, log_arrays(log) | {f"state.{name}": array for name, array in model.state.items()})


def read_model(path: str | os.PathLike[str], own_class: type[Model] | None = None) -> tuple[Model, Log, dict[str, Any]]:
    """Return the fitted model, its log and the file's header. `own_class` is for a user's own model."""
    if not (own_class is None or (isinstance(own_class, type) and issubclass(own_class, Model))):
        raise UptdnetError("load takes only the class of a model of your own. For any other, leave out model=.")
    header, arrays = read_file(Path(path))
    name = header["model"]
    if own_class is None and name not in model_names():
        raise UptdnetError(
            f"{path} holds the model {name!r}, which does not come with uptdnet. "
            "Pass its class: uptdnet.load(path, model=TheClass)."
        )
    if own_class is not None and own_class.name != name:
        raise UptdnetError(f"{path} holds the model {name!r}, not {own_class.name!r}.")
    state = {key.removeprefix("state."): array for key, array in arrays.items() if key.startswith("state.")}
    model, log = make_model(own_class or model_class(name), **header["settings"]), log_from(arrays)
    if "store" in header:
        log = replace(log, store=tuple(header["store"]))
    if model.fits_code(state):
        return model.restore(state), log, header
    chosen = model.settings.model_dump(mode="json", exclude_defaults=True)
    options = [f"--set={key}={','.join(value) if isinstance(value, list) else value}" for key, value in chosen.items()]
    command = shlex.join(["uptdnet", "fit", str(path), "--output", str(path), f"--seed={header['seed']}", *options])
    logger.warning(
        f"{path} holds weights of an earlier release, so the model is fitted again from its check-ins. To do that "
        f"only once, call `save` on it, or run: {command}"
    )
    return model.fit(log, FitOptions(seed=header["seed"])), log, header
