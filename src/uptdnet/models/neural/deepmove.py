"""DeepMove (Feng et al., WWW 2018): attention from the current session onto earlier ones."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import one_hot

from uptdnet.models.neural.batching import Batch
from uptdnet.models.neural.city import City
from uptdnet.models.neural.model import NeuralModel
from uptdnet.models.neural.network import Network, Table, Users, masked_softmax
from uptdnet.models.neural.sessions import (
    SLOTS,
    current_sessions,
    earlier_sessions,
    follow,
    openings,
    slot48,
    within_sessions,
)
from uptdnet.models.neural.settings import Dropout, NeuralSettings, Width, Window


class DeepMoveSettings(NeuralSettings):
    user_size: Width = Field(0, description="The width of a user's vector. 0 takes `size`.")
    time_size: Width = Field(0, description="The width of a time slot's vector. 0 takes `size`.")
    window: Window = 40
    history: Literal["sequential", "embedding"] = Field(
        "sequential", description="Attend to a second GRU's states, or to the mean place of each time slot."
    )
    gap_hours: float = Field(72, ge=0, description="A longer gap starts a session.")
    session_length: int = Field(11, ge=1, description="The most check-ins in a session.")
    dropout: Dropout = 0.3


class DeepMoveNetwork(Network):
    settings: DeepMoveSettings

    def __init__(self, settings: DeepMoveSettings, city: City) -> None:
        super().__init__(settings, city)
        size, spread = settings.size, settings.spread
        slot_size, user_size = settings.time_size or size, settings.user_size or size
        self.places, self.slots = Table(city.places + 1, size, spread), Table(SLOTS, slot_size, spread)
        self.users, width = Users(city, user_size, spread), size + slot_size
        self.session = nn.GRUCell(width, size)
        sequential = settings.history == "sequential"
        self.history = nn.GRU(width, size, batch_first=True) if sequential else nn.Linear(width, size)
        self.head = nn.Sequential(nn.Dropout(settings.dropout), nn.Linear(2 * size + user_size, city.places))

    def attend(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """At the asked steps: the session's state, its attention over the history, and the context that gives."""
        opened = openings(batch, batch.since_gap(self.settings.gap_hours) % self.settings.session_length == 0)
        places, slot = self.places(batch.place), slot48(batch.clock)
        inputs, earlier = torch.cat([places, self.slots(slot)], -1), earlier_sessions(batch, opened)
        state = follow(self.session, inputs, within_sessions(batch, opened), current_sessions(batch, opened))
        if self.settings.history == "sequential":
            past = self.history(inputs)[0]
            attention = masked_softmax(state @ past.mT, earlier)  # (piece, step, step)
            return batch.pick(state), batch.pick(attention), batch.pick(attention @ past)
        in_slot = batch.pick(earlier)[:, None] * batch.repeat(one_hot(slot, SLOTS).mT.float())  # (asked, slot, step)
        counts, state = in_slot.sum(-1), batch.pick(state)
        means = in_slot @ batch.repeat(places) / counts[..., None].clamp(min=1)  # (asked, slot, size)
        past = self.history(torch.cat([means, self.slots.weight.expand(len(means), -1, -1)], -1)).tanh()
        attention = masked_softmax((past * state[:, None]).sum(-1), counts > 0)
        return state, attention, (attention[..., None] * past).sum(1)

    def forward(self, batch: Batch) -> Tensor:
        state, _, context = self.attend(batch)
        scores: Tensor = self.head(torch.cat([state, context, batch.repeat(self.users(batch.user))], 1))
        return scores


class DeepMove(NeuralModel):
    """A GRU over the current session that attends to the user's earlier sessions."""

    name = "deepmove"
    network = DeepMoveNetwork
    variants = NeuralModel.variants | {
        "authors": {
            "size": 256,
            "user_size": 16,
            "time_size": 16,
            "spread": 1,
            "batch_size": 128,
            "learning_rate": 0.001,
            "plateau": True,
            "decay": 0.1,
            "decay_epochs": 3,
            "weight_decay": 1e-5,
            "gradient_norm": 1,
        }
    }
    search_space = NeuralModel.search_space | {"history": ("sequential", "embedding"), "dropout": (0, 0.3, 0.6)}
    settings: DeepMoveSettings
