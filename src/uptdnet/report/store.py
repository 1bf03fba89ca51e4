"""Finished runs on disk: one safetensors file each, named by a digest of all that decides its result."""

import hashlib
import inspect
import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from uptdnet import __version__
from uptdnet.data.stored import fingerprint
from uptdnet.evaluation.protocols import Benchmark
from uptdnet.evaluation.run import Run
from uptdnet.files import write_atomically
from uptdnet.models.base import Model, State
from uptdnet.report.lineup import is_packaged

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    run: Run
    cpu_seconds: float  # of the fit
    state: State  # the part of the fitted model that the report shows


def _own_code(model: Model) -> list[str]:
    """The modules that define a model from outside the package: no version number follows its author's edits."""
    own = [
        each_class
        for each_class in type(model).__mro__
        if issubclass(each_class, Model) and not is_packaged(each_class)
    ]
    return [Path(inspect.getfile(each_class)).read_bytes().hex() for each_class in own]


class Store:
    def __init__(self, folder: Path, benchmark: Benchmark, device: str) -> None:
        self.folder = folder
        rows = hashlib.sha256(benchmark.trains.tobytes() + benchmark.asked.astype(np.int64).tobytes()).hexdigest()
        self._conditions = [__version__, fingerprint(benchmark.log), benchmark.protocol, rows, device]

    def path(self, model: Model, seed: int) -> Path | None:
        """Where a run belongs. A class without a file, such as a notebook's, has no place: it is always run anew."""
        try:
            code = _own_code(model)
        except (OSError, TypeError):
            return None
        key = [*self._conditions, model.name, type(model).__qualname__ * bool(code), code, seed]
        digest = hashlib.sha256(json.dumps([key, model.settings.model_dump(mode="json")], sort_keys=True).encode())
        name = re.sub(r"[^a-z0-9]+", "-", model.name.lower())[:40]
        return self.folder / f"{name}.{seed}.{digest.hexdigest()[:24]}.safetensors"


def write_result(path: Path, result: Result) -> None:
    run = result.run
    arrays = {"ranks": run.ranks, "discovery_ranks": run.discovery_ranks}
    arrays |= {f"state.{name}": array for name, array in result.state.items()}
    facts = {"coverage": run.coverage, "fit_seconds": run.fit_seconds, "leak": run.leak}
    header = {"run": json.dumps(facts), "cpu_seconds": str(result.cpu_seconds)}
    write_atomically(path, save({name: np.asarray(array, order="C") for name, array in arrays.items()}, header))


def read_result(path: Path) -> Result | None:
    """None if the run has yet to be made."""
    if not path.exists():
        return None
    try:
        with safe_open(path, "numpy") as file:
            header, arrays = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        run = Run(ranks=arrays.pop("ranks"), discovery_ranks=arrays.pop("discovery_ranks"), **json.loads(header["run"]))
        state = {name.removeprefix("state."): array for name, array in arrays.items()}
        return Result(run=run, cpu_seconds=float(header["cpu_seconds"]), state=state)
    except (SafetensorError, KeyError, TypeError, ValueError):
        logger.warning("%s is damaged, so that run is made again.", path)
        return None
