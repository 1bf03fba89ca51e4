"""Caser (Tang and Wang, WSDM 2018): convolutional sequence embedding."""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import embedding, softplus

from uptdnet.models.neural.batching import Batch
from uptdnet.models.neural.city import City
from uptdnet.models.neural.model import NeuralModel
from uptdnet.models.neural.network import Network, Table, Users
from uptdnet.models.neural.ranking import Negatives, masked_mean, next_places, recent_places
from uptdnet.models.neural.settings import Dropout, NeuralSettings, Size, Targets


class CaserSettings(NeuralSettings):
    size: Size = 32
    window: int = Field(5, ge=1, le=20, description="How many of the latest check-ins in the city make the image.")
    targets: Targets = 3
    negatives: int = Field(3, ge=1, le=1000, description="Unvisited places drawn for each window.")
    horizontal_filters: int = Field(16, ge=1, le=256, description="Filters of each height.")
    vertical_filters: int = Field(4, ge=1, le=256, description="Weighted sums of the window's places.")
    dropout: Dropout = 0.5


class CaserNetwork(Network):
    settings: CaserSettings

    def __init__(self, settings: CaserSettings, city: City) -> None:
        super().__init__(settings, city)
        size, window = settings.size, settings.window
        self.blank = city.blank
        self.places, self.users = Table(city.places + 1, size, settings.spread), Users(city, size, settings.spread)
        # A filter as wide as the image is a linear map of so many rows laid end to end.
        filters = (nn.Linear(height * size, settings.horizontal_filters) for height in range(1, window + 1))
        self.horizontal = nn.ModuleList(filters)
        self.vertical = nn.Linear(window, settings.vertical_filters)
        width = settings.vertical_filters * size + settings.horizontal_filters * window
        self.join = nn.Sequential(nn.Dropout(settings.dropout), nn.Linear(width, size), nn.ReLU())
        self.head = nn.Linear(2 * size, city.places)
        nn.init.zeros_(self.head.bias)
        self.negatives = Negatives(city, city.trails.user)

    def convolve(self, image: Tensor) -> Tensor:
        """From shape (asked, window, size): the vertical features, then the horizontal ones by height."""
        features, size = [self.vertical(image.mT).flatten(1)], self.settings.size
        for height, filters in enumerate(self.horizontal, 1):
            features.append(filters(image.flatten(1).unfold(1, height * size, size)).max(1).values.relu())
        return torch.cat(features, 1)

    def encode(self, batch: Batch) -> Tensor:
        sequence = self.join(self.convolve(self.places(recent_places(batch, self.blank))))
        return torch.cat([sequence, batch.repeat(self.users(batch.user))], 1)

    def forward(self, batch: Batch) -> Tensor:
        scores: Tensor = self.head(self.encode(batch))
        return scores

    def loss(self, batch: Batch) -> Tensor:
        targets, real = next_places(batch, self.settings.targets)
        negatives, usable = self.negatives(batch.repeat(batch.user), self.settings.negatives)
        places = torch.cat([targets, negatives], 1)
        scores = (embedding(places, self.head.weight) * self.encode(batch)[:, None]).sum(-1) + self.head.bias[places]
        visited, unvisited = scores.tensor_split([self.settings.targets], dim=1)
        return masked_mean(softplus(-visited), real) + masked_mean(softplus(unvisited), usable)


class Caser(NeuralModel):
    """Convolutions over the last few places, laid out as an image, joined with a vector of the user."""

    name = "caser"
    network = CaserNetwork
    logits = False
    variants = NeuralModel.variants | {
        "authors": {"size": 50, "spread": 0.02, "epochs": 50, "learning_rate": 0.001, "decay": 1, "weight_decay": 1e-6}
    }
    search_space = NeuralModel.search_space | {"targets": (1, 2, 3), "negatives": (3, 10, 30), "dropout": (0.2, 0.5)}
    settings: CaserSettings
