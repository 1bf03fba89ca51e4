"""One index for all of a server's workers. A process builds it and writes it out, and each worker maps that file."""

import mmap
import multiprocessing
import pickle
import signal
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from uptdnet.errors import UptdnetError
from uptdnet.files import replacing
from uptdnet.index.index import Index
from uptdnet.models.base import Model
from uptdnet.ranking.hours import timetable
from uptdnet.recommender.loading import load
from uptdnet.server.catalogue import Catalogue, index_cities

LEAST_ROWS = 500_000  # A smaller log's index is small beside a worker's libraries.
_ALIGNMENT = 64
_SECONDS_BETWEEN_LOOKS = 0.1


def _write(model: Path, model_class: type[Model] | None, folder: Path) -> None:
    """The arrays end to end, then the pickle that refers to them, and last where that starts."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(UptdnetError):  # The model has changed again, or the disk is full: each worker indexes its own.
        recommender = load(model, model_class)
        index_cities(Catalogue(recommender, datetime.now(UTC)), lambda: False)
        buffers, spans = list[pickle.PickleBuffer](), []
        # Timetables hold a library's own objects, and a model of someone else's may have put anything here.
        state = recommender.index.built(lambda build: build.__module__.startswith("uptdnet.") and build != timetable)
        pickled = pickle.dumps(state, 5, buffer_callback=buffers.append)
        with replacing(folder / f"{recommender.id}.index") as draft, draft.open("wb") as file:
            for buffer in buffers:
                start = file.seek(-(-file.tell() // _ALIGNMENT) * _ALIGNMENT)
                spans.append((start, start + file.write(buffer.raw())))
            start = file.tell()
            file.write(pickle.dumps((pickled, spans)) + start.to_bytes(8))


def _map(path: Path) -> Index:
    with path.open("rb") as file:  # As a private copy, since compiled code takes only arrays that may be written.
        memory = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    pickled, spans = pickle.loads(memory[int.from_bytes(memory[-8:]) :])
    state: dict[str, Any] = pickle.loads(pickled, buffers=[memory[start:end] for start, end in spans])
    vars(index := object.__new__(Index)).update(state)
    return index


def shared_index(
    model_id: str, model: Path, model_class: type[Model] | None, folder: Path, wait: Callable[[float], bool]
) -> Index | None:
    """None if it cannot be made, or if `wait` says to stop. The folder is private, so what is in it can be trusted."""
    import fcntl

    path = folder / f"{model_id}.index"
    with (folder / "indexing").open("w") as lock:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if wait(_SECONDS_BETWEEN_LOOKS):
                return None
        if not path.exists():
            for earlier in folder.glob("*.index"):
                earlier.unlink()  # Those who have mapped it keep it.
            builder = multiprocessing.get_context("spawn").Process(target=_write, args=(model, model_class, folder))
            builder.start()
            while builder.is_alive():
                if wait(_SECONDS_BETWEEN_LOOKS):
                    builder.kill()
                    builder.join()
        return _map(path) if path.exists() else None
