"""Check-ins that were written after the index was built. Until it is rebuilt, they count for their own user alone."""

from collections.abc import Iterable

from uptdnet.data.clock import to_datetime
from uptdnet.data.reading.categories import split_categories
from uptdnet.live.changes import Row
from uptdnet.recommender.request import Checkin


class Recent:
    """One thread may add while others read."""

    def __init__(self) -> None:
        self.by_user: dict[str | None, list[Row]] = {}
        self.by_place: dict[str, Row] = {}

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self.by_user.setdefault(row[0], []).append(row)
            self.by_place.setdefault(row[1], row)


def as_checkin(row: Row) -> Checkin:
    _, poi, time, _, lat, lon, city, categories, name, *_ = row
    category = next(iter(split_categories(categories)), None) if categories else None
    return Checkin(poi=poi, time=to_datetime(time), lat=lat, lon=lon, city=city, category=category, name=name)
