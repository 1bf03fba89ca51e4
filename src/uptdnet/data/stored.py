"""The model file as a container, and the log inside it.

It is one safetensors file of plain arrays and JSON, so that loading it runs no code from it.
"""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from uptdnet.arrays import Array
from uptdnet.data.catalogue import Column, Places
from uptdnet.data.log import Log
from uptdnet.data.vocabulary import UNKNOWN, Vocabulary
from uptdnet.errors import UptdnetError
from uptdnet.files import check_writable, replacing

FORMAT = 2

Arrays: TypeAlias = dict[str, Array]

_BYTES_TO_OUR_MARK = 40
_ROW_ARRAYS = ("user", "place", "time", "offset")
_PLACE_ARRAYS = ("lat", "lon", "city", "category", "other_categories", "zone", "listed", "private", "closed")
_PLACE_VOCABULARIES = ("ids", "cities", "categories", "zones")


def log_arrays(log: Log) -> Arrays:
    places = log.places
    texts = {name: getattr(places, name).ids for name in _PLACE_VOCABULARIES}
    texts |= {"users": log.users.ids, "name": places.name}
    texts["columns"] = {title: each.values.ids for title, each in places.columns.items()}
    return {
        "texts": np.frombuffer(json.dumps(texts).encode(), np.uint8),
        **{f"rows.{name}": getattr(log, name) for name in _ROW_ARRAYS},
        **{f"places.{name}": getattr(places, name) for name in _PLACE_ARRAYS},
        **{f"columns.{number}": each.numbers for number, each in enumerate(places.columns.values())},
    }


def log_from(arrays: Arrays) -> Log:
    texts = json.loads(arrays["texts"].tobytes())
    about: dict[str, Any] = {name: Vocabulary(texts[name]) for name in _PLACE_VOCABULARIES}
    about |= {name: arrays[f"places.{name}"] for name in _PLACE_ARRAYS}
    columns = {
        title: Column(Vocabulary(values), arrays[f"columns.{number}"])
        for number, (title, values) in enumerate(texts.get("columns", {}).items())
    }
    rows: dict[str, Any] = {name: arrays[f"rows.{name}"] for name in _ROW_ARRAYS}
    return Log(users=Vocabulary(texts["users"]), places=Places(name=texts["name"], columns=columns, **about), **rows)


def _from_format_1(arrays: Arrays) -> Arrays:
    """Its catalogue had fewer columns. A place that nobody visited can only have come from a table of places."""
    count = len(arrays["places.lat"])
    return arrays | {
        "places.other_categories": np.zeros((2, 0), np.int32),
        "places.listed": np.bincount(arrays["rows.place"], minlength=count) == 0,
        "places.private": np.full(count, UNKNOWN, np.int8),
        "places.closed": np.zeros(count, bool),
    }


def digest(arrays: Arrays, header: Any = None) -> str:
    found = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        found.update(f"{name} {array.dtype} {array.shape}".encode())
        found.update(np.asarray(array, order="C").data)
    return found.hexdigest()


def fingerprint(log: Log) -> str:
    """Equal for logs with the same check-ins and places, however their files were laid out."""
    return digest(log_arrays(log))


def is_model_file(path: Path) -> bool:
    with path.open("rb") as file:
        return b'{"__metadata__":{"uptdnet"' in file.read(_BYTES_TO_OUR_MARK)


def check_destination(path: str | os.PathLike[str]) -> None:
    """A model file may take the place of another, even a broken one, but never of a log named by a slip."""
    if re.search(r"\w\w:/.*@", os.fspath(path)):  # An error that quoted it would show its password.
        raise UptdnetError("The model goes into a file, and not into a database. Give a file's name.")
    check_writable(path)
    target = Path(path)
    if target.exists() and target.suffix != ".uptd" and target.stat().st_size and not is_model_file(target):
        raise UptdnetError(f"{path} exists and is not a model file. Choose another name, or delete it first.")


def write_file(path: str | os.PathLike[str], header: dict[str, Any], arrays: Arrays) -> None:
    check_destination(path)
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = header | {"format": FORMAT}
    with replacing(path) as draft:
        try:
            save_file(arrays, draft, {"uptdnet": json.dumps(header | {"checksum": digest(arrays, header)})})
        except SafetensorError as error:
            raise OSError(str(error).rpartition("I/O error: ")[2]) from None


def read_file(path: Path) -> tuple[dict[str, Any], Arrays]:
    """The header as it was written, and the arrays with the log in today's format."""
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
    if header.pop("checksum", None) != digest(arrays, header):
        raise UptdnetError(f"{path} is damaged: its checksum is wrong. Copy it again, or fit it anew.")
    return header, _from_format_1(arrays) if header["format"] == 1 else arrays
