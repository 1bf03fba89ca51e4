"""UPTDNet (Yang, Gao, Huang and Liu, 2023): user preference transfer and drift between cities."""

import logging
from typing import Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from scipy import sparse
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, normalize

from uptdnet.arrays import Floats, Ints
from uptdnet.data.log import Log
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.index.index import Index
from uptdnet.models.base import FitOptions, State
from uptdnet.models.neural.batching import Batch
from uptdnet.models.neural.city import City, Homes
from uptdnet.models.neural.flashback import LEAK, FlashbackSettings, state_weights
from uptdnet.models.neural.model import NeuralModel, to_slots
from uptdnet.models.neural.network import Network, Recurrence, Table, Users
from uptdnet.models.query import Query

logger = logging.getLogger(__name__)

ROLES = ("visitor", "local", "visitor at home")
VISITOR, LOCAL, AT_HOME = range(len(ROLES))


class UptdnetSettings(FlashbackSettings):
    anchor: Literal["last", "time", "answer"] = Field(
        "time",
        description="Intervals are measured from the last check-in, from its place at the request's time, or from "
        "the answer's place, which is a leak and for evaluation alone.",
    )
    home: bool = Field(True, description="Learn from visitors' check-ins at home too, through the home branch.")
    transfer: bool = Field(True, description="Locals share the transfer branch with visitors. If not, each has one.")
    drift: bool = Field(True, description="Add the drift branch and its role head.")
    mapping: bool = Field(True, description="A visitor's vector is a linear map of their vector at home.")
    similarity: bool = Field(True, description="Make users' cosines follow those of their category frequencies.")
    city_weight: float = Field(1, ge=0, le=1000, description="The weight of the loss on the next place in the city.")
    home_weight: float = Field(1, ge=0, le=1000, description="The weight of the loss on the next place at home.")
    role_weight: float = Field(1, ge=0, le=1000, description="The weight of the role head's loss.")
    similarity_weight: float = Field(1, ge=0, le=1000, description="The weight of the similarity loss.")


def category_frequencies(city: City) -> sparse.csr_array:
    """Training check-ins by category: a row for each of the city's users, then one for each visitor at home."""
    sources = [(city.trails, city.category, 0)]
    if city.homes:
        sources.append((city.homes.trails, city.homes.category, len(city.users)))
    row = np.concatenate([trails.user[trails.trains] + first for trails, _, first in sources])
    category = np.concatenate([of_place[trails.target[trails.trains]] for trails, of_place, _ in sources])
    known = category != UNKNOWN
    present, column = np.unique(category[known], return_inverse=True)
    shape = len(city.users) + city.visitors, len(present)
    return sparse.csr_array((np.ones(len(column), np.float32), (row[known], column)), shape=shape)


class HomeSide(nn.Module):
    """The home branch, the drift branch's table of home places, and the home head. They serve training alone."""

    def __init__(self, settings: UptdnetSettings, homes: Homes, width: int) -> None:
        super().__init__()
        self.branch = Recurrence(len(homes.city), settings.size, settings.spread, settings.cell)
        self.drift_places = Table(len(homes.city) + 1, settings.size, settings.spread)
        self.head = nn.Linear(width, len(homes.city))
        self.city = homes.city

    def loss(self, preferences: Tensor, target: Tensor) -> Tensor:
        """Cross-entropy, each check-in's over the places of its own city."""
        city = self.city[target.cpu().numpy()]
        start, stop = self.city.searchsorted([city.min(), city.max() + 1]).tolist()
        scores = linear(preferences, self.head.weight[start:stop], self.head.bias[start:stop])  # (asked, place)
        if city.min() < city.max():
            elsewhere = torch.from_numpy(city[:, None] != self.city[start:stop])
            scores = scores.masked_fill(elsewhere.to(scores.device), -torch.inf)
        return cross_entropy(scores, target - start)


