"""How this package's loops are compiled: once an installation, and kept on disk."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload, register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])
# Not the whole of fastmath: a missing position is NaN, and has to stay recognisable.
_OPTIONS: Any = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "arcp", "nsz"}}
_SOURCES = zlib.crc32(b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))))


def part(function: _Function) -> _Function:
    """A function that compiled code calls."""
    register_jitable(**_OPTIONS)(function)
    return function


def compiled_as(loops: _Function) -> Callable[[_Function], _Function]:
    """For a function on tensors: compiled code that calls it runs `loops`."""

    def register(function: _Function) -> _Function:
        overload(function, jit_options=_OPTIONS, strict=False)(lambda *types: loops)
        return function

    return register


def entry(function: _Function) -> _Function:
    """A compiled function that Python calls. It lets other threads run meanwhile."""
    # Numba's cache would miss a change to a part in another file, so the name that it goes by depends on them all.
    function.__qualname__ += f"_{_SOURCES:08x}"
    return cast(_Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
