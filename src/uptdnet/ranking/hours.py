"""Which of a city's places are shut at a time, by their `opening_hours`."""

from contextlib import suppress
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from uptdnet.arrays import Bools, Ints
from uptdnet.data.clock import DAY, to_datetime, to_time
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.index.index import Index

_DAYS_KEPT = 32


class Timetable:
    """Each distinct text is read once for each time zone. A place whose hours are missing or unreadable is open."""

    def __init__(self, index: Index, city: int) -> None:
        from opening_hours import OpeningHours

        places = index.log.places
        (texts, numbers), span = places.columns["opening_hours"], places.span(city)
        keys = numbers[span].astype(np.int64) * len(places.zones) + places.zone[span]
        _, firsts, self._entry = np.unique(keys, return_index=True, return_inverse=True)
        self._size, self._hours = len(firsts), {}
        for entry, place in enumerate((firsts + span.start).tolist()):
            if numbers[place] != UNKNOWN:
                # The position gives the country's public holidays, and the times of sunrise and sunset.
                zone, position = ZoneInfo(places.zones[places.zone[place]]), (places.lat[place], places.lon[place])
                with suppress(Exception):  # The library's errors share no narrower class.
                    self._hours[entry] = OpeningHours(texts[numbers[place]], zone, coords=position)
        self._shut_on = lru_cache(_DAYS_KEPT)(self._shut_periods)

    def _shut_periods(self, day: int) -> Ints:
        """Rows of entry, start and end, around one day of UTC."""
        from opening_hours import State

        # A day's margin, since the library reads a time by the local clock, which may repeat or skip an hour.
        first, last = (to_datetime(each * DAY).astimezone(ZoneInfo("UTC")) for each in (day - 1, day + 2))
        periods = [
            (entry, to_time(start), to_time(end))
            for entry, hours in self._hours.items()
            for start, end, state, _ in hours.intervals(first, last)
            if state == State.CLOSED
        ]
        return np.array(periods, np.int64).reshape(-1, 3).T

    def open_at(self, time: int) -> Bools:
        entry, start, end = self._shut_on(time // DAY)
        is_open = np.ones(self._size, bool)
        is_open[entry[(start <= time) & (time < end)]] = False
        return is_open[self._entry]

    def are_known(self, slots: Ints) -> Bools:
        return np.array([entry in self._hours for entry in self._entry[slots].tolist()], bool)

    def open_throughout(self, slots: Ints, times: Ints, length: int) -> Bools:
        """(slot, time): whether it is open for `length` from each time on. The times are in order, within a day."""
        entry, start, end = self._shut_on(times.item(0) // DAY)
        row, period = np.nonzero(self._entry[slots][:, None] == entry)
        shut = np.zeros((len(slots), len(times) + 1), np.int32)
        np.add.at(shut, (row, times.searchsorted(start[period] - length, "right")), 1)
        np.add.at(shut, (row, times.searchsorted(end[period])), -1)
        return np.asarray(shut.cumsum(axis=1)[:, :-1] == 0)

    def shuts(self, slots: Ints, time: int) -> Ints:
        """When each of these open places next shuts: 0 if its hours are not known, or if that is not within a day."""
        entry, start, _ = self._shut_on(time // DAY)
        soon = (time < start) & (start < time + DAY)
        times = np.zeros(self._size, np.int64)
        times[entry[soon][::-1]] = start[soon][::-1]  # Of an entry's periods, the earliest is written last.
        return times[self._entry.take(slots, mode="clip")] * (slots < len(self._entry))


def timetable(index: Index, city: int) -> Timetable | None:
    """None for a city without any opening hours."""
    places = index.log.places
    hours = places.columns.get("opening_hours")
    return Timetable(index, city) if hours and hours.numbers[places.span(city)].max() != UNKNOWN else None
