"""Opening a model file. It is read and checked on another thread, while the libraries that answer are imported."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from uptdnet.data.stored import read_file

if TYPE_CHECKING:
    from uptdnet.models.base import Model
    from uptdnet.recommender.recommender import Recommender


def load(
    path: str | os.PathLike[str], model: "type[Model] | None" = None, *, store: str | os.PathLike[str] | None = None
) -> "Recommender":
    """Open a model file. For a model of your own, pass its class: no code is ever named by the file.

    With a `store`, its live data counts, and `observe`, `update_places` and `forget` write to it.
    """
    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(read_file, Path(path))
        from uptdnet.recommender.file import model_from, restore_index
        from uptdnet.recommender.recommender import Recommender

    header, arrays = reading.result()
    recommender = Recommender(*model_from(path, header, arrays, model), header["seed"], header["fingerprint"])
    restore_index(recommender.index, header, arrays)
    if store is not None:
        recommender._changing(store)
    return recommender
