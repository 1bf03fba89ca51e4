"""What is usual for each subkind of place, where neither the log nor the table of places says better."""

import numpy as np

from uptdnet.data.kinds import SUBKINDS
from uptdnet.index.places import SUBKIND_NAMES

# The minutes of a stay; the hours between which it lies; and its appeal on a day out, beside its worth as a next stop.
# A subkind that is not named is like its kind.
_USUAL = {
    "food": (60, 8, 23, 0.7),
    "restaurant": (70, 11, 23.5, 1),
    "pizzeria, burger restaurant": (55, 11, 23.5, 0.9),
    "diner": (55, 7, 23, 0.9),
    "fast food, food court, deli, street food": (30, 11, 23, 0.6),
    "cafe, bakery": (35, 7.5, 18, 0.7),
    "dessert shop, snack bar": (25, 13, 22, 0.6),
    "drink": (70, 16.5, 26, 0.8),
    "brewery, winery": (70, 14, 23, 0.8),
    "nightclub": (120, 22, 28, 0.7),
    "sights": (35, 8, 22, 1.3),
    "historic site, cathedral": (50, 9, 18, 1.3),
    "castle": (90, 9.5, 17.5, 1.3),
    "public art, architecture, bridge, plaza": (20, 8, 22, 1),
    "place of worship, cemetery": (30, 9, 18, 1),
    "outdoors": (50, 7, 22, 1),
    "beach, nature, trail": (90, 7, 21, 1),
    "playground, sports ground, swimming pool, dog park": (50, 8, 20, 0.3),
    "golf course, ski area": (180, 8, 18, 0.5),
    "culture": (90, 10, 17.5, 1.3),
    "art gallery, library": (50, 10, 18, 1.1),
    "entertainment": (80, 11, 23, 0.7),
    "zoo": (150, 9.5, 17.5, 1.2),
    "theme park": (210, 10, 20, 1),
    "games venue": (90, 15, 25, 0.5),
    "casino": (90, 18, 25, 0.2),
    "adult venue": (90, 20, 26, 0),
    "cinema": (130, 14, 24, 0.2),
    # These are worth going to only if something is on, which no log tells.
    "theatre, concert hall, music venue": (130, 19, 24, 0.3),
    "stadium, festival, event venue": (150, 12, 23.5, 0),
    "shopping": (40, 10, 19, 0.4),
    "market": (45, 9, 17, 1),
    "mall, department store": (70, 10, 20.5, 0.4),
    "other": (50, 8, 25, 1),
}
_BY_NAME = {name: usual for names, usual in _USUAL.items() for name in names.split(", ")}
_ROWS = [_BY_NAME.get(name) or _BY_NAME.get(each.kind, _BY_NAME["other"]) for name, each in SUBKINDS.items()]

# By subkind, with a last entry for none.
MINUTES, OPENS, SHUTS, APPEAL = np.array([*_ROWS, _BY_NAME["other"]], np.float32).T

# Between which hours each meal begins. Only a diner is taken to serve the first.
MEALTIMES = {"breakfast": (7, 10), "lunch": (11.75, 14), "dinner": (18, 21)}
HOURS_BETWEEN_MEALS = 3.5
_MEALS = "food, restaurant, pizzeria, burger restaurant, diner, fast food, food court, deli, street food"
IS_MEAL = np.isin(np.arange(len(MINUTES)), SUBKIND_NAMES.numbers(_MEALS.split(", ")))
