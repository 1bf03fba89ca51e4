"""The span of a plan in steps of five minutes, and when in it each place can be visited."""

from datetime import timedelta, timezone

import numpy as np

from uptdnet.arrays import Bools, Floats, Ints
from uptdnet.data.clock import DAY, MINUTE, local_weekday, offset_at, offsets_at, to_datetime
from uptdnet.index.index import Index
from uptdnet.index.lifts import lifts
from uptdnet.index.places import KIND_NAMES, KIND_OF_SUBKIND, SUBKIND_NAMES
from uptdnet.planner import customs
from uptdnet.ranking.hours import timetable

STEP_MINUTES = 5
STEP = STEP_MINUTES * MINUTE
NIGHT_ENDS = 4  # The hours before it belong to the evening, as 24 to 28.
_DESERTED, _DESERTED_IF_KINDLESS = 0.4, 0.75  # Below this lift, a place whose hours are not known is taken to be shut.
_WAKING_HOURS = 7, 23
_OUTDOORS = KIND_NAMES.number("outdoors")
_DINER = SUBKIND_NAMES.number("diner")


def local_iso(time: int, zone: str) -> str:
    return to_datetime(time).astimezone(timezone(timedelta(minutes=offset_at(time, zone)))).isoformat()


def local_clock(time: int, zone: str) -> str:
    return local_iso(time, zone)[11:16]


def _is_light(times: Ints, lat: float, lon: float) -> Bools:
    """Whether the sun is up, or less than 6 degrees down, to within a quarter of an hour."""
    tilt = np.radians(-23.44) * np.cos(2 * np.pi * (times / DAY + 10) / 365.2422)
    turn, north = 2 * np.pi * (times % DAY / DAY - 0.5) + np.radians(lon), np.radians(lat)
    return np.asarray(np.sin(north) * np.sin(tilt) + np.cos(north) * np.cos(tilt) * np.cos(turn) > -0.105)


class Day:
    """Arrays by step describe the five minutes that follow it. Nothing may go on past the last."""

    def __init__(self, index: Index, city: int, begin: int, end: int) -> None:
        self.index, self.city, self.zone = index, city, index.log.places.city_zones[city]
        self.times = np.arange(min(-(-begin // STEP) * STEP, end), end + 1, STEP)
        offsets = offsets_at(self.times, [self.zone] * len(self))
        self.hour = ((self.times // MINUTE + offsets) / 60 - NIGHT_ENDS) % 24 + NIGHT_ENDS
        self._weekend = (local_weekday(self.times, offsets) >= 5).astype(np.intp)
        self.meal = np.full(len(self), -1)  # which of the mealtimes it is
        for number, (first, last) in enumerate(customs.MEALTIMES.values()):
            self.meal[(self.hour >= first) & (self.hour <= last)] = number

    def __len__(self) -> int:
        return len(self.times)

    def next_meal(self) -> Ints:
        """After a meal that begins at each step, the first step at which the next may."""
        changes = np.append(np.flatnonzero(np.diff(self.meal)) + 1, len(self))
        steps = np.arange(len(self))
        rested = steps + int(customs.HOURS_BETWEEN_MEALS * 60) // STEP_MINUTES
        return np.asarray(np.maximum(changes[changes.searchsorted(steps, "right")], rested))

    def lift(self, slots: Ints) -> Floats:
        """(slot, step): how much busier each place is then than others."""
        found = self.index.derived(lifts, self.city)
        weekend = np.minimum(found.weekend[:, slots].T, 1)[:, self._weekend]
        return np.asarray(found.hour[:, slots].T[:, self.hour.astype(np.intp) % 24] * weekend)

    def stated(self, slots: Ints) -> tuple[Bools, Bools]:
        """Which places have opening hours, and (slot, step) whether those say that it is open."""
        if hours := self.index.derived(timetable, self.city):
            return hours.are_known(slots), hours.open_throughout(slots, self.times, STEP)
        return np.zeros(len(slots), bool), np.ones((len(slots), len(self)), bool)

    def usual(self, slots: Ints, has_hours: Bools) -> tuple[Bools, Bools]:
        """(slot, step): whether it is usual to be at each place, and to arrive there."""
        layout = self.index.places.city(self.city)
        subkind = layout.subkind[slots]
        kind, opens, shuts = KIND_OF_SUBKIND[subkind], customs.OPENS[subkind], customs.SHUTS[subkind]
        # Stated hours know better when a museum shuts, but do not make a bar a place for the morning.
        opens = np.where(has_hours & (opens < 14), _WAKING_HOURS[0], opens)
        shuts = np.where(has_hours, np.maximum(shuts, _WAKING_HOURS[1]), shuts)
        there = (self.hour >= opens[:, None]) & (self.hour < shuts[:, None])
        there[kind == _OUTDOORS] &= _is_light(self.times, *layout.origin[:2])
        arrives = self.lift(slots) >= (np.where(subkind < 0, _DESERTED_IF_KINDLESS, _DESERTED) * ~has_hours)[:, None]
        is_meal = customs.IS_MEAL[subkind]
        arrives[is_meal] &= self.meal >= (subkind[is_meal] != _DINER)[:, None]
        return there, arrives

    def can_be_visited(self, slots: Ints) -> Bools:
        """At some time in the span."""
        has_hours, is_open = self.stated(slots)
        return np.asarray(np.logical_and.reduce([is_open, *self.usual(slots, has_hours)]).any(axis=1))


def whole_stays(there: Bools, stay: Ints) -> Bools:
    """(place, step): whether a stay that begins then lies wholly within the times at which one may be there."""
    steps = np.arange(there.shape[1])
    return np.asarray(np.minimum(first_from(~there), steps[-1]) >= steps + stay[:, None])


def first_from(holds: Bools) -> Ints:
    """For each row and step, the first step from then on at which it holds, or the number of steps."""
    steps = np.arange(holds.shape[1], dtype=np.int32)
    return np.ascontiguousarray(np.minimum.accumulate(np.where(holds, steps, len(steps))[:, ::-1], axis=1)[:, ::-1])
