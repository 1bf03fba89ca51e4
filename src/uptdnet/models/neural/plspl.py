"""PLSPL (Wu et al., IEEE TKDE 2020): personalised long- and short-term preference learning."""

import torch
from torch import Tensor, nn

from uptdnet.models.neural.batching import Batch
from uptdnet.models.neural.city import City
from uptdnet.models.neural.model import NeuralModel
from uptdnet.models.neural.network import Network, Table, Users, masked_softmax
from uptdnet.models.neural.sessions import hour, weekday
from uptdnet.models.neural.settings import NeuralSettings, Size, Window


class PlsplSettings(NeuralSettings):
    size: Size = 32
    window: Window = 40


class PlsplNetwork(Network):
    def __init__(self, settings: PlsplSettings, city: City) -> None:
        super().__init__(settings, city)
        size, small = settings.size, -(-settings.size // 4)
        self.constant("kind", city.categories)
        self.places, self.kinds = Table(city.places + 1, size), Table(int(city.categories.max()) + 1, size)
        self.users, self.hours, self.weekdays = Users(city, size), Table(24, small), Table(7, small)
        self.keys = nn.Linear(2 * size + 2 * small, size)
        self.by_place, self.by_kind = (nn.LSTM(2 * size + small, size, batch_first=True) for _ in range(2))
        self.mixing = Users(city, 2)
        nn.init.constant_(self.mixing.weight, 0.25)
        # The three branches' heads side by side. Mixing their inputs gives the same scores as mixing their outputs.
        self.head = nn.Linear(4 * size + 2 * small + 3, city.places, bias=False)

    def branches(self, batch: Batch) -> list[Tensor]:
        """The states of the place and category LSTMs, and the long-term pool: each of shape (asked, its width)."""
        places, kinds = self.places(batch.place), self.kinds(self.get_buffer("kind")[batch.place])
        user, hours = self.users(batch.user)[:, None].expand_as(places), self.hours(hour(batch.clock))
        pool = torch.cat([places, kinds, hours, self.weekdays(weekday(batch.clock))], -1)
        attention = masked_softmax((self.keys(pool).relu() * user).sum(-1)[:, None], batch.visible)
        by_place = self.by_place(torch.cat([places, user, hours], -1))[0]
        by_kind = self.by_kind(torch.cat([kinds, user, hours], -1))[0]
        return [batch.pick(each) for each in (by_place, by_kind, attention @ pool)]

    def shares(self, user: Tensor) -> Tensor:
        """Each user's weights of the three branches, shape (user, 3). They sum to 1, and are otherwise free."""
        short_term = self.mixing(user)
        return torch.cat([short_term, 1 - short_term.sum(1, keepdim=True)], 1)

    def forward(self, batch: Batch) -> Tensor:
        shares = batch.repeat(self.shares(batch.user))
        mixed = [share[:, None] * branch for share, branch in zip(shares.T, self.branches(batch), strict=True)]
        scores: Tensor = self.head(torch.cat([*mixed, shares], 1))  # The last three columns are the heads' biases.
        return scores


class Plspl(NeuralModel):
    """LSTMs over places and over categories, and attention over the history, mixed in each user's own way."""

    name = "plspl"
    network = PlsplNetwork
    settings: PlsplSettings
