"""GETNext (Yang, Liu and Zhao, SIGIR 2022): a Transformer on top of the graph of everyone's moves."""

from itertools import pairwise

import numpy as np
import torch
from pydantic import Field
from scipy import sparse
from torch import Tensor, nn
from torch.nn.functional import (
    cross_entropy,
    dropout,
    embedding_bag,
    leaky_relu,
    linear,
    mse_loss,
    scaled_dot_product_attention,
)

from uptdnet.arrays import Floats
from uptdnet.models.neural.batching import Batch
from uptdnet.models.neural.city import City
from uptdnet.models.neural.model import NeuralModel
from uptdnet.models.neural.network import Network, Table, Users, position_code
from uptdnet.models.neural.sessions import current_sessions, openings, unpacked
from uptdnet.models.neural.settings import Dropout, LearningRate, NeuralSettings, Size, Width

_SLOPE, _HEADS = 0.2, 2
_NODE_SPREAD = 0.3  # of the weights that read a one-hot category: they are a layer's, and no embedding


class GetNextSettings(NeuralSettings):
    size: Size = 32
    time_size: Width = Field(0, description="The width of a time's vector and of a category's. 0 takes `size`.")
    graph_size: Width = Field(0, description="The first graph layer's width. The next doubles it. 0 gives all `size`.")
    halve: bool = Field(True, description="The two fusion layers halve the width. The authors' keep it.")
    feed_forward: Width = Field(0, description="The width of the feed-forward layers. 0 takes the Transformer's own.")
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


def encode_steps(layer: nn.TransformerEncoderLayer, steps: Tensor, at: Tensor, allowed: Tensor) -> Tensor:
    """What the layer makes of the steps with these flat indexes. Only attention is laid out by piece, with padding."""
    attention = layer.self_attn
    projected = unpacked(linear(steps, attention.in_proj_weight, attention.in_proj_bias), at, allowed.shape[:2])
    query, key, value = torch.unflatten(projected, 2, (3, _HEADS, -1)).permute(
        2, 0, 3, 1, 4
    )  # (piece, head, step, width)
    mixed = scaled_dot_product_attention(query, key, value, allowed[:, None], attention.dropout * layer.training)
    mixed = mixed.transpose(1, 2).flatten(2).flatten(0, 1).index_select(0, at)
    steps = layer.norm1(steps + layer.dropout1(attention.out_proj(mixed)))
    encoded: Tensor = layer.norm2(steps + layer.dropout2(layer.linear2(layer.dropout(layer.linear1(steps).relu()))))
    return encoded


