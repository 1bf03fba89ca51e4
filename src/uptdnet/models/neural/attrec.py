"""AttRec (Zhang et al., 2018): self-attention and metric learning."""

import torch
from pydantic import Field
from torch import Tensor, nn

from uptdnet.models.neural.batching import Batch
from uptdnet.models.neural.city import City
from uptdnet.models.neural.model import NeuralModel
from uptdnet.models.neural.network import Network, Table, Users, masked_softmax, position_code
from uptdnet.models.neural.ranking import Negatives, masked_mean, next_places, recent_places, squared_distances
from uptdnet.models.neural.settings import NeuralSettings, Targets, Window


class AttRecSettings(NeuralSettings):
    window: Window = 5
    targets: Targets = 3
    omega: float = Field(0.2, ge=0, le=1, description="The share of the long-term distance in the blend.")
    margin: float = Field(0.5, ge=0, le=1000, description="How much farther an unvisited place should be.")
    positions: bool = Field(True, description="Add the code of each check-in's position in the window.")
    clip: bool = Field(True, description="Keep every embedding within the unit ball.")


class AttRecNetwork(Network):
    settings: AttRecSettings

    def __init__(self, settings: AttRecSettings, city: City) -> None:
        super().__init__(settings, city)
        self.blank = city.blank
        self.short_term, self.long_term = (
            Table(city.places + 1, settings.size, settings.spread),
            Table(city.places, settings.size, settings.spread),
        )
        self.users = Users(city, settings.size, settings.spread)
        self.project = nn.Linear(settings.size, settings.size, bias=False)
        self.negatives = Negatives(city, city.trails.user)
        self.constant("code", settings.positions * position_code(torch.arange(settings.window), settings.size))

    def attention(self, window: Tensor) -> Tensor:
        """Shape (asked, window, window). No place attends to itself, unless it stands alone."""
        real, itself = window != self.blank, torch.eye(window.shape[1], dtype=torch.bool, device=window.device)
        alone = (real.sum(1) == 1)[:, None, None]
        keys = self.project(self.short_term(window) + self.get_buffer("code")).relu()
        return masked_softmax(
            keys @ keys.mT / self.settings.size**0.5, real[:, None] & real[..., None] & (itself == alone)
        )

    def distances(self, batch: Batch, places: Tensor | None = None) -> Tensor:
        window = recent_places(batch, self.blank)
        weights = self.attention(window).sum(1) / (window != self.blank).sum(1, keepdim=True).clamp(min=1)
        intent = (weights[..., None] * self.short_term(window)).sum(1)  # (asked, size)
        long_term = squared_distances(batch.repeat(self.users(batch.user)), self.long_term.weight, places)
        short_term = squared_distances(intent, self.short_term.weight[:-1], places)
        return self.settings.omega * long_term + (1 - self.settings.omega) * short_term

    def forward(self, batch: Batch) -> Tensor:
        return -self.distances(batch)

    def loss(self, batch: Batch) -> Tensor:
        targets, real = next_places(batch, self.settings.targets)
        negatives, usable = self.negatives(batch.repeat(batch.user), self.settings.targets)
        visited, unvisited = self.distances(batch, torch.cat([targets, negatives], 1)).chunk(2, 1)
        return masked_mean((visited + self.settings.margin - unvisited).relu(), real & usable)

    def constrain(self) -> None:
        if self.settings.clip:
            for table in (self.short_term, self.long_term, self.users):
                table.weight.renorm_(2, 0, 1)


class AttRec(NeuralModel):
    """Ranks by distance from the user, and from a self-attended mean of the last few places."""

    name = "attrec"
    network = AttRecNetwork
    logits = False
    variants = NeuralModel.variants | {
        "authors": {
            "size": 150,
            "spread": 0.001,
            "batch_size": 1000,
            "optimiser": "adagrad",
            "learning_rate": 0.05,
            "decay": 1,
        }
    }
    search_space = NeuralModel.search_space | {"omega": (0.2, 0.5, 0.8), "margin": (0.25, 0.5, 1), "targets": (1, 3)}
    settings: AttRecSettings