class UptdnetNetwork(Network):
    settings: UptdnetSettings

    def __init__(self, settings: UptdnetSettings, city: City) -> None:
        super().__init__(settings, city)
        size, width = settings.size, (2 + settings.drift) * settings.size
        self.visitors, self.people = city.visitors, len(city.users)
        apart = not settings.transfer and self.people > self.visitors
        self.transfer_branch = Recurrence(city.places, size, settings.spread, settings.cell)
        self.locals_branch = Recurrence(city.places, size, settings.spread, settings.cell) if apart else None
        self.drift_branch = Recurrence(city.places, size, settings.spread, settings.cell) if settings.drift else None
        self.role_head = nn.Linear(size, len(ROLES)) if settings.drift else None
        # With the user mapping, a visitor's row in `users` is their vector at home. Without, that has its own table.
        self.users = Users(city, size, settings.spread)
        self.user_mapping = nn.Linear(size, size, bias=False) if settings.home and settings.mapping else None
        self.users_at_home = (
            Users(city, size, settings.spread) if settings.home and not settings.mapping else self.users
        )
        self.head = nn.Linear(width, city.places)
        self.home = HomeSide(settings, city.homes, width) if city.homes else None
        self.frequencies = category_frequencies(city)

    def kept(self) -> dict[str, Tensor]:
        return {key: values for key, values in self.state_dict().items() if not key.startswith("home.")}

    def is_local(self, user: Tensor) -> Tensor:
        """An unknown user counts as a visitor, unless the network has met none."""
        return user.clamp(min=0) >= self.visitors

    def user_vectors(self, user: Tensor) -> Tensor:
        """Long-term preferences in this city, shape (user, size)."""
        own: Tensor = self.users(user)
        return torch.where(self.is_local(user)[:, None], own, self.user_mapping(own)) if self.user_mapping else own

    def preferences(self, batch: Batch) -> dict[str, Tensor]:
        """What the head joins, in its order, each of shape (asked, size)."""
        states = self.transfer_branch(batch)
        if self.locals_branch:
            states = torch.where(self.is_local(batch.user)[:, None, None], self.locals_branch(batch), states)
        parts = {"transfer": self._flash_back(batch, states)}
        if self.drift_branch:
            parts["drift"] = batch.pick(self.drift_branch(batch))
        return parts | {"user": batch.repeat(self.user_vectors(batch.user))}

    def home_preferences(self, batch: Batch, home: HomeSide) -> dict[str, Tensor]:
        parts = {"transfer": self._flash_back(batch, home.branch(batch))}
        if self.drift_branch:
            parts["drift"] = batch.pick(self.drift_branch.cell(home.drift_places(batch.place))[0])
        return parts | {"user": batch.repeat(self.users_at_home(batch.user))}

    def _flash_back(self, batch: Batch, states: Tensor) -> Tensor:
        return batch.pick(state_weights(batch, self.settings, self.settings.anchor) @ states)

    def forward(self, batch: Batch) -> Tensor:
        scores: Tensor = self.head(_joined(self.preferences(batch)))
        return scores

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """The terms of the joint loss that are switched on, each a mean."""
        here = self.preferences(batch)
        losses = {"city": cross_entropy(self.head(_joined(here)), batch.pick(batch.target))}
        roles = [(here, batch.repeat(torch.where(self.is_local(batch.user), LOCAL, VISITOR)))]
        if batch.home and self.home:
            there, target = self.home_preferences(batch.home, self.home), batch.home.pick(batch.home.target)
            losses["home"] = self.home.loss(_joined(there), target)
            roles.append((there, torch.full_like(target, AT_HOME)))
        if self.role_head:
            guesses = self.role_head(torch.cat([parts["drift"] for parts, _ in roles]))
            losses["role"] = cross_entropy(guesses, torch.cat([role for _, role in roles]))
        if self.settings.similarity and self.frequencies.nnz:
            losses["similarity"] = self.similarity_loss(batch)
        return losses

    def similarity_loss(self, batch: Batch) -> Tensor:
        """The mean gap between two users' cosine and that of their categories, over the batch's pairs of any roles."""
        rows = torch.unique(batch.user)
        vectors = self.user_vectors(rows)
        if batch.home:
            at_home = torch.unique(batch.home.user)
            rows, vectors = torch.cat([rows, at_home + self.people]), torch.cat([vectors, self.users_at_home(at_home)])
        tastes = normalize(torch.from_numpy(self.frequencies[rows.cpu().numpy()].toarray()).to(vectors.device))
        vectors, has_taste = normalize(vectors), tastes.any(1)
        pairs = (has_taste[:, None] & has_taste).triu(1)
        return ((vectors @ vectors.T - tastes @ tastes.T).abs() * pairs).sum() / pairs.sum().clamp(min=1)

    def loss(self, batch: Batch) -> Tensor:
        terms = [getattr(self.settings, f"{name}_weight") * loss for name, loss in self.losses(batch).items()]
        return torch.stack(terms).sum()


