"""The one training loop: a schedule chosen on validation, and then a fit on all rows."""

import time
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch

from uptdnet.arrays import Bools
from uptdnet.errors import UptdnetError
from uptdnet.models.base import State
from uptdnet.models.neural.city import City, LogByCity
from uptdnet.models.neural.devices import check_device, reproducible
from uptdnet.models.neural.network import Network
from uptdnet.models.neural.settings import NeuralSettings
from uptdnet.progress import track

# With fewer check-ins than the first, the best epoch would be a matter of luck. More than the second add little.
_FEWEST_HELD_OUT, _MOST_HELD_OUT = 50, 5_000
_OPTIMISERS = {"adam": torch.optim.Adam, "adagrad": torch.optim.Adagrad, "sgd": torch.optim.SGD}


@dataclass
class Effort:
    """The check-ins that training predicted, over all epochs, and the seconds that it took over them."""

    examples: int = 0
    seconds: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Job:
    """All that fitting a city needs besides its number."""

    network: type[Network]
    settings: NeuralSettings
    by_city: LogByCity
    homes: bool  # whether visitors' check-ins at home train too
    trains: Bools  # the rows of the log that are not held out
    seed: int
    device: str


def train(
    network: Network, city: City, seed: int, effort: Effort, device: str = "cpu", plateaus: Sequence[int] = ()
) -> Iterator[int]:
    """Train for up to `epochs`, and yield the number of each epoch as it ends.

    With the setting `plateau`, the learning rate is cut after the epochs in `plateaus`, which may grow meanwhile.
    """
    settings: NeuralSettings = network.settings
    random = np.random.default_rng(seed)
    network.to(device)
    weights = list(network.parameters())
    fused = device == "cpu" or settings.optimiser != "adagrad"  # PyTorch has no fused Adagrad for GPUs.
    optimiser = _OPTIMISERS[settings.optimiser](
        weights, settings.learning_rate, weight_decay=settings.weight_decay, fused=fused
    )
    for epoch in range(settings.epochs):
        began = time.perf_counter()
        cuts = sum(each <= epoch for each in plateaus) if settings.plateau else epoch // settings.decay_epochs
        optimiser.param_groups[0]["lr"] = settings.learning_rate * settings.decay**cuts
        network.train()
        for batch in city.epoch(settings, random, device):
            optimiser.zero_grad()
            torch.autograd.backward(network.loss(batch))
            if settings.gradient_norm:
                torch.nn.utils.clip_grad_norm_(weights, settings.gradient_norm)
            optimiser.step()
            with torch.no_grad():
                network.constrain()
            effort.examples += sum(int(each.asked.sum()) for each in (batch, batch.home) if each)
        network.eval()
        effort.seconds += time.perf_counter() - began
        yield epoch + 1


@torch.no_grad()
def mean_reciprocal_rank(network: Network, city: City, asked: Bools, device: str = "cpu") -> float:
    settings: NeuralSettings = network.settings
    total, count = 0.0, int(asked.sum())
    for run in city.trails.pieces(asked, settings.window).split(-(-count // settings.batch_size)):
        batch = city.trails.batch(run, settings.window, device)
        scores = network(batch)
        beaten = (scores < scores.gather(1, batch.pick(batch.target)[:, None])).sum(1)
        total += float((1 / (city.places - beaten)).sum())
    return total / count


def _held_out(city: City) -> Bools | None:
    """The steps that judge an epoch: visitors' where they are enough, or else locals' too."""
    trains = city.trails.trains
    for asked in (~trains & (city.trails.user < city.visitors), ~trains):
        if min(asked.sum(), trains.sum()) >= _FEWEST_HELD_OUT:
            return np.asarray(asked & (np.cumsum(asked) <= _MOST_HELD_OUT))
    return None


def _schedule(job: Job, city: City, name: str, seed: int, effort: Effort) -> tuple[int, list[int]]:
    """The stopping epoch, and the epochs at which validation had seen no gain for `decay_epochs`."""
    city = city.training_on(job.trains)
    if not job.settings.patience or (asked := _held_out(city)) is None:
        return job.settings.epochs, []
    network, best, best_epoch = job.network(job.settings, city), 0.0, 0
    plateaus: list[int] = []
    for epoch in track(
        train(network, city, seed, effort, job.device, plateaus), f"Choosing the stopping epoch for {name}"
    ):
        if (quality := mean_reciprocal_rank(network, city, asked, job.device)) >= best:
            best, best_epoch = quality, epoch
        elif epoch - best_epoch >= job.settings.patience:
            break
        elif (epoch - best_epoch) % job.settings.decay_epochs == 0:
            plateaus.append(epoch)
    return best_epoch, plateaus


def fit_city(job: Job, number: int) -> tuple[State, int, Effort]:
    """A city's parameters, their epochs, and the effort. A city with nothing to learn from gets none."""
    check_device(job.device)  # Here, since a cluster's workers may have GPUs that the caller lacks.
    effort, name = Effort(), job.by_city.log.places.cities[number]
    city = job.by_city.city(number, locals_too=job.settings.trains_on == "everyone", homes=job.homes)
    if not len(city.trails):
        return {}, 0, effort
    seed = zlib.crc32(f"{job.seed} {name}".encode(errors="replace"))
    with reproducible(seed, job.device):
        epochs, plateaus = _schedule(job, city, name, seed, effort)
        # The held-out rows are the latest, which say most about what comes next: so start again, on all rows.
        network = job.network(job.settings, city)
        training = train(network, city, seed, effort, job.device, plateaus)
        for _ in track(islice(training, epochs), f"Epochs for {name}", epochs):
            pass
    state = {key: values.cpu().numpy() for key, values in network.kept().items()}
    if not all(np.isfinite(values).all() for values in state.values()):
        raise UptdnetError(f"Training diverged in {name}. Set a lower learning_rate, or lower loss weights.")
    return state, epochs, effort
