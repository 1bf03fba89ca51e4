"""Fitting the network to the examples, by sampled softmax."""

import math
from collections.abc import Collection, Iterator

import torch
from torch import Tensor

from uptdnet.models.base import State
from uptdnet.models.plus import inputs as col
from uptdnet.models.plus.network import look_closer, take_stance
from uptdnet.models.plus.rehearsal import Examples
from uptdnet.models.plus.settings import PlusSettings
from uptdnet.progress import track

# Where the glance's weights start, and where weight decay draws them. A log too small to teach anything still gets
# popular, near and familiar places.
_PRIOR = {
    col.PEOPLE: 1.0,
    col.HOUR_LIFT: 0.5,
    col.WITHIN_300_M: 1.5,
    col.WITHIN_2_KM: 1.5,
    col.WITHIN_12_KM: 1.5,
    col.CATEGORY_APPEAL: 1.0,
    col.HABIT: 2.0,
    col.NEXT: 0.5,
}
_GLANCE_LOSS = 0.3  # The glance must also rank well alone, since it picks the shortlist.
_SMALLEST_BATCH, _LARGEST_BATCH = 32, 256
_WARM_UP = 0.05  # of the steps


def _standardiser(values: Tensor, groups: list[col.Group], without: Collection[str]) -> tuple[Tensor, Tensor]:
    """Each column's mean and scale. A column that never varies here, or is switched off, has no effect later."""
    if not len(values):
        return torch.zeros(len(groups)), torch.zeros(len(groups))
    spread, mean = torch.std_mean(values.float(), dim=0, correction=0)
    used = (spread > 1e-4) & torch.tensor([group not in without for group in groups])
    return mean, used / spread.clamp(min=0.25)


class _Parameters(torch.nn.Module):
    """What is learned, on standardised inputs. Calling it gives the network's weights for raw ones."""

    def __init__(self, examples: Examples, settings: PlusSettings, random: torch.Generator) -> None:
        super().__init__()
        width, half = settings.width, settings.width // 2
        stance = col.GLANCE + 2 * width + half

        def normal(rows: int, columns: int, gain: float = 1) -> Tensor:
            return torch.randn(rows, columns, generator=random) * gain / math.sqrt(rows)

        self.matrices = torch.nn.ParameterDict(
            {
                "context": normal(col.CONTEXT_WIDTH, width),
                "stance": normal(width, stance, 0.05),
                "first": normal(col.WIDTH, width),
                "second": normal(width, half),
            }
        )
        self.biases = torch.nn.ParameterDict(
            {"context": torch.zeros(width), "stance": torch.zeros(stance), "second": torch.zeros(half)}
        )
        used = torch.tensor([group not in settings.without for group in col.PLACE_GROUPS[: col.GLANCE]])
        prior = torch.tensor([_PRIOR.get(column, 0.0) for column in range(col.GLANCE)]) * used
        sample = examples.candidates[:: len(examples.candidates) // 2000 + 1].flatten(0, 1)
        fixed = {
            "place": torch.stack(_standardiser(sample, col.PLACE_GROUPS, settings.without)),
            "context": torch.stack(_standardiser(examples.contexts, col.CONTEXT_GROUPS, settings.without)),
            "start": torch.cat([prior, torch.ones(width), torch.zeros(width), normal(half, 1, 0.3)[:, 0]]),
            "reach": torch.cat([2.0 * used, torch.ones(stance - col.GLANCE)]),
        }
        self.fixed = torch.nn.ParameterDict(fixed).requires_grad_(False)

    def forward(self) -> dict[str, Tensor]:
        (place_mean, place_scale), (context_mean, context_scale) = self.fixed["place"], self.fixed["context"]
        first = self.matrices["first"] * place_scale[:, None]
        context = self.matrices["context"] * context_scale[:, None]
        return {
            "context": context,
            "context_bias": self.biases["context"] - context_mean @ context,
            "stance": self.matrices["stance"] * self.fixed["reach"],
            "stance_bias": self.biases["stance"] * self.fixed["reach"] + self.fixed["start"],
            "first": first,
            "first_bias": -place_mean @ first,
            "second": self.matrices["second"],
            "second_bias": self.biases["second"],
        }


def _loss(weights: dict[str, Tensor], contexts: Tensor, candidates: Tensor, log_chances: Tensor) -> Tensor:
    places = candidates.float()  # (example, candidate, WIDTH)
    stance = take_stance(weights, contexts[:, None], torch.relu_)
    glanced = (places[..., : col.GLANCE] * stance.glance).sum(-1) - log_chances  # (example, candidate)
    scores = glanced + look_closer(weights, stance, places, torch.relu_)
    return -(scores.log_softmax(1)[:, 0] + _GLANCE_LOSS * glanced.log_softmax(1)[:, 0]).mean()


def _batches(count: int, size: int, random: torch.Generator) -> Iterator[Tensor]:
    while True:
        yield from torch.randperm(count, generator=random).split(size)


def train(examples: Examples, settings: PlusSettings, seed: int, device: str) -> State:
    random, count = torch.Generator().manual_seed(seed), len(examples.contexts)
    size = min(max(count * settings.epochs // settings.steps, _SMALLEST_BATCH), _LARGEST_BATCH)
    steps = min(settings.steps, settings.epochs * math.ceil(count / size))
    parameters = _Parameters(examples, settings, random).to(device)
    # On a small log the network would otherwise learn its places and people by heart.
    decay = settings.weight_decay * math.sqrt(20_000 / max(count, 2_000))
    groups = [{"params": parameters.matrices.values(), "weight_decay": decay}, {"params": parameters.biases.values()}]
    adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True)
    for step, rows in zip(track(range(steps), "Training"), _batches(count, size, random), strict=False):
        for group in adam.param_groups:
            group["lr"] = settings.learning_rate * min((step + 1) / _WARM_UP, (steps - step) / (1 - _WARM_UP)) / steps
        adam.zero_grad()
        _loss(parameters(), *(each.index_select(0, rows).to(device) for each in examples)).backward()  # type: ignore[no-untyped-call]
        adam.step()
    # A query beyond anything in training, such as one years later, is treated as the most extreme that was seen.
    lowest, highest = (examples.contexts if count else torch.zeros(1, col.CONTEXT_WIDTH)).aminmax(dim=0)
    weights = parameters() | {"lowest": lowest, "highest": highest}
    return {name: each.detach().cpu().numpy() for name, each in weights.items()}