class GetNextNetwork(Network):
    settings: GetNextSettings

    def __init__(self, settings: GetNextSettings, city: City) -> None:
        super().__init__(settings, city)
        size, small, spread = settings.size, settings.time_size or settings.size, settings.spread
        first, kinds = min(settings.graph_size or size, size), int(city.categories.max()) + 1
        self.graph_sizes, fused = (first, min(2 * first, size), size), 1 if settings.halve else 2
        width = fused * (size + small)
        self.graph, features = flow_map(city, settings.gap_hours)
        self.constant("features", features)
        self.constant("kind", city.categories)
        for name in ("indices", "indptr", "data"):
            self.constant(name, getattr(self.graph, name))
        # The first graph layer and the attention map each read the features, with the category one-hot.
        self.from_features, self.from_kind = (
            nn.Linear(3, first + size, bias=False),
            Table(kinds, first + size, _NODE_SPREAD),
        )
        later_layers = (nn.Linear(*sizes, bias=False) for sizes in pairwise(self.graph_sizes))
        self.graph_layers = nn.ModuleList([nn.Identity(), *later_layers])
        self.graph_biases = nn.Parameter(torch.zeros(3, size))  # A narrower layer takes the start of its row.
        self.leaving_and_arriving = nn.Linear(size, 2, bias=False)
        self.users, self.kinds = Users(city, size, spread), Table(kinds, small, spread)
        self.time2vec = nn.Linear(1, small)
        self.fuse_user, self.fuse_time = nn.Linear(2 * size, fused * size), nn.Linear(2 * small, fused * small)
        self.encoder = nn.ModuleList(
            nn.TransformerEncoderLayer(width, _HEADS, settings.feed_forward or width, settings.dropout)
            for _ in range(settings.layers)
        )
        self.head, self.time_head, self.kind_head = (nn.Linear(width, each) for each in (city.places, 1, kinds))

    def _nodes(self) -> tuple[Tensor, Tensor]:
        """The features as the graph layers and as the attention map take them, each with a row for each place."""
        nodes = self.from_features(self.get_buffer("features")) + self.from_kind(self.get_buffer("kind"))
        return nodes[:, : self.graph_sizes[0]], nodes[:, self.graph_sizes[0] :]

    def place_vectors(self) -> Tensor:
        vectors, (indices, starts, weights) = self._nodes()[0], map(self.get_buffer, ("indices", "indptr", "data"))
        for depth, (layer, bias) in enumerate(zip(self.graph_layers, self.graph_biases, strict=True)):
            vectors = layer(dropout(vectors, self.settings.dropout, self.training and depth == 2))
            # A weighted bag of rows is the product with the sparse graph.
            vectors = embedding_bag(indices, vectors, starts[:-1], mode="sum", per_sample_weights=weights)
            vectors = vectors + bias[: vectors.shape[1]]
            vectors = leaky_relu(vectors, _SLOPE) if depth < 2 else vectors
        return vectors

    def transition_attention(self, last: Tensor) -> Tensor:
        """The rows of these places in the attention map, shape (asked, place)."""
        leaving, arriving = self.leaving_and_arriving(self._nodes()[1]).T.contiguous()
        flow = torch.from_numpy(self.graph[last.cpu().numpy()].toarray()).to(last.device)
        return leaky_relu(leaving[last, None] + arriving[:-1], _SLOPE) * (flow[:, :-1] + 1)

    def encode(self, batch: Batch) -> Tensor:
        position = batch.since_gap(self.settings.gap_hours)
        opened = openings(batch, position == 0)
        at = current_sessions(batch, opened).flatten().nonzero()[:, 0]
        place, user = batch.place.flatten()[at], batch.user[at // len(batch.steps)]
        time = self.time2vec((batch.clock.flatten()[at, None] % 1).float())
        who = torch.cat([self.users(user), nn.functional.embedding(place, self.place_vectors())], 1)
        what = torch.cat([time[:, :1], time[:, 1:].sin(), self.kinds(self.get_buffer("kind")[place])], 1)
        steps = leaky_relu(torch.cat([self.fuse_user(who), self.fuse_time(what)], 1), _SLOPE)  # (step, width)
        steps = steps * steps.shape[1] ** 0.5 + position_code(position.flatten()[at], steps.shape[1])
        allowed = batch.visible & (batch.steps >= opened[..., None])
        for layer in self.encoder:
            assert isinstance(layer, nn.TransformerEncoderLayer)
            steps = encode_steps(layer, steps, at, allowed)
        return steps[batch.asked.flatten()[at]]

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
    variants = NeuralModel.variants | {
        "authors": {
            "size": 128,
            "time_size": 32,
            "graph_size": 32,
            "halve": False,
            "feed_forward": 1024,
            "spread": 1,
            "dropout": 0.3,
            "epochs": 200,
            "patience": 15,
            "batch_size": 128,
            "learning_rate": 0.001,
            "plateau": True,
            "decay": 0.1,
            "weight_decay": 5e-4,
        }
    }
    search_space = NeuralModel.search_space | {"time_weight": (0, 1, 10), "layers": (1, 2), "dropout": (0, 0.1, 0.3)}
    settings: GetNextSettings
