"""How this package's loops are compiled: once an installation, and kept on disk."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])
# Not the whole of fastmath: a missing position is NaN, and has to stay recognisable.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "arcp", "nsz"}}
_COMPILED_FILES = ("inputs", "case", "own", "others", "geography", "taste", "evidence", "sampling")
_SOURCES = zlib.crc32(b"".join(Path(__file__).with_name(f"{name}.py").read_bytes() for name in _COMPILED_FILES))


def part(function: _Function) -> _Function:
    """A function that compiled code calls."""
    return cast(_Function, register_jitable(**_OPTIONS)(function))


def entry(function: _Function) -> _Function:
    """A compiled function that Python calls."""
    # Numba's cache would miss a change to a part in another file, so the name that it goes by depends on them all.
    function.__qualname__ += f"_{_SOURCES:08x}"
    return cast(_Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
