"""What the training loop needs of a network, and the layers that most networks have."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from uptdnet.models.neural.batching import Batch
from uptdnet.models.neural.city import City

_CELLS: dict[str, type[nn.RNN | nn.GRU | nn.LSTM]] = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}


class Network(nn.Module):
    """One destination city's network.

    Only its parameters are saved. What it counts from `city`, it counts from the steps that train, and keeps with
    `constant`: it is counted again on loading.
    """

    def __init__(self, settings: Any, city: City) -> None:
        super().__init__()
        self.settings = settings

    def forward(self, batch: Batch) -> Tensor:
        """The scores of the city's places at the asked steps, shape (asked, place)."""
        raise NotImplementedError

    def loss(self, batch: Batch) -> Tensor:
        return cross_entropy(self(batch), batch.pick(batch.target))

    def constrain(self) -> None:
        """Put the weights back within their bounds. Called after each step of the optimiser."""

    def kept(self) -> dict[str, Tensor]:
        """The parameters that scoring needs."""
        return self.state_dict()

    def constant(self, name: str, values: Any) -> None:
        self.register_buffer(name, torch.as_tensor(values), persistent=False)


class Table(nn.Embedding):
    """Embeddings that start from a normal distribution. Where it is narrow, a row that never trains says little."""

    def __init__(self, rows: int, size: int, spread: float) -> None:
        self.spread = spread
        super().__init__(rows, size)

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=self.spread)


class Users(Table):
    """A vector for each of a city's users. An unknown user gets the mean of its visitors', or else of its locals'."""

    def __init__(self, city: City, size: int, spread: float) -> None:
        super().__init__(len(city.users), size, spread)
        self.typical = slice(city.visitors or None)

    def forward(self, input: Tensor) -> Tensor:
        if self.training:
            return super().forward(input)
        vectors = super().forward(input.clamp(min=0))
        return torch.where(input[..., None] >= 0, vectors, self.weight[self.typical].mean(0))


class Recurrence(nn.Module):
    """A table of places and a recurrent layer over it."""

    def __init__(self, places: int, size: int, spread: float, cell: str = "rnn") -> None:
        super().__init__()
        self.places = Table(places + 1, size, spread)
        self.cell = _CELLS[cell](size, size, batch_first=True)

    def forward(self, batch: Batch) -> Tensor:
        states: Tensor = self.cell(self.places(batch.place))[0]  # (piece, step, size)
        return states


def masked_softmax(scores: Tensor, allowed: Tensor) -> Tensor:
    """A softmax over the allowed entries of the last axis, and all zeros where none is allowed."""
    return scores.masked_fill(~allowed, -1e30).softmax(-1) * allowed


def position_code(position: Tensor, size: int) -> Tensor:
    """The Transformer's fixed sines and cosines, with timescales from 1 to 10,000: shape (..., size)."""
    unit = torch.arange(size, device=position.device)
    return torch.sin(position[..., None] / 10_000 ** (unit // 2 * 2 / size) + unit % 2 * torch.pi / 2)
