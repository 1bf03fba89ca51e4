"""The catalogue: what is known of each place, apart from who went there."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Bools, Floats, Ints, starts_in
from uptdnet.data.vocabulary import UNKNOWN, Vocabulary


class Column(NamedTuple):
    """A text for each place, with each distinct one held once."""

    values: Vocabulary  # in sort order
    numbers: Ints  # int32, UNKNOWN where the cell is empty


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Places:
    """One entry a place, in order of city and then id, so that a city's places are one range of numbers."""

    ids: Vocabulary
    lat: Floats  # float64
    lon: Floats  # float64
    city: Ints  # int32
    category: Ints  # int32, the first of its categories, or UNKNOWN
    other_categories: Ints  # int32 (2, pair): a place and a further category of it, in order of place
    zone: Ints  # int32
    name: list[str | None]
    listed: Bools  # whether it stands in a table of places, or was declared a venue
    private: Ints  # int8: 1 or 0 as declared, or UNKNOWN
    closed: Bools
    columns: dict[str, Column]  # `kind`, `opening_hours`, and any other columns of the table of places
    cities: Vocabulary  # in sort order, like the next two
    categories: Vocabulary
    zones: Vocabulary  # IANA names

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def city_starts(self) -> Ints:
        return starts_in(self.city, len(self.cities))

    def span(self, city: int) -> slice:
        """The numbers of a city's places."""
        return slice(int(self.city_starts[city]), int(self.city_starts[city + 1]))

    @cached_property
    def city_zones(self) -> list[str]:
        """Each city's time zone: that of most of its places."""
        return [self.zones[np.bincount(self.zone[self.span(city)]).argmax()] for city in range(len(self.cities))]

    def categories_of(self, place: int) -> list[str]:
        """All of them, the first one first."""
        names, first = self.categories.ids, self.category.item(place)
        found = [] if first == UNKNOWN else [names[first]]
        if self.other_categories.size:
            owner, other = self.other_categories
            found += [names[each] for each in other[slice(*owner.searchsorted(np.array([place, place + 1], np.int32)))]]
        return found

    def keep_used(self, numbers: Ints) -> tuple["Places", Ints]:
        """Only the places in `numbers`, and `numbers` rewritten for them."""
        ids, renumbered = self.ids.keep_used(numbers)
        is_kept = np.bincount(numbers, minlength=len(self)) > 0
        kept = np.flatnonzero(is_kept)
        cities, city = self.cities.keep_used(self.city[kept])
        owner, other = self.other_categories[:, is_kept[self.other_categories[0]]]
        categories, category = self.categories.keep_used(np.concatenate([self.category[kept], other]))
        zones, zone = self.zones.keep_used(self.zone[kept])
        places = Places(
            ids=ids,
            lat=self.lat[kept],
            lon=self.lon[kept],
            city=city,
            category=category[: len(kept)],
            other_categories=np.array([kept.searchsorted(owner), category[len(kept) :]], np.int32),
            zone=zone,
            name=[self.name[number] for number in kept.tolist()],
            listed=self.listed[kept],
            private=self.private[kept],
            closed=self.closed[kept],
            columns={title: Column(*each.values.keep_used(each.numbers[kept])) for title, each in self.columns.items()},
            cities=cities,
            categories=categories,
            zones=zones,
        )
        return places, renumbered
