"""The model's inputs for one query. Training, evaluation and serving all get them from these two functions."""

from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.models.plus import inputs as col
from uptdnet.models.plus.case import Case, hour_of, is_weekend, local_day
from uptdnet.models.plus.compiled import part
from uptdnet.models.plus.crowd import Crowd
from uptdnet.models.plus.geography import Ground, describe_geography, survey_geography
from uptdnet.models.plus.others import describe_others, survey_others
from uptdnet.models.plus.own import Own, describe_own, survey_own
from uptdnet.models.plus.taste import Taste, describe_taste, survey_taste


class Survey(NamedTuple):
    context: Floats  # (CONTEXT_WIDTH,)
    glance: Floats  # (GLANCE, slot)
    own: Own
    ground: Ground
    taste: Taste


@part
def survey(crowd: Crowd, case: Case) -> Survey:
    """Describe the query, and glance at every place in its city."""
    context, glance = np.zeros(col.CONTEXT_WIDTH, np.float32), np.zeros((col.GLANCE, case.size), np.float32)
    hour = int(hour_of(case.now, case.now_offset))
    for column in range(col.HOUR_LIFT + 1):
        source = (crowd.standing[column] if column < col.STANDING else crowd.hour_lift[hour])[case.start :]
        target = glance[column]
        for slot in range(case.known):
            target[slot] = source[slot]

    own = survey_own(case, glance, context)
    for row in own.last_row:
        if case.slot[row] >= case.known:
            glance[col.HOUR_LIFT, case.slot[row]] = crowd.kind_hour_lift[hour, crowd.kinds[case.category[row]]]
    taste = survey_taste(crowd, case, glance, context)
    ground = survey_geography(crowd, case, own, glance, context)
    survey_others(crowd, case, taste.distinct, glance, context)

    context[col.CITY_PEOPLE], context[col.CITY_PLACES] = (
        crowd.city_profile[case.here, 0],
        crowd.city_profile[case.here, 1],
    )
    if len(case.place):
        last = min(case.place[-1], len(crowd.kind) - 1)
        context[col.LAST_PEOPLE] = crowd.standing[col.PEOPLE, last]
        context[col.LAST_ARRIVAL_SHARE] = crowd.profile[last, col.ARRIVAL_SHARE - col.GLANCE]
        context[col.LAST_DEPARTURE_SHARE] = crowd.profile[last, col.DEPARTURE_SHARE - col.GLANCE]
        context[col.LAST_PAUSE_AFTER] = crowd.profile[last, col.PAUSE_AFTER - col.GLANCE]
    return Survey(context, glance, own, ground, taste)


@part
def describe(crowd: Crowd, case: Case, found: Survey, slots: Ints, out: Floats) -> None:
    """Write all inputs of some of the slots into the first rows of `out`, shape (row, WIDTH)."""
    places, kinds = np.empty(len(slots), np.int64), np.empty(len(slots), np.int64)
    hour, weekend = int(hour_of(case.now, case.now_offset)), int(is_weekend(local_day(case.now, case.now_offset)))
    for index in range(len(slots)):
        slot = slots[index]
        if slot < case.known:
            place, kind = case.start + slot, crowd.kind[case.start + slot]
        else:
            place, kind = len(crowd.kind) - 1, crowd.kinds[case.category[found.own.last_row[found.own.of_slot[slot]]]]
        places[index], kinds[index] = place, kind
        for column in range(col.GLANCE):
            out[index, column] = found.glance[column, slot]
        for column in range(col.GLANCE, col.PROFILE_END):
            out[index, column] = crowd.profile[place, column - col.GLANCE]
        for column in range(col.PROFILE_END, col.KIND_END):
            out[index, column] = crowd.kind_profile[kind, column - col.PROFILE_END]
        for column in range(col.KIND_END, col.WIDTH):
            out[index, column] = 0
        out[index, col.WEEKEND_LIFT] = crowd.weekend_lift[weekend, place]
        out[index, col.KIND_HOUR_LIFT] = crowd.kind_hour_lift[hour, kind]
    describe_own(case, found.own, slots, out)
    describe_others(crowd, case, found.context, slots, out)
    describe_geography(case, found.own, found.ground, found.taste.home, found.glance, slots, out)
    describe_taste(crowd, case, found.taste, places, kinds, out)
