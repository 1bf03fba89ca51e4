"""Features of a place, or of its category, that do not depend on the query. Each is a function of the index."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from uptdnet.arrays import Array, Floats, Ints
from uptdnet.data.clock import DAY
from uptdnet.index.categories import CategoryStats
from uptdnet.index.city import CityIndex
from uptdnet.index.index import Index
from uptdnet.index.privacy import FEWEST_PEOPLE
from uptdnet.models.plus.batch import Batch
from uptdnet.models.plus.features.declare import CANDIDATE_FEATURES, Features, Group, of_candidate, of_query
from uptdnet.models.plus.features.habit import BEEN

if TYPE_CHECKING:
    from uptdnet.models.plus.reasons import Result

_OF_PLACE: dict[int, Callable[[CityIndex], Array]] = {}
_OF_CATEGORY: dict[int, Callable[[CategoryStats], Array]] = {}


def _feature(functions: dict[int, Any], group: Group | None, **options: Any) -> Callable[[Any], int]:
    """Declares a feature under the function's name, which then stands for its row."""

    def declare(function: Any) -> int:
        functions[row := of_candidate(function.__name__, group, **options)] = function
        return row

    return declare


def popular(result: "Result") -> str | None:
    if (others := result.others) < FEWEST_PEOPLE:
        return None
    if result.value[leads_category]:
        return f"the most visited {result.category}, with {others:,} people"
    if (from_afar := int(result.value[visitors])) > max(FEWEST_PEOPLE, others / 2):
        return f"popular with visitors: {min(from_afar, others):,} have been here"
    return f"{others:,} people have been here"


def _draws_people(result: "Result") -> str | None:
    told = result.others < FEWEST_PEOPLE and result.value[category_people] > 0.3 and result.is_common
    return f"{result.category}: a kind of place that draws people" if told else None


def _first_stop(result: "Result") -> str | None:
    often = result.others and result.value[arrivals] > max(FEWEST_PEOPLE, result.others / 4)
    return "often a visitor's first stop" if often else None


@_feature(_OF_PLACE, "crowd", unit=1, weight=1, reason=popular)
def people(city: CityIndex) -> Array:
    return city.votes


@_feature(_OF_PLACE, "crowd", unit=1, reason=popular)
def visitors(city: CityIndex) -> Array:
    """People who live elsewhere."""
    return city.count(city.away) + 1e-3  # Sums of fractions must not fall short of a whole number.


@_feature(_OF_PLACE, "crowd", unit=0.02, reason=popular)
def share_of_people(city: CityIndex) -> Array:
    return city.votes / (len(city.places_of_person) + 2)


@_feature(_OF_PLACE, None)
def leads_category(city: CityIndex) -> Array:
    """Whether it has more people than any other of at least three places in its category."""
    category, count = city.layout.category + 1, np.bincount
    most = np.zeros(category.max() + 1, np.int64)
    np.maximum.at(most, category, city.people)
    leads = city.people == most[category]
    return np.asarray(leads & (category > 0) & ((count(category, leads) == 1) & (count(category) >= 3))[category])


@_feature(_OF_PLACE, "crowd")
def return_rate(city: CityIndex) -> Array:
    return city.count(1 - 1 / city.repeats) / (city.votes + 1)


@_feature(_OF_PLACE, "trend", unit=0.3, reason=popular)
def people_lately(city: CityIndex) -> Array:
    return city.count(np.exp(-city.age / 0.2))


@_feature(_OF_PLACE, "trend", unit=0.03)
def first_age(city: CityIndex) -> Array:
    return city.active[0]


@_feature(_OF_PLACE, "trend", unit=0.03)
def last_age(city: CityIndex) -> Array:
    return city.active[1]


