"""Evidence from the kinds of place that the user likes, at home and here."""

import math
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.data.clock import HOUR
from uptdnet.models.plus import inputs as col
from uptdnet.models.plus.case import Case, fade, hour_of, like_hour, root
from uptdnet.models.plus.compiled import part
from uptdnet.models.plus.crowd import Crowd

_ROWS, _DISTINCT = 400, 120  # the latest check-ins that tell of taste, and the places among them that find its kin
_BUCKETS = 1024  # a power of two, well above _ROWS
_HOME, _NEAR_HOME, _HERE, _AT_HOUR, _JUST_NOW, _OWN_NEXT = range(6)


class Taste(NamedTuple):
    distinct: Ints  # the latest row of each of the user's latest places
    home: int  # a row at their most visited place, or -1
    by_kind: Floats  # (6, kind + 1)
    rhythm: Floats  # (4,)


@part
def _distinct(case: Case) -> tuple[Ints, int]:
    """The latest row of each place among the last `_ROWS`, and that of the most visited one."""
    rows, found, home, most = np.empty(_ROWS, np.int64), 0, -1, 0
    latest, visits = np.full(_BUCKETS, -1, np.int32), np.zeros(_BUCKETS, np.int32)
    for row in range(len(case.place) - 1, max(len(case.place) - _ROWS, 0) - 1, -1):
        bucket = case.place[row] * 40_503 % _BUCKETS
        while latest[bucket] >= 0 and case.place[latest[bucket]] != case.place[row]:
            bucket = (bucket + 1) % _BUCKETS
        if latest[bucket] < 0:
            latest[bucket], rows[found] = row, row
            found += 1
        visits[bucket] += 1
        if visits[bucket] > most:
            home, most = latest[bucket], visits[bucket]
    return rows[:found], home


@part
def survey_taste(crowd: Crowd, case: Case, glance: Floats, context: Floats) -> Taste:
    rows, kinds, unknown = len(case.place), len(crowd.kind_share), len(crowd.kind) - 1
    distinct, home = _distinct(case)
    by_kind, rhythm = np.zeros((6, kinds), np.float32), np.zeros(4, np.float32)
    elsewhere = here = known = 0
    for row in distinct:
        kind, place = crowd.kinds[case.category[row]], min(case.place[row], unknown)
        if kind < kinds - 1:
            is_here = case.city[row] == case.here
            by_kind[_HERE if is_here else _HOME, kind] += 1
            here, elsewhere = here + is_here, elsewhere + (not is_here)
        context[col.MAINSTREAM] += crowd.standing[col.PEOPLE, place] / (len(distinct) + 2)
        if crowd.standing[col.PEOPLE, place] > 0:
            known += 1
            context[col.SIGHTSEER] += crowd.profile[place, col.TOURIST_SHARE - col.GLANCE]
            for wave in range(4):
                rhythm[wave] += crowd.rhythm[place, wave]
    context[col.SIGHTSEER] /= known + 2
    context[col.NOVELTY] = (len(distinct) + 1.5) / (min(rows, _ROWS) + 2)
    for wave in range(4):
        rhythm[wave] *= 10 / (known + 3)

    if kinds > 1:
        hour = hour_of(case.now, case.now_offset)
        for row in range(max(rows - _ROWS, 0), rows):
            kind = crowd.kinds[case.category[row]]
            by_kind[_AT_HOUR, kind] += like_hour(hour_of(case.time[row], case.offset[row]), hour) / min(rows, _ROWS)
            by_kind[_JUST_NOW, kind] += fade(case.now - case.time[row], 6.0 * HOUR)
            by_kind[_OWN_NEXT, kind] += row > 0 and case.category[row - 1] == case.category[-1]
        near_home, appeal = by_kind[_NEAR_HOME], np.zeros(kinds, np.float32)
        for kind in range(kinds - 1):
            if by_kind[_HOME, kind]:
                share, likeness = np.float32(by_kind[_HOME, kind] / (elsewhere + 5)), crowd.kind_likeness[kind]
                for other in range(kinds):
                    near_home[other] += share * likeness[other]
            expected = (here + elsewhere) * crowd.kind_share[kind]
            appeal[kind] = root((by_kind[_HERE, kind] + by_kind[_HOME, kind] + 0.7) / (expected + 0.7)) - 1
            by_kind[_HOME, kind] = (by_kind[_HOME, kind] + 0.7) / (elsewhere * crowd.kind_share[kind] + 0.7)
            by_kind[_HERE, kind] = (by_kind[_HERE, kind] + 0.7) / (here * crowd.kind_share[kind] + 0.7)
        for slot in range(case.known):
            glance[col.CATEGORY_APPEAL, slot] = appeal[crowd.kind[case.start + slot]]
        for row in distinct:
            if case.slot[row] >= case.known:
                glance[col.CATEGORY_APPEAL, case.slot[row]] = appeal[crowd.kinds[case.category[row]]]
    return Taste(distinct[:_DISTINCT], home, by_kind, rhythm)


@part
def describe_taste(crowd: Crowd, case: Case, taste: Taste, places: Ints, kinds: Ints, out: Floats) -> None:
    by_kind, no_kind = taste.by_kind, len(crowd.kind_share) - 1
    last_kind = crowd.kinds[case.category[-1]] if len(case.place) else no_kind
    for index in range(len(places)):
        for wave in range(4):
            out[index, col.RHYTHM] += taste.rhythm[wave] * crowd.rhythm[places[index], wave]
        kind = kinds[index]
        if kind == no_kind:
            continue
        out[index, col.KIND_AT_HOME] = math.log(by_kind[_HOME, kind])
        out[index, col.KIND_NEAR_HOME] = 3 * by_kind[_NEAR_HOME, kind]
        out[index, col.KIND_HERE] = math.log(by_kind[_HERE, kind])
        out[index, col.KIND_AT_HOUR] = 2 * root(by_kind[_AT_HOUR, kind])
        out[index, col.KIND_JUST_NOW] = math.sqrt(by_kind[_JUST_NOW, kind])
        out[index, col.KIND_OWN_NEXT] = root(by_kind[_OWN_NEXT, kind])
        out[index, col.KIND_NEXT] = crowd.kind_next[last_kind, kind]
