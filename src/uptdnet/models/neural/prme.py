"""PRME and PRME-G (Feng et al., IJCAI 2015): personalised ranking metric embedding."""

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import softplus

from uptdnet.data.geo import distance_km
from uptdnet.models.neural.batching import Batch
from uptdnet.models.neural.city import City
from uptdnet.models.neural.model import NeuralModel
from uptdnet.models.neural.network import Network, Table, Users
from uptdnet.models.neural.ranking import Negatives, masked_mean, squared_distances
from uptdnet.models.neural.settings import NeuralSettings, Size, TargetTime


class PrmeSettings(NeuralSettings):
    size: Size = 32
    window: int = Field(1, ge=1, le=1, description="PRME reads the last check-in alone.")
    alpha: float = Field(0.2, ge=0, le=1, description="The share of the preference distance in the blend.")
    threshold_hours: float = Field(6, ge=0, description="After a longer gap, the last place does not count.")
    penalty: float = Field(0.03, ge=0, le=1000, description="The weight of the squared norms of the rows used.")
    geography: bool = Field(False, description="PRME-G: stretch the blend by the distance from the last place.")
    target_time: TargetTime = True


class PrmeNetwork(Network):
    settings: PrmeSettings

    def __init__(self, settings: PrmeSettings, city: City) -> None:
        super().__init__(settings, city)
        self.users = Users(city, settings.size, settings.spread)
        self.preference_space = Table(city.places, settings.size, settings.spread)
        self.sequence_space = Table(city.places + 1, settings.size, settings.spread)
        self.blank, self.position = city.blank, city.position
        self.negatives = Negatives(city, city.trails.user * (city.blank + 1) + city.trails.place)

    def in_sequence(self, batch: Batch) -> Tensor:
        """Whether the last place counts, shape (asked, 1)."""
        soon = (batch.when - batch.time) * 24 <= self.settings.threshold_hours
        return batch.pick((batch.place != self.blank) & (soon | (not self.settings.target_time)))[:, None]

    def distances(self, batch: Batch, places: Tensor | None = None) -> Tensor:
        user, last = batch.repeat(self.users(batch.user)), self.sequence_space(batch.pick(batch.place))
        preference = squared_distances(user, self.preference_space.weight, places)
        sequence = squared_distances(last, self.sequence_space.weight[:-1], places)
        blend = self.settings.alpha * preference + (1 - self.settings.alpha) * sequence
        if self.settings.geography:
            here = batch.pick(batch.position).cpu().numpy()[:, None]
            there = self.position if places is None else self.position[places.cpu().numpy()]
            km = distance_km(here[..., 0], here[..., 1], there[..., 0], there[..., 1])
            blend = blend * (1 + torch.from_numpy(km).to(blend).nan_to_num(0)) ** 0.25
        return torch.where(self.in_sequence(batch), blend, preference)

    def forward(self, batch: Batch) -> Tensor:
        return -self.distances(batch)

    def loss(self, batch: Batch) -> Tensor:
        user, last = batch.repeat(batch.user), batch.pick(batch.place)
        negative, usable = self.negatives(user * (self.blank + 1) + last, 1)
        pair = torch.cat([batch.pick(batch.target)[:, None], negative], 1)  # (asked, 2)
        to_target, to_negative = self.distances(batch, pair).unbind(1)
        norms = self.users(user).square().sum(1) + self.preference_space(pair).square().sum((1, 2))
        moves = self.sequence_space(torch.cat([last[:, None], pair], 1)) * self.in_sequence(batch)[..., None]
        norms = norms + moves.square().sum((1, 2))
        return masked_mean(softplus(to_target - to_negative) + self.settings.penalty * norms, usable[:, 0])


class Prme(NeuralModel):
    """Ranks by distance from the user in one learned space, and from the last place in another."""

    name = "prme"
    network = PrmeNetwork
    logits = False
    search_space = NeuralModel.search_space | {"alpha": (0.02, 0.2, 0.5), "penalty": (0, 0.003, 0.03)}
    # The authors step after each check-in, at 0.005. The loss here is a mean, so that is 32 times as much for 32.
    variants = NeuralModel.variants | {
        "G": {"geography": True},
        "authors": {
            "size": 60,
            "spread": 0.01,
            "epochs": 30,
            "batch_size": 32,
            "optimiser": "sgd",
            "learning_rate": 0.16,
            "decay": 1,
        },
    }
    settings: PrmeSettings
