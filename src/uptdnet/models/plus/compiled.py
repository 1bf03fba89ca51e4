"""How this package's loops are compiled: once an installation, and kept on disk."""

import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import overload, register_jitable

from uptdnet.progress import step

_Function = TypeVar("_Function", bound=Callable[..., Any])
# Not the whole of fastmath: a missing position is NaN, and has to stay recognisable.
_OPTIONS: Any = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "arcp", "nsz"}}
_SOURCES = zlib.crc32(b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))))
_SUFFIX = f"_{_SOURCES:08x}"

logger = logging.getLogger(__name__)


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
    function.__qualname__ += _SUFFIX
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # as in a read-only container
        logger.warning("No folder can keep %s compiled, so each start is slow. Set NUMBA_CACHE_DIR.", function.__name__)
    return cast(_Function, compiled)


class _Announcer(event.Listener):
    """Says what the wait is for."""

    def on_start(self, started: Any) -> None:
        if getattr(started.data["dispatcher"], "__qualname__", "").endswith(_SUFFIX):
            step("Compiling the model's loops, which is done once after installing")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())  # type: ignore[no-untyped-call]
