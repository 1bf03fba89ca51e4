"""The places closest to where the user is."""

import numpy as np

from uptdnet.arrays import Floats
from uptdnet.data.geo import distance_km
from uptdnet.models.popular import Popular
from uptdnet.models.query import Query

_BEYOND_ANY_KM = 30_000


class Nearest(Popular):
    """Ranks by distance from the user's last check-in or given position; without either, by popularity."""

    name = "nearest"

    def score(self, query: Query) -> Floats:
        history = query.history
        located = np.flatnonzero(~np.isnan(history.lat))
        if query.near is None and not len(located):
            return self.tie_break(query)
        lat, lon = query.near or (history.lat[located[-1]], history.lon[located[-1]])
        millimetres = np.round(np.nan_to_num(distance_km(lat, lon, *query.positions()), nan=_BEYOND_ANY_KM) * 1e6)
        return (self.tie_break(query) - millimetres) / 1e6
