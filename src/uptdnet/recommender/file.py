"""A fitted model in its file: its name, settings and weights beside the log."""

import logging
import os
import shlex
from dataclasses import replace
from typing import Any

from uptdnet import __version__
from uptdnet.data.log import Log
from uptdnet.data.stored import Arrays, log_arrays, log_from, write_file
from uptdnet.errors import UptdnetError
from uptdnet.index.index import Index
from uptdnet.models.base import FitOptions, Model
from uptdnet.models.registry import make_model, model_class, model_names
from uptdnet.revision import REVISION

logger = logging.getLogger("uptdnet")


def write_model(path: str | os.PathLike[str], model: Model, index: Index, about: dict[str, Any]) -> None:
    header = about | {"version": __version__, "model": model.name, "settings": model.settings.model_dump(mode="json")}
    header |= {"revision": REVISION} | ({"store": index.log.store} if index.log.store else {})
    arrays = {f"cached.{name}": getattr(owner, name) for owner, name in _cached(index)}
    write_file(
        path, header, arrays | log_arrays(index.log) | {f"state.{key}": each for key, each in model.state.items()}
    )


def _cached(index: Index) -> list[tuple[object, str]]:
    """The cached properties that are small, and take a pass over the whole log."""
    return [(index, "public"), (index.log, "homes"), (index.log, "visitors")]


def restore_index(index: Index, header: dict[str, Any], arrays: Arrays) -> None:
    """Other code may have other rules, so it works them out again."""
    if header.get("revision") == REVISION:
        for owner, name in _cached(index):
            vars(owner)[name] = arrays[f"cached.{name}"]


def model_from(
    path: str | os.PathLike[str], header: dict[str, Any], arrays: Arrays, own_class: type[Model] | None
) -> tuple[Model, Log]:
    """The fitted model and its log. `own_class` is for a user's own model."""
    if not (own_class is None or (isinstance(own_class, type) and issubclass(own_class, Model))):
        raise UptdnetError("load takes only the class of a model of your own. For any other, leave out model=.")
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
        return model.restore(state), log
    chosen = model.settings.model_dump(mode="json", exclude_defaults=True)
    options = [f"--set={key}={','.join(value) if isinstance(value, list) else value}" for key, value in chosen.items()]
    command = shlex.join(["uptdnet", "fit", str(path), "--output", str(path), f"--seed={header['seed']}", *options])
    logger.warning(
        f"{path} holds weights of an earlier release, so the model is fitted again from its check-ins. To do that "
        f"only once, call `save` on it, or run: {command}"
    )
    return model.fit(log, FitOptions(seed=header["seed"])), log
