"""The model file: one safetensors file of plain arrays and JSON, so that loading it runs no code from it."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from uptdnet import __version__
from uptdnet.data.log import Log, Places
from uptdnet.data.vocabulary import Vocabulary
from uptdnet.errors import UptdnetError
from uptdnet.files import check_writable, write_atomically
from uptdnet.models.base import Model, State
from uptdnet.models.registry import make_model, model_class, model_names

FORMAT = 1

_BYTES_TO_OUR_MARK = 40
_ROW_ARRAYS = ("user", "place", "time", "offset")
_PLACE_ARRAYS = ("lat", "lon", "city", "category", "zone")
_PLACE_VOCABULARIES = ("ids", "cities", "categories", "zones")


def _log_arrays(log: Log) -> State:
    texts = {name: getattr(log.places, name).ids for name in _PLACE_VOCABULARIES}
    texts |= {"users": log.users.ids, "name": log.places.name}
    return {
        "texts": np.frombuffer(json.dumps(texts).encode(), np.uint8),
        **{f"rows.{name}": getattr(log, name) for name in _ROW_ARRAYS},
        **{f"places.{name}": getattr(log.places, name) for name in _PLACE_ARRAYS},
    }


def _log_from(arrays: State) -> Log:
    texts = json.loads(arrays["texts"].tobytes())
    about: dict[str, Any] = {name: Vocabulary(texts[name]) for name in _PLACE_VOCABULARIES}
    about |= {name: arrays[f"places.{name}"] for name in _PLACE_ARRAYS}
    places = Places(name=texts["name"], **about)
    rows: dict[str, Any] = {name: arrays[f"rows.{name}"] for name in _ROW_ARRAYS}
    return Log(users=Vocabulary(texts["users"]), places=places, **rows)


def _digest(arrays: State, header: Any = None) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(np.asarray(array, order="C").data)
    return digest.hexdigest()


def fingerprint(log: Log) -> str:
    """Equal for logs with the same check-ins and places, however their files were laid out."""
    return _digest(_log_arrays(log))


def check_destination(path: str | os.PathLike[str]) -> None:
    """A model file may take the place of another, even a broken one, but never of a log named by a slip."""
    check_writable(path)
    target = Path(path)
    if target.exists() and target.suffix != ".uptd" and target.stat().st_size:
        with target.open("rb") as file:
            if b'"uptdnet"' not in file.read(_BYTES_TO_OUR_MARK):
                raise UptdnetError(f"{path} exists and is not a model file. Choose another name, or delete it first.")


def write_model(path: str | os.PathLike[str], model: Model, about: dict[str, Any]) -> None:
    check_destination(path)
    arrays = _log_arrays(model.log) | {f"state.{name}": array for name, array in model.state.items()}
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = about | {
        "format": FORMAT,
        "version": __version__,
        "model": model.name,
        "settings": model.settings.model_dump(mode="json"),
    }
    header["checksum"] = _digest(arrays, header)
    write_atomically(path, save(arrays, {"uptdnet": json.dumps(header)}))


def _read(path: Path) -> tuple[dict[str, Any], State]:
    if not path.is_file():
        raise UptdnetError(f"There is no model file at {path}. `uptdnet fit LOG --output {path}` makes one.")
    try:
        # Read, not mapped: a mapped file that someone overwrites kills the process.
        with safe_open(path, "numpy", backend="pread") as file:
            header = json.loads((file.metadata() or {})["uptdnet"])
            newer = header["format"] > FORMAT
            arrays = {} if newer else {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise UptdnetError(f"Cannot read {path}: {error}. Only its owner may read a model file.") from error
    except (SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise UptdnetError(
            f"{path} is not an uptdnet model file, or it is cut off. Copy it again, or make one with `uptdnet fit`."
        ) from error
    if newer:
        raise UptdnetError(
            f"{path} has format {header['format']}, which is newer than this uptdnet can read. Upgrade uptdnet."
        )
    if header.pop("checksum", None) != _digest(arrays, header):
        raise UptdnetError(f"{path} is damaged: its checksum is wrong. Copy it again, or fit it anew.")
    return header, arrays


def read_model(path: str | os.PathLike[str], kind: type[Model] | None = None) -> tuple[Model, dict[str, Any]]:
    """Return the fitted model and the file's header. `kind` is needed for a model from outside this package."""
    if not (kind is None or (isinstance(kind, type) and issubclass(kind, Model))):
        raise UptdnetError("load takes only the class of a model of your own. For any other, leave out model=.")
    header, arrays = _read(Path(path))
    name = header["model"]
    if kind is None and name not in model_names():
        raise UptdnetError(
            f"{path} holds the model {name!r}, which does not come with uptdnet. "
            "Pass its class: uptdnet.load(path, model=TheClass)."
        )
    if kind is not None and kind.name != name:
        raise UptdnetError(f"{path} holds the model {name!r}, not {kind.name!r}.")
    state = {key.removeprefix("state."): array for key, array in arrays.items() if key.startswith("state.")}
    return make_model(kind or model_class(name), **header["settings"]).restore(_log_from(arrays), state), header