def _joined(parts: dict[str, Tensor]) -> Tensor:
    return torch.cat(list(parts.values()), 1)


class UserVectors(NamedTuple):
    """A visitor stands twice: in the city, and at home."""

    vectors: Floats  # (row, size)
    user: Ints  # each row's number in the log
    role: list[str]  # one of `ROLES`


def _only(parts: str, *, locals_too: bool) -> dict[str, bool | str]:
    switches = {each: each in parts.split() for each in ("home", "transfer", "drift", "mapping", "similarity")}
    return {"trains_on": "everyone" if locals_too else "visitors", **switches}


class Uptdnet(NeuralModel):
    """The paper's network: preferences transfer from locals and from home, and drift with the user's role."""

    name = "uptdnet"
    network = UptdnetNetwork
    search_space = NeuralModel.search_space | {
        "cell": ("rnn", "gru", "lstm"),
        "home_weight": (0.1, 0.3, 1, 3),
        "role_weight": (0, 0.1, 0.3, 1, 3),
        "similarity_weight": (0, 0.1, 0.3, 1, 3),
    }
    variants = {
        "ST-C": _only("transfer", locals_too=True),
        "SD-C": _only("drift", locals_too=True),
        "ST-SD-C": _only("transfer drift", locals_too=True),
        "ST-SD-C-H": _only("transfer drift home", locals_too=True),
        "LT-H": _only("home mapping", locals_too=False),
        "US-H": _only("home similarity", locals_too=False),
        "LT-US-H": _only("home mapping similarity", locals_too=False),
        "LT-US-H-C": _only("home mapping similarity", locals_too=True),
        "leak": {"anchor": "answer"},
    }
    settings: UptdnetSettings

    @property
    def leak(self) -> str | None:
        return LEAK if self.settings.anchor == "answer" else None

    @property
    def uses_homes(self) -> bool:
        return self.settings.home

    def learn(self, log: Log, options: FitOptions) -> State:
        if self.settings.similarity and not len(log.places.categories):
            logger.warning("The log has no categories, so UPTDNet's user-similarity loss is off.")
        return super().learn(log, options)

    def _fitted(self, index: Index, number: int) -> tuple[UptdnetNetwork, City]:
        network, city = self.network_of(index, number)
        assert isinstance(network, UptdnetNetwork)
        return network, city

    def user_vectors(self, index: Index, city: int) -> UserVectors:
        """The long-term preferences that a destination's network has learned (the paper's Figure 3)."""
        network, people = self._fitted(index, city)
        here = torch.arange(len(people.users))
        at_home = here[: people.visitors if self.settings.home else 0]
        vectors = torch.cat([network.user_vectors(here), network.users_at_home(at_home)])
        role = [ROLES[LOCAL if local else VISITOR] for local in network.is_local(here).tolist()]
        user = np.append(people.users, people.users[: len(at_home)])
        return UserVectors(vectors.numpy(), user, role + [ROLES[AT_HOME]] * len(at_home))

    def score_parts(self, query: Query) -> dict[str, Floats]:
        """A query's scores from each preference alone, through its own columns of the head (the paper's Table 7)."""
        network, city = self._fitted(query.index, query.city)
        batch = city.ask([query], self.settings.window)
        parts = network.preferences(batch)
        columns = dict(zip(parts, network.head.weight.chunk(len(parts), dim=1), strict=True))
        scores = {f"short-term {name}": columns[name] @ parts[name][0] for name in parts if name != "user"}
        if self.settings.home:
            scores["long-term at home"] = columns["user"] @ network.users_at_home(batch.user)[0]
        scores["long-term in the city"] = columns["user"] @ parts["user"][0]
        return {name: to_slots(query, values) for name, values in scores.items()}
