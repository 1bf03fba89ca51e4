"""Fitting the network to the examples, by sampled softmax."""

import math
from collections.abc import Collection, Iterator

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from uptdnet.errors import UptdnetError
from uptdnet.models.base import State
from uptdnet.models.plus import inputs as col
from uptdnet.models.plus.network import Weights, glance_at, look_closer, take_stance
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
            {"context": torch.zeros(1, width), "stance": torch.zeros(1, stance), "second": torch.zeros(1, half)}
        )
        used = torch.tensor([group not in settings.without for group in col.PLACE_GROUPS[: col.GLANCE]])
        prior = torch.tensor([_PRIOR.get(column, 0.0) for column in range(col.GLANCE)]) * used
        some = slice(None, None, len(examples.candidates) // 2000 + 1)
        sample = examples.candidates[some][examples.log_chances[some].isfinite()]
        contexts = examples.contexts if len(sample) else torch.zeros(1, col.CONTEXT_WIDTH)
        fixed = {
            "place": torch.stack(_standardiser(sample, col.PLACE_GROUPS, settings.without)),
            "context": torch.stack(_standardiser(contexts, col.CONTEXT_GROUPS, settings.without)),
            "start": torch.cat([prior, torch.zeros(2 * width), normal(half, 1, 0.3)[:, 0]]),
            "range": torch.stack(contexts.aminmax(dim=0)),
            "reach": torch.cat([2.0 * used, torch.ones(stance - col.GLANCE)]),
        }
        self.fixed = torch.nn.ParameterDict(fixed).requires_grad_(False)

    def forward(self) -> Weights:
        (place_mean, place_scale), (context_mean, context_scale) = self.fixed["place"], self.fixed["context"]
        first = self.matrices["first"] * place_scale[:, None]
        context = self.matrices["context"] * context_scale[:, None]
        return Weights(
            context=context,
            context_bias=self.biases["context"] - context_mean @ context,
            stance=self.matrices["stance"] * self.fixed["reach"],
            stance_bias=self.biases["stance"] * self.fixed["reach"] + self.fixed["start"],
            first=first,
            first_bias=-place_mean[None] @ first,
            second=self.matrices["second"],
            second_bias=self.biases["second"],
            lowest=self.fixed["range"][0],
            highest=self.fixed["range"][1],
        )


def _loss(weights: Weights, contexts: Tensor, candidates: Tensor, log_chances: Tensor) -> Tensor:
    places = candidates.float()  # (example, candidate, WIDTH)
    stance = take_stance(weights, contexts[:, None])
    glanced = glance_at(stance, places) - log_chances  # (example, candidate)
    scores = glanced + look_closer(weights, stance, places)
    target = torch.zeros(len(scores), dtype=torch.int64, device=scores.device)
    return cross_entropy(scores, target) + _GLANCE_LOSS * cross_entropy(glanced, target)


def _batches(count: int, size: int, random: torch.Generator) -> Iterator[Tensor]:
    while True:
        yield from torch.split(torch.randperm(count, generator=random), size)


def train(examples: Examples, settings: PlusSettings, seed: int, device: str) -> State:
    random, count = torch.Generator().manual_seed(seed), len(examples.contexts)
    size = min(max(count * settings.epochs // settings.steps, _SMALLEST_BATCH), _LARGEST_BATCH)
    steps = min(settings.steps, settings.epochs * math.ceil(count / size))
    parameters = _Parameters(examples, settings, random).to(device)
    # On a small log the network would otherwise learn its places and people by heart.
    decay = settings.weight_decay * math.sqrt(20_000 / max(count, 2_000))
    adam = torch.optim.AdamW(parameters.matrices.values(), betas=(0.9, 0.98), weight_decay=decay, fused=True)
    adam.add_param_group({"params": parameters.biases.values(), "weight_decay": 0})
    for step, rows in zip(track(range(steps), "Training"), _batches(count, size, random), strict=False):
        for group in adam.param_groups:
            group["lr"] = settings.learning_rate * min((step + 1) / _WARM_UP, (steps - step) / (1 - _WARM_UP)) / steps
        adam.zero_grad()
        _loss(parameters(), *(each.index_select(0, rows).to(device) for each in examples)).backward()  # type: ignore[no-untyped-call]
        adam.step()
    if not all(each.isfinite().all() for each in parameters()):
        raise UptdnetError("Training diverged, and no model was made. Try a lower learning_rate.")
    return {name: each.detach().cpu().numpy() for name, each in parameters()._asdict().items()}
