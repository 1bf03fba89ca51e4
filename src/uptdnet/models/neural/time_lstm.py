"""Time-LSTM (Zhu et al., IJCAI 2017)."""

import torch
from pydantic import Field
from torch import Tensor, nn

from uptdnet.models.neural.batching import Batch
from uptdnet.models.neural.city import City
from uptdnet.models.neural.model import NeuralModel
from uptdnet.models.neural.network import Network, Table
from uptdnet.models.neural.settings import NeuralSettings, Size, TargetTime


class TimeLstmSettings(NeuralSettings):
    size: Size = 32
    version: int = Field(3, ge=1, le=3, description="1 has one time gate, 2 has two, and 3 also has no forget gate.")
    target_time: TargetTime = True


class TimeLstmNetwork(Network):
    settings: TimeLstmSettings

    def __init__(self, settings: TimeLstmSettings, city: City) -> None:
        super().__init__(settings, city)
        size = settings.size
        self.places = Table(city.places + 1, size, settings.spread)
        self.from_place = nn.Linear(size, 6 * size)  # input, candidate, output, forget; then the two time gates
        self.from_state = nn.Linear(size, 4 * size, bias=False)
        self.peepholes = nn.Parameter(torch.zeros(3, size))  # input, output, forget
        self.w_now = nn.Parameter(-0.1 * torch.rand(size))
        self.w_store = nn.Parameter(0.1 * torch.randn(size))
        self.w_output = nn.Parameter(torch.zeros(size))
        self.head = nn.Linear(size, city.places)

    def intervals(self, batch: Batch) -> Tensor:
        """Shape (piece, step, 1). Logarithms of hours, since raw seconds would saturate the gates."""
        days = batch.when - batch.time if self.settings.target_time else batch.time.diff(prepend=batch.time[:, :1])
        return (24 * days).clamp(min=0).log1p().float()[..., None]

    def gates(self, places: Tensor, interval: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """All that needs no state: the four usual gates' inputs, and the time gates for output now and for storing."""
        enter, candidate, output, forget, now, store = self.from_place(self.places(places)).chunk(6, -1)
        usual = torch.cat([enter, candidate, output + self.w_output * interval, forget], -1)
        now, store = now + (self.w_now * interval).tanh(), store + (self.w_store * interval).tanh()
        return usual, now.sigmoid(), store.sigmoid()

    def step(self, usual: Tensor, now: Tensor, store: Tensor, state: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        enter, candidate, output, forget = usual.addmm(state, self.from_state.weight.T).chunk(4, 1)
        peep_enter, peep_output, peep_forget = self.peepholes
        enter, candidate = enter.addcmul(peep_enter, cell).sigmoid(), candidate.tanh()
        if self.settings.version == 3:
            shown, stored = cell.lerp(candidate, enter * now), cell.lerp(store * candidate, enter)
        else:
            kept, news = forget.addcmul(peep_forget, cell).sigmoid() * cell, enter * candidate
            shown = kept.addcmul(news, now)
            stored = shown if self.settings.version == 1 else kept.addcmul(news, store)
        return output.addcmul(peep_output, shown).sigmoid() * shown.tanh(), stored

    def forward(self, batch: Batch) -> Tensor:
        gates = self.gates(batch.place, self.intervals(batch))
        state = cell = torch.zeros_like(gates[1][:, 0])  # (piece, size)
        states = []
        for usual, now, store in zip(*(each.unbind(1) for each in gates), strict=True):
            state, cell = self.step(usual, now, store, state, cell)
            states.append(state)
        scores: Tensor = self.head(batch.pick(torch.stack(states, 1)))
        return scores

    def constrain(self) -> None:
        if self.settings.version > 1:
            self.w_now.clamp_(max=0)  # The longer ago a check-in, the less it may say about the next.


class TimeLstm(NeuralModel):
    """An LSTM with gates that the time between check-ins opens and shuts."""

    name = "time-lstm"
    network = TimeLstmNetwork
    variants = NeuralModel.variants | {
        "authors": {"size": 128, "window": 200, "epochs": 50, "optimiser": "adagrad", "decay": 1}
    }
    search_space = NeuralModel.search_space | {"version": (1, 2, 3)}
    settings: TimeLstmSettings
