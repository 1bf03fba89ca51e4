"""PLSPL (Wu et al., IEEE TKDE 2020): personalised long- and short-term preference learning."""

import torch
from pydantic import Field
from torch import Tensor, nn

from uptdnet.models.neural.batching import Batch
from uptdnet.models.neural.city import City
from uptdnet.models.neural.model import NeuralModel
from uptdnet.models.neural.network import Network, Table, Users, masked_softmax
from uptdnet.models.neural.sessions import hour, weekday
from uptdnet.models.neural.settings import NeuralSettings, Size, Width, Window


class PlsplSettings(NeuralSettings):
    size: Size = 32
    place_size: Width = Field(0, description="The width of a place's vector. 0 takes `size`.")
    category_size: Width = Field(0, description="The width of a category's vector. 0 takes `size`.")
    user_size: Width = Field(0, description="The width of a user's vector. 0 takes `size`.")
    hour_size: Width = Field(0, description="The width of an hour's vector. 0 takes a quarter of `size`.")
    weekday_size: Width = Field(0, description="The width of a weekday's vector. 0 takes a quarter of `size`.")
    window: Window = 40
    pool: int = Field(0, ge=0, le=1000, description="The latest check-ins that attention reads. 0 takes `window`.")


class PlsplNetwork(Network):
    settings: PlsplSettings

    def __init__(self, settings: PlsplSettings, city: City) -> None:
        super().__init__(settings, city)
        size, spread = settings.size, settings.spread
        place, kind, user = (each or size for each in (settings.place_size, settings.category_size, settings.user_size))
        hours, weekdays = (each or -(-size // 4) for each in (settings.hour_size, settings.weekday_size))
        self.constant("kind", city.categories)
        self.places = Table(city.places + 1, place, spread)
        self.kinds = Table(int(city.categories.max()) + 1, kind, spread)
        self.users, self.hours, self.weekdays = (
            Users(city, user, spread),
            Table(24, hours, spread),
            Table(7, weekdays, spread),
        )
        self.keys = nn.Linear(place + kind + hours + weekdays, user)
        self.by_place, self.by_kind = (nn.LSTM(each + user + hours, size, batch_first=True) for each in (place, kind))
        self.mixing = Users(city, 2, settings.spread)
        nn.init.constant_(self.mixing.weight, 0.25)
        # The three branches' heads side by side. Mixing their inputs gives the same scores as mixing their outputs.
        self.head = nn.Linear(2 * size + self.keys.in_features + 3, city.places, bias=False)

    def _vectors(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Of each step's place, category and hour."""
        kinds = self.kinds(self.get_buffer("kind")[batch.place])
        return self.places(batch.place), kinds, self.hours(hour(batch.clock))

    def _long_term(self, batch: Batch) -> Tensor:
        pool = torch.cat([*self._vectors(batch), self.weekdays(weekday(batch.clock))], -1)  # (piece, step, width)
        scores = self.keys(pool).relu() @ self.users(batch.user)[..., None]
        # Most steps are context, so only each piece's asked ones attend.
        asked = (~batch.asked).argsort(dim=1, stable=True)[:, : int(batch.asked.sum(1).max())]
        return (masked_softmax(scores.mT, batch.visible[asked]) @ pool)[batch.asked.gather(1, asked)]

    def branches(self, batch: Batch) -> list[Tensor]:
        """The states of the place and category LSTMs, and the long-term pool: each of shape (asked, its width)."""
        places, kinds, hours = self._vectors(batch)
        user = self.users(batch.user)[:, None].expand(-1, len(batch.steps), -1)
        by_place = self.by_place(torch.cat([places, user, hours], -1))[0]
        by_kind = self.by_kind(torch.cat([kinds, user, hours], -1))[0]
        pooled = self._long_term(batch.reaching_back(self.settings.pool or self.settings.window))
        return [batch.pick(by_place), batch.pick(by_kind), pooled]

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
    variants = NeuralModel.variants | {
        "authors": {
            "size": 128,
            "place_size": 300,
            "category_size": 100,
            "user_size": 50,
            "hour_size": 20,
            "weekday_size": 7,
            "spread": 1,
            "window": 19,
            "pool": 200,
            "epochs": 25,
            "batch_size": 608,
            "learning_rate": 0.001,
            "decay": 1,
        }
    }
    settings: PlsplSettings
