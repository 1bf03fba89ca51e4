"""How a feature is declared: its name, its group, its scaling and the reason that it can give."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from uptdnet.arrays import Floats, Ints

if TYPE_CHECKING:
    from uptdnet.models.plus.reasons import Result

Group: TypeAlias = Literal[
    "habit", "crowd", "sequence", "geography", "hours", "trend", "trip", "taste-here", "taste-home", "context"
]
Reason: TypeAlias = Callable[["Result"], str | None]  # its words for a result, or None where they would not be true


@dataclass(frozen=True)
class Feature:
    name: str  # Weights are stored under it, so give a new one to a feature whose meaning changes.
    group: Group | None  # None is no input of the network, and only serves a reason.
    unit: float | None = None  # A count or a distance enters as log(1 + value / unit). Without one, it enters as it is.
    weight: float = 0  # before training, and on a log too small to teach anything
    reason: Reason | None = None


CANDIDATE_FEATURES: list[Feature] = []
QUERY_FEATURES: list[Feature] = []


def _declare(features: list[Feature], feature: Feature) -> int:
    assert all(each.name != feature.name for each in features), f"Two features are called {feature.name}."
    features.append(feature)
    return len(features) - 1


def of_candidate(
    name: str, group: Group | None, unit: float | None = None, weight: float = 0, reason: Reason | None = None
) -> int:
    """Declare a feature of a query's candidate. Returns its row in `Features.values`."""
    return _declare(CANDIDATE_FEATURES, Feature(name, group, unit, weight, reason))


def of_query(name: str, group: Group, unit: float | None = None) -> int:
    """Declare a feature of the query as a whole. Returns its row in `Features.context`."""
    return _declare(QUERY_FEATURES, Feature(name, group, unit))


class Features(NamedTuple):
    """A batch's candidates and their features, before scaling. Each starts at zero."""

    slot: Ints  # (query, candidate)
    category: Ints  # (query, candidate)
    x: Floats  # (query, candidate) on the city's map
    y: Floats
    values: Floats  # (feature, query, candidate)
    context: Floats  # (feature, query)
