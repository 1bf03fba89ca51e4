"""GETNext (Yang, Liu and Zhao, SIGIR 2022): a Transformer on top of the graph of everyone's moves."""

import numpy as np
import torch
from pydantic import Field
from scipy import sparse
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout, embedding_bag, leaky_relu, mse_loss

from uptdnet.arrays import Floats
from uptdnet.models.neural.batching import Batch
from uptdnet.models.neural.city import City
from uptdnet.models.neural.model import NeuralModel
from uptdnet.models.neural.network import Network, Table, Users, position_code
from uptdnet.models.neural.sessions import openings
from uptdnet.models.neural.settings import Dropout, LearningRate, NeuralSettings, Size

_SLOPE, _HEADS = 0.2, 2


class GetNextSettings(NeuralSettings):
    size: Size = 32
    learning_rate: LearningRate = 0.003
    layers: int = Field(2, ge=1, le=12, description="The Transformer's layers.")
    dropout: Dropout = 0.1
    gap_hours: float = Field(24, ge=0, description="A longer gap starts a trajectory.")
    time_weight: float = Field(10, ge=0, le=1000, description="The weight of the loss on the next time of day.")


def flow_map(city: City, gap_hours: float) -> tuple[sparse.csr_array, Floats]:
    """The moves within trajectories, with a loop at each place and rows that sum to 1; and each place's features."""
    trails, nodes = city.trails, city.places + 1
    moved = trails.trains & (trails.place != city.blank) & ((trails.when - trails.time) * 24 <= gap_hours)
    counts = sparse.csr_array((np.ones(moved.sum()), (trails.place[moved], trails.target[moved])), (nodes, nodes))
    graph = sparse.diags_array(1 / (counts.sum(1) + 1)) @ (counts + sparse.eye_array(nodes))
    features = np.column_stack([np.bincount(trails.target[trails.trains], minlength=city.places), city.position])
    features = (features - features.mean(0)) / features.std(0).clip(1e-6)
    return graph.tocsr().astype(np.float32), np.pad(features, ((0, 1), (0, 0))).astype(np.float32)


class GetNextNetwork(Network):
    settings: GetNextSettings

    def __init__(self, settings: GetNextSettings, city: City) -> None:
        super().__init__(settings, city)
        size, width, kinds = settings.size, 2 * settings.size, int(city.categories.max()) + 1
        self.graph, features = flow_map(city, settings.gap_hours)
        self.constant("features", features)
        self.constant("kind", city.categories)
        for name in ("indices", "indptr", "data"):
            self.constant(name, getattr(self.graph, name))
        # The first graph layer and the attention map each read the features, with the category one-hot.
        self.from_features, self.from_kind = nn.Linear(3, 2 * size, bias=False), Table(kinds, 2 * size)
        self.graph_layers = nn.ModuleList([nn.Identity(), *(nn.Linear(size, size, bias=False) for _ in range(2))])
        self.graph_biases = nn.Parameter(torch.zeros(3, size))
        self.leaving_and_arriving = nn.Linear(size, 2, bias=False)
        self.users, self.kinds, self.time2vec = Users(city, size), Table(kinds, size), nn.Linear(1, size)
        self.fuse_user, self.fuse_time = nn.Linear(2 * size, size), nn.Linear(2 * size, size)
        self.encoder = nn.ModuleList(
            nn.TransformerEncoderLayer(width, _HEADS, width, settings.dropout, batch_first=True)
            for _ in range(settings.layers)
        )
        self.head, self.time_head, self.kind_head = (nn.Linear(width, each) for each in (city.places, 1, kinds))

    def _nodes(self) -> tuple[Tensor, Tensor]:
        """The features as the graph layers and as the attention map take them, each of shape (place + 1, size)."""
        nodes = self.from_features(self.get_buffer("features")) + self.from_kind(self.get_buffer("kind"))
        return nodes[:, : self.settings.size], nodes[:, self.settings.size :]

    def place_vectors(self) -> Tensor:
        vectors, (indices, starts, weights) = self._nodes()[0], map(self.get_buffer, ("indices", "indptr", "data"))
        for depth, (layer, bias) in enumerate(zip(self.graph_layers, self.graph_biases, strict=True)):
            vectors = layer(dropout(vectors, self.settings.dropout, self.training and depth == 2))
            # A weighted bag of rows is the product with the sparse graph.
            vectors = bias + embedding_bag(indices, vectors, starts[:-1], mode="sum", per_sample_weights=weights)
            vectors = leaky_relu(vectors, _SLOPE) if depth < 2 else vectors
        return vectors

    def transition_attention(self, last: Tensor) -> Tensor:
        """The rows of these places in the attention map, shape (asked, place)."""
        leaving, arriving = self.leaving_and_arriving(self._nodes()[1]).T.contiguous()
        flow = torch.from_numpy(self.graph[last.cpu().numpy()].toarray()).to(last.device)
        return leaky_relu(leaving[last, None] + arriving[:-1], _SLOPE) * (flow[:, :-1] + 1)

    def encode(self, batch: Batch) -> Tensor:
        places = nn.functional.embedding(batch.place, self.place_vectors())  # (piece, step, size)
        time = self.time2vec((batch.clock % 1).float()[..., None])
        who = torch.cat([self.users(batch.user)[:, None].expand_as(places), places], -1)
        what = torch.cat([time[..., :1], time[..., 1:].sin(), self.kinds(self.get_buffer("kind")[batch.place])], -1)
        steps = leaky_relu(torch.cat([self.fuse_user(who), self.fuse_time(what)], -1), _SLOPE)
        opened, width = openings(batch, batch.time.diff() * 24 > self.settings.gap_hours), steps.shape[-1]
        steps = steps * width**0.5 + position_code(batch.steps - opened, width)
        hidden = ~(batch.visible & (batch.steps >= opened[..., None])).repeat_interleave(_HEADS, 0)
        for layer in self.encoder:
            steps = layer(steps, hidden)
        return batch.pick(steps)

    def _scores(self, batch: Batch, encoded: Tensor) -> Tensor:
        scores: Tensor = self.head(encoded) + self.transition_attention(batch.pick(batch.place))
        return scores

    def forward(self, batch: Batch) -> Tensor:
        return self._scores(batch, self.encode(batch))

    def loss(self, batch: Batch) -> Tensor:
        encoded, target = self.encode(batch), batch.pick(batch.target)
        time_loss = mse_loss(self.time_head(encoded)[:, 0], (batch.pick(batch.target_clock) % 1).float())
        kind_loss = cross_entropy(self.kind_head(encoded), self.get_buffer("kind")[target])
        return cross_entropy(self._scores(batch, encoded), target) + self.settings.time_weight * time_loss + kind_loss


class GetNext(NeuralModel):
    """A Transformer over the current trajectory, with place vectors from the graph of everyone's moves."""

    name = "getnext"
    network = GetNextNetwork
    search_space = NeuralModel.search_space | {"time_weight": (0, 1, 10), "layers": (1, 2), "dropout": (0, 0.1, 0.3)}
    settings: GetNextSettings
