"""Flashback (Yang et al., IJCAI 2020), and Flashback-R, which UPTDNet's paper makes of it."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from uptdnet.models.neural.batching import Batch
from uptdnet.models.neural.city import City
from uptdnet.models.neural.model import NeuralModel
from uptdnet.models.neural.network import Network, Recurrence, Users
from uptdnet.models.neural.settings import NeuralSettings

FLOOR = 1e-10
LEAK = "the coordinates of the place that it predicts"


class FlashbackSettings(NeuralSettings):
    cell: Literal["rnn", "gru", "lstm"] = Field("rnn", description="The recurrent cell.")
    time_decay: float = Field(0.1, ge=0, le=1e6, description="How fast a past state's weight falls, a day.")
    distance_decay: float = Field(1000, ge=0, le=1e6, description="How fast it falls with distance, a degree.")


class FlashbackRSettings(FlashbackSettings):
    anchor: Literal["time", "candidate", "answer"] = Field(
        "time",
        description="Distances are measured from the last check-in (time), from each candidate, or from the answer, "
        "which is a leak and for evaluation alone.",
    )


def by_time(days: Tensor, settings: FlashbackSettings) -> Tensor:
    """The havercosine, which favours the same hour of the day, and the decay with age."""
    return (torch.pi * days.frac().float()).cos().square() * _fade(settings.time_decay * days.float().abs())


def by_distance(here: Tensor, there: Tensor, settings: FlashbackSettings) -> Tensor:
    """From positions of shape (..., a, 2) and (..., b, 2), shape (..., a, b). An unknown position is far away."""
    north, east = ((here[..., :, None, axis] - there[..., None, :, axis]).float() for axis in (0, 1))
    return _fade(settings.distance_decay * torch.hypot(north, east)).nan_to_num(0)


def _fade(exponent: Tensor) -> Tensor:
    return exponent.clamp(max=40).neg().exp()  # Far below the floor already, and smaller numbers are slow.


def state_weights(batch: Batch, settings: FlashbackSettings, anchor: str) -> Tensor:
    """The share of each past state in each step's average, shape (piece, step, step)."""
    now = batch.time if anchor == "last" else batch.when
    here = batch.target_position if anchor == "answer" else batch.position
    weights = by_time(now[:, :, None] - batch.time[:, None], settings) * by_distance(here, batch.position, settings)
    weights = (weights + FLOOR) * batch.visible
    return weights / weights.sum(-1, keepdim=True)


class FlashbackNetwork(Network):
    def __init__(self, settings: FlashbackSettings, city: City) -> None:
        super().__init__(settings, city)
        self.anchor: str = getattr(settings, "anchor", "last")
        self.states = Recurrence(city.places, settings.size, settings.spread, settings.cell)
        self.users = Users(city, settings.size, settings.spread)
        self.head = nn.Linear(2 * settings.size, city.places)
        self.constant("positions", city.position)

    def forward(self, batch: Batch) -> Tensor:
        states, user = self.states(batch), batch.repeat(self.users(batch.user))
        if self.anchor == "candidate":
            return self._from_each_candidate(batch, states, user)
        average = state_weights(batch, self.settings, self.anchor) @ states
        scores: Tensor = self.head(torch.cat([batch.pick(average), user], 1))
        return scores

    def _from_each_candidate(self, batch: Batch, states: Tensor, user: Tensor) -> Tensor:
        """The head is linear, so each place's own average of states can be taken over its scores instead."""
        of_state, of_user = self.head.weight.chunk(2, dim=1)
        scores = states @ of_state.T  # (piece, step, place)
        near = by_distance(batch.position, self.get_buffer("positions"), self.settings)  # (piece, step, place)
        recent = by_time(batch.when[:, :, None] - batch.time[:, None], self.settings) * batch.visible
        floor = FLOOR * batch.visible
        total = batch.pick(recent @ near + floor.sum(1, keepdim=True))
        return batch.pick(recent @ (near * scores) + floor @ scores) / total + user @ of_user.T + self.head.bias


class Flashback(NeuralModel):
    """An RNN whose past states count by how near they are, in time and space, to the last check-in."""

    name = "flashback"
    network = FlashbackNetwork
    variants = NeuralModel.variants | {
        "authors": {"spread": 1, "distance_decay": 100, "epochs": 100, "decay_epochs": 20}
    }
    search_space = NeuralModel.search_space | {"time_decay": (0.01, 0.1, 1), "distance_decay": (10, 100, 1000)}
    settings: FlashbackSettings


class FlashbackR(Flashback):
    """Flashback with its intervals measured from the time of the request: the backbone of UPTDNet."""

    name = "flashback-r"
    variants = NeuralModel.variants | {"leak": {"anchor": "answer"}}
    settings: FlashbackRSettings

    @property
    def leak(self) -> str | None:
        return LEAK if self.settings.anchor == "answer" else None
