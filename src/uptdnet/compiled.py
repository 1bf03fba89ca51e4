"""How this package's loops are compiled: once an installation, and kept on disk."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

from uptdnet.progress import step
from uptdnet.revision import REVISION

_Function = TypeVar("_Function", bound=Callable[..., Any])
# Not the whole of fastmath: a missing position is NaN, and has to stay recognisable.
# No loop allocates, so none needs Numba's runtime, whose counting of references can take a third of the time.
_OPTIONS: Any = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
# Numba's cache notices a change to a function's own file alone, and not to the constants and helpers that it takes
# from others, nor to whether indexes are checked. So the name that a function is cached under depends on all of them.
_SUFFIX = f"_{REVISION ^ bool(numba.config.BOUNDSCHECK):08x}"  # type: ignore[attr-defined]

logger = logging.getLogger(__name__)


class _Cache(FunctionCache):
    """A file that is cut off, or cannot be written, costs a compilation and no more."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # Numba would first import all that a compiler needs, which takes longer than the rest of a command.
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]
        except Exception:
            with suppress(OSError):
                self.flush()  # type: ignore[no-untyped-call]
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]


def helper(function: _Function) -> _Function:
    """A function that compiled code calls."""
    register_jitable(**_OPTIONS)(function)
    return function


def compiled(function: _Function) -> _Function:
    """A compiled function that Python calls. It lets other threads run meanwhile."""
    function.__qualname__ += _SUFFIX
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    try:
        dispatcher._cache = _Cache(function)  # type: ignore[no-untyped-call]
    except RuntimeError:  # as in a read-only container
        logger.warning("No folder can keep %s compiled, so each start is slow. Set NUMBA_CACHE_DIR.", function.__name__)
    return cast(_Function, dispatcher)


class _Announcer(event.Listener):
    """Says what the wait is for."""

    def on_start(self, started: Any) -> None:
        if getattr(started.data["dispatcher"], "__qualname__", "").endswith(_SUFFIX):
            step("Compiling the model's loops, which is done once after installing")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())  # type: ignore[no-untyped-call]
