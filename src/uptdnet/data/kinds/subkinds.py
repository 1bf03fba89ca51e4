"""The kinds and subkinds that every vocabulary is mapped to."""

from typing import NamedTuple


class Subkind(NamedTuple):
    kind: str
    worth: float  # How far such a place is worth a traveller's outing, from 0 to 1.


_BY_WORTH = {
    "food": {
        1.0: "food, restaurant, pizzeria, burger restaurant, diner, cafe, bakery, dessert shop",
        0.15: "fast food, snack bar, deli, food court, street food",
    },
    "drink": {1.0: "drink, bar, pub, brewery, winery, nightclub"},
    "sights": {
        1.0: "sights, monument, historic site, castle, cathedral, viewpoint",
        0.15: "public art, architecture, place of worship, bridge, plaza, tour",
        0.05: "cemetery",
    },
    "outdoors": {
        1.0: "park, garden, beach, nature, trail, waterfront, ski area",
        0.15: "outdoors, playground, golf course, farm",
        0.05: "sports ground, swimming pool, dog park",
    },
    "culture": {1.0: "culture, museum, art gallery, theatre, concert hall", 0.15: "library"},
    "entertainment": {
        1.0: "entertainment, cinema, music venue, stadium, zoo, theme park, games venue, casino, festival",
        0.15: "spa",
        0.05: "event venue, adult venue",
    },
    "shopping": {
        1.0: "market",
        0.15: "shopping, mall, department store, clothes shop, bookshop, record shop, gift shop, antique shop, "
        "fine food shop",
        0.05: "shop, hobby shop, electronics shop, furniture shop, sports shop",
    },
    "lodging": {0.0: "lodging, hotel, holiday rental, campsite"},
    "transit": {0.0: "transit, airport, station, bus stop, road, parking, fuel station"},
    "errands": {
        0.0: "errands, grocery, liquor store, pharmacy, hardware store, bank, doctor, hospital, gym, hairdresser, "
        "car service, government"
    },
    "work": {0.0: "work, office, school, college, factory"},
    "home": {0.0: "home, residence"},
    "other": {0.0: "other"},
}
KINDS: tuple[str, ...] = tuple(_BY_WORTH)
SUBKINDS: dict[str, Subkind] = {
    name: Subkind(kind, worth)
    for kind, grades in _BY_WORTH.items()
    for worth, names in grades.items()
    for name in names.split(", ")
}


class Meaning(NamedTuple):
    """`subkind` is None when the words tell nothing. `sure` is False for a guess, and for what may be no venue."""

    subkind: str | None
    sure: bool

    @property
    def kind(self) -> str | None:
        return None if self.subkind is None else SUBKINDS[self.subkind].kind


UNKNOWN = Meaning(None, False)
