"""LSTPM (Sun et al., AAAI 2020): long- and short-term preference modelling."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, selu

from uptdnet.data.geo import to_xyz
from uptdnet.models.neural.batching import Batch
from uptdnet.models.neural.city import City
from uptdnet.models.neural.model import NeuralModel
from uptdnet.models.neural.network import Network, Table, masked_softmax
from uptdnet.models.neural.sessions import (
    SLOTS,
    current_sessions,
    earlier_sessions,
    follow,
    openings,
    slot48,
    within_sessions,
)
from uptdnet.models.neural.settings import NeuralSettings, Size, Window


class LstpmSettings(NeuralSettings):
    size: Size = 32
    window: Window = 40


def slot_similarity(city: City) -> Tensor:
    """The Jaccard similarity of the sets of places visited in two time slots, shape (slot, slot)."""
    trails, visited = city.trails, torch.zeros(SLOTS, city.places)
    visited[slot48(torch.tensor(trails.target_clock[trails.trains])), torch.tensor(trails.target[trails.trains])] = 1
    both, sizes = visited @ visited.T, visited.sum(1)
    return both / (sizes[:, None] + sizes - both).clamp(min=1)


def kilometres(batch: Batch) -> Tensor:
    """Between all steps, shape (piece, step, step), and at least 1. NaN where a position is unknown."""
    points = torch.from_numpy(to_xyz(*np.moveaxis(batch.position.cpu().numpy(), -1, 0))).to(batch.place.device)
    return torch.cdist(points, points, compute_mode="donot_use_mm_for_euclid_dist").float().clamp(min=1)


def nearest_earlier(batch: Batch, opened: Tensor, km: Tensor) -> Tensor:
    """For `follow`: the nearest earlier step of the same session, and the latest of those that tie."""
    allowed = (batch.steps < batch.steps[:, None]) & (batch.steps >= opened[..., None])
    from_last = km.nan_to_num(1e9).masked_fill(~allowed, torch.inf).flip(-1).argmin(-1)
    return torch.where(batch.steps > opened, batch.steps[-1] - from_last, -1)


class LstpmNetwork(Network):
    def __init__(self, settings: LstpmSettings, city: City) -> None:
        super().__init__(settings, city)
        size = settings.size
        self.places = Table(city.places + 1, size, settings.spread)
        self.session, self.geo_dilated = nn.LSTMCell(size, size), nn.LSTMCell(size, size)
        self.history = nn.LSTM(size, size, batch_first=True)
        self.non_local = nn.Linear(size, size)
        self.head = nn.Linear(2 * size, city.places)
        self.constant("similarity", slot_similarity(city))

    def preferences(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The long-term and the short-term one, each of shape (piece, step, size). Read the asked steps alone."""
        inputs, km = self.places(batch.place), kilometres(batch)
        opened = openings(batch, batch.clock.floor().diff(prepend=batch.clock[:, :1].floor()) != 0)
        current = current_sessions(batch, opened)
        state = follow(self.session, inputs, within_sessions(batch, opened), current)
        dilated = follow(self.geo_dilated, inputs, nearest_earlier(batch, opened, km), current)
        return self._long_term(batch, opened, self.history(inputs)[0], state, km), (selu(state) + selu(dilated)) / 2

    def _long_term(self, batch: Batch, opened: Tensor, past: Tensor, state: Tensor, km: Tensor) -> Tensor:
        # Every step pools each earlier session in its own way. Keeping the pooling weights, and not the pooled
        # vectors, saves a tensor of shape (piece, step, session, size).
        member = one_hot((batch.steps == opened).cumsum(1) - 1).float()  # (piece, step, session)
        earlier, slot = earlier_sessions(batch, opened), slot48(batch.clock)
        pooling = self.get_buffer("similarity")[slot[..., None], slot[:, None]].exp() * earlier  # (piece, step, step)
        pooling = pooling / (pooling @ member @ member.mT).clamp(min=1)
        sizes = earlier.float() @ member  # (piece, step, session)

        def attend(query: Tensor, scale: Tensor | float) -> Tensor:
            attention = masked_softmax((pooling * (query @ past.mT)) @ member / scale, sizes > 0)
            return (attention @ member.mT * pooling) @ past

        so_far = (batch.steps <= batch.steps[:, None]) & (batch.steps >= opened[..., None])
        first_pass = selu(self.non_local(attend(so_far / so_far.sum(-1, keepdim=True) @ state, 1)))
        mean_km = (km.nan_to_num(1) * earlier) @ member / sizes.clamp(min=1)
        return attend((first_pass + state) / 2, mean_km.clamp(min=1))

    def forward(self, batch: Batch) -> Tensor:
        long_term, short_term = map(batch.pick, self.preferences(batch))
        scores: Tensor = self.head(torch.cat([selu(long_term), short_term], 1))
        return scores


class Lstpm(NeuralModel):
    """Attention over earlier days, by hour and by distance, and an LSTM that skips to the nearest stop of the day."""

    name = "lstpm"
    network = LstpmNetwork
    variants = NeuralModel.variants | {
        "authors": {
            "size": 500,
            "spread": 1,
            "epochs": 40,
            "batch_size": 128,
            "learning_rate": 1e-4,
            "decay": 1,
            "weight_decay": 1e-6,
            "gradient_norm": 5,
        }
    }
    settings: LstpmSettings
