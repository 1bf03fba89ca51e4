"""The vanilla recurrent network."""

import torch
from pydantic import Field
from torch import Tensor, nn

from uptdnet.models.neural.batching import Batch
from uptdnet.models.neural.city import City
from uptdnet.models.neural.model import NeuralModel
from uptdnet.models.neural.network import Network, Recurrence, Users
from uptdnet.models.neural.settings import NeuralSettings, Size


class RnnSettings(NeuralSettings):
    size: Size = 32
    user_vector: bool = Field(False, description="Join a vector of the user to the state, as Flashback does.")


class RnnNetwork(Network):
    def __init__(self, settings: RnnSettings, city: City) -> None:
        super().__init__(settings, city)
        self.states = Recurrence(city.places, settings.size, settings.spread)
        self.users = Users(city, settings.size, settings.spread) if settings.user_vector else None
        self.head = nn.Linear((1 + settings.user_vector) * settings.size, city.places)

    def forward(self, batch: Batch) -> Tensor:
        state = batch.pick(self.states(batch))
        if self.users:
            state = torch.cat([state, batch.repeat(self.users(batch.user))], 1)
        scores: Tensor = self.head(state)
        return scores


class Rnn(NeuralModel):
    """One ungated recurrent layer over the places visited, with no time, position or user."""

    name = "rnn"
    network = RnnNetwork
    settings: RnnSettings
