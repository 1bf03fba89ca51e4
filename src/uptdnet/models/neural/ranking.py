"""For the models that learn from pairs of a visited place and one drawn at random."""

import numpy as np
import torch
from torch import Tensor, nn

from uptdnet.arrays import Ints
from uptdnet.models.neural.batching import Batch
from uptdnet.models.neural.city import City

_DRAWS = 4


class Negatives(nn.Module):
    """Draws a city's places uniformly, but none that followed the same context, such as a user, in training."""

    seen: Tensor

    def __init__(self, city: City, context: Ints) -> None:
        super().__init__()
        self.places = city.places
        seen = np.sort((context * city.places + city.trails.target)[city.trails.trains])
        self.register_buffer("seen", torch.from_numpy(seen), persistent=False)

    def forward(self, context: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Places of shape (context, count), and which are usable: someone may have been nearly everywhere."""
        drawn = torch.randint(self.places, (len(context), count, _DRAWS), device=context.device)
        keys = context[:, None, None] * self.places + drawn
        fresh = self.seen[torch.searchsorted(self.seen, keys).clamp(max=len(self.seen) - 1)] != keys
        usable, first = fresh.max(-1)
        return drawn.gather(-1, first[..., None])[..., 0], usable


def recent_places(batch: Batch, blank: int) -> Tensor:
    """The window of each asked step, padded on the left: shape (asked, window)."""
    places, exists = batch.around(batch.place, range(1 - batch.window, 1))
    return torch.where(exists, places, blank)


def next_places(batch: Batch, count: int) -> tuple[Tensor, Tensor]:
    """The next targets of each asked step, shape (asked, count), and which of them are its user's and train."""
    trails, asked = batch.trails, batch.pieces.steps()[batch.asked.cpu().numpy()][:, None]
    ahead = asked + np.arange(count)
    step = np.minimum(ahead, len(trails) - 1)
    real = (step == ahead) & (trails.start[step] == trails.start[asked]) & trails.trains[step]
    return torch.from_numpy(trails.target[step]).to(batch.place.device), torch.from_numpy(real).to(batch.place.device)


def squared_distances(points: Tensor, table: Tensor, places: Tensor | None = None) -> Tensor:
    """From each point to its own row of `places`, or else to every row of the table: shape (point, place)."""
    if places is None:
        return points.square().sum(1, keepdim=True) - 2 * points @ table.T + table.square().sum(1)
    return (points[:, None] - nn.functional.embedding(places, table)).square().sum(-1)


def masked_mean(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum() / counted.sum().clamp(min=1)