@_feature(_OF_PLACE, "trend", unit=1, reason=popular)
def busy_days(city: CityIndex) -> Array:
    """On how many different days it had a check-in: an event has few."""
    days, _ = np.unique(city.time // DAY * city.size + city.slot, return_counts=True)
    return np.bincount(days % city.size, minlength=city.size)


@_feature(_OF_PLACE, None)
def arrivals(city: CityIndex) -> Array:
    return city.count(city.before.elsewhere)


@_feature(_OF_PLACE, "trip", reason=_first_stop)
def arrival_share(city: CityIndex) -> Array:
    return city.mean(city.before.elsewhere, city.before.exists)


@_feature(_OF_PLACE, "trip")
def departure_share(city: CityIndex) -> Array:
    return city.mean(city.after.elsewhere, city.after.exists)


@_feature(_OF_PLACE, "hours")
def soon_left(city: CityIndex) -> Array:
    return city.mean(city.after.hours < 0.3, city.after.exists)


@_feature(_OF_PLACE, "hours")
def pause_before(city: CityIndex) -> Array:
    return city.mean(np.log(city.before.hours.clip(0.02, 100)), city.before.exists)


@_feature(_OF_PLACE, "geography")
def km_before(city: CityIndex) -> Array:
    return city.mean(np.log(city.before.km.clip(0.05, 500)), city.before.exists)


@_feature(_OF_PLACE, "geography", unit=1)
def people_within_500_m(city: CityIndex) -> Array:
    return city.layout.around(0.7, city.votes)


@_feature(_OF_PLACE, "geography", unit=1)
def people_within_3_km(city: CityIndex) -> Array:
    return city.layout.around(4.0, city.votes)


@_feature(_OF_PLACE, "geography", unit=1, weight=-0.2)
def km_from_middle(city: CityIndex) -> Array:
    return np.asarray(np.hypot(city.layout.x, city.layout.y))


@_feature(_OF_CATEGORY, "crowd", weight=0.5, reason=_draws_people)
def category_people(stats: CategoryStats) -> Array:
    """People a place."""
    return np.log(stats.ratio(stats.count(), stats.visited_places))


@_feature(_OF_CATEGORY, "crowd")
def category_return_rate(stats: CategoryStats) -> Array:
    return np.log(stats.ratio(stats.count(1 - 1 / stats.repeats), stats.count()))


# These describe the user's last stop too.
_OF_LAST_STOP = {
    of_query(f"last_stop_{each.name}", each.group or "crowd", each.unit): list(_OF_PLACE).index(row)
    for row in (people, departure_share, soon_left)
    for each in [CANDIDATE_FEATURES[row]]
}


class PlaceTables(NamedTuple):
    """By slot, with a blank last entry for the extras."""

    values: Floats  # (feature, slot)
    category: Ints
    x: Floats
    y: Floats
    unvisited: Array


def _with_blank(values: Array, blank: float, dtype: type = np.float32) -> Array:
    padded: Array = np.full((*values.shape[:-1], values.shape[-1] + 1), blank, dtype)
    padded[..., :-1] = values
    return padded


def place_tables(index: Index, number: int) -> PlaceTables:
    city, layout = index.city(number), index.places.city(number)
    return PlaceTables(
        values=_with_blank(np.array([compute(city) for compute in _OF_PLACE.values()]), 0),
        category=_with_blank(layout.category, -1, np.int32),
        x=_with_blank(layout.x, np.nan),
        y=_with_blank(layout.y, np.nan),
        unvisited=_with_blank(city.people == 0, True, bool),
    )


def _category_table(index: Index) -> Floats:
    return np.array([compute(index.categories) for compute in _OF_CATEGORY.values()], np.float32)


_PLACE_ROWS, _CATEGORY_ROWS = np.array(list(_OF_PLACE)), np.array(list(_OF_CATEGORY))


def describe(batch: Batch, found: Features) -> None:
    tables = batch.source.derived(place_tables, batch.city)
    # A place that only the user has been to is described as an extra, whether or not the catalogue has it.
    own = np.logical_and(found.values[BEEN], tables.unvisited.take(found.slot, mode="clip"))
    found.values[_PLACE_ROWS] = tables.values.take(np.where(own, len(tables.x), found.slot), axis=1, mode="clip")
    last = np.minimum(batch.queries["last_slot"], len(tables.x) - 1)
    for row, source in _OF_LAST_STOP.items():
        found.context[row] = tables.values[source].take(last)
    found.values[_CATEGORY_ROWS] = batch.source.derived(_category_table).take(found.category, axis=1)
