"""Every input of the model: its column, and the group of evidence that it belongs to.

Counts enter as logarithms or fourth roots, and times and distances as logarithms.
"""

from typing import Literal, TypeAlias

Group: TypeAlias = Literal[
    "habit", "crowd", "sequence", "geography", "hours", "trend", "trip", "taste-here", "taste-home", "context"
]

PLACE_GROUPS: list[Group] = []  # the group of each column that describes a candidate place
CONTEXT_GROUPS: list[Group] = []  # the group of each column that describes the query as a whole


def _place(group: Group) -> int:
    PLACE_GROUPS.append(group)
    return len(PLACE_GROUPS) - 1


def _context(group: Group) -> int:
    CONTEXT_GROUPS.append(group)
    return len(CONTEXT_GROUPS) - 1


# The glance: cheap enough to work out for every place in a city. It picks the shortlist.
PEOPLE = _place("crowd")  # how many people have been there
TOURISTS = _place("crowd")  # how many of them live elsewhere
LATELY = _place("trend")  # people in the log's last weeks
ARRIVALS = _place("trip")  # people for whom it was the first stop in the city
STANDING = len(PLACE_GROUPS)  # The columns so far do not depend on the query.
HOUR_LIFT = _place("hours")  # how much busier than other places it is at this hour
WITHIN_50_M = _place("geography")  # closeness to the last stop, at four scales
WITHIN_300_M = _place("geography")
WITHIN_2_KM = _place("geography")
WITHIN_12_KM = _place("geography")
NEAR_HAUNTS = _place("geography")  # closeness to the user's main places here
CATEGORY_APPEAL = _place("taste-home")  # the category's lift among all of the user's places
BEEN = _place("habit")
HABIT = _place("habit")
VOTES = len(PLACE_GROUPS)  # The columns from here to GLANCE are other people's votes.
NEXT = _place("sequence")  # people who went there straight from the user's last stop
NEXT_ALIKE = _place("sequence")  # the same, in the user's role and after a like pause
NEXT_AFTER_TWO = _place("sequence")  # the same, having shared an earlier stop too
PREVIOUS = _place("sequence")  # people who came from there to the last stop
AROUND_LAST = _place("sequence")  # people who went there on the same outing as the last stop
AROUND_EARLIER = _place("sequence")  # the same for the stops before it
SIMILAR_HERE = _place("taste-here")  # people who share the user's places in this city
SIMILAR_HOME = _place("taste-home")  # people who share the user's places elsewhere
GLANCE = len(PLACE_GROUPS)

# The place's profile.
VISITS = _place("crowd")
LOCALS = _place("crowd")
REACH = _place("crowd")  # the share of the city's people who have been there
TOURIST_REACH = _place("crowd")
TOURIST_SHARE = _place("crowd")
CASUAL = _place("crowd")  # people, with those who check in everywhere counting less
RETURN_RATE = _place("crowd")
TOURIST_RETURN_RATE = _place("crowd")
BUSY_DAYS = _place("trend")  # on how many different days: an event has few
QUIET_FOR = _place("trend")  # from its last check-in to the log's end
OPEN_FOR = _place("trend")  # from its first
ARRIVAL_SHARE = _place("trip")
DEPARTURE_SHARE = _place("trip")
PAUSE_BEFORE = _place("hours")  # the usual time since people's previous check-in
PAUSE_AFTER = _place("hours")
STEP_BEFORE = _place("geography")  # the usual distance from people's previous check-in
BUSTLE_100_M = _place("geography")  # people at other places around it
BUSTLE_500_M = _place("geography")
BUSTLE_3_KM = _place("geography")
PLACES_100_M = _place("geography")
PROFILE_END = len(PLACE_GROUPS)

# Its category's profile.
KIND_SHARE = _place("crowd")
KIND_PEOPLE = _place("crowd")  # people a place
KIND_RETURN_RATE = _place("crowd")
KIND_TOURIST_LIFT = _place("crowd")
KIND_ARRIVAL_SHARE = _place("trip")
KIND_PAUSE_BEFORE = _place("hours")
KIND_END = len(PLACE_GROUPS)

# The user's own visits there.
OWN_VISITS = _place("habit")
OWN_DAYS = _place("habit")
OWN_SHARE = _place("habit")
OWN_DAY = _place("habit")  # visits, fading over a day, a week, a month and a season
OWN_WEEK = _place("habit")
OWN_MONTH = _place("habit")
OWN_SEASON = _place("habit")
OWN_RECENT_STEPS = _place("habit")  # visits, fading with each later check-in in this city
OWN_HOUR = _place("habit")  # visits at about this hour
OWN_HOUR_LATELY = _place("habit")
OWN_HOUR_AND_DAY = _place("habit")  # and on this kind of day
OWN_WEEKDAY = _place("habit")
OWN_NEXT = _place("habit")  # visits straight after the last stop
OWN_NEXT_LATELY = _place("habit")
OWN_NEXT_AFTER_TWO = _place("habit")
OWN_SOON_AFTER = _place("habit")
OWN_PREVIOUS = _place("habit")
OWN_PAUSE = _place("habit")  # visits after a pause like the present one
OWN_TODAY = _place("habit")
OWN_THIS_TRIP = _place("trip")
OWN_ARRIVALS = _place("trip")
OWN_DEPARTURES = _place("trip")
OWN_OVERNIGHT = _place("trip")  # visits that ended or began a day, as at a hotel
OWN_COUNTS_END = len(PLACE_GROUPS)
OWN_SINCE_LAST = _place("habit")
OWN_SINCE_FIRST = _place("habit")
OWN_STEPS_SINCE = _place("habit")
OWN_IS_LAST = _place("habit")
OWN_LAST_HOUR = _place("habit")  # how near the hour of the latest visit is to this one
OWN_HOUR_SHARE = _place("habit")
OWN_OPENED_TRIP = _place("trip")  # it was this trip's first stop, as an airport is
OWN_END = len(PLACE_GROUPS)

# Details, worked out for the shortlist alone.
OTHER_PEOPLE = _place("crowd")  # people besides the user
NEXT_SHARE = _place("sequence")
BUSY_HOURS = _place("trend")  # other people's check-ins in the hours, days and weeks before the request
BUSY_DAY = _place("trend")
BUSY_WEEK = _place("trend")
BUSY_MONTH = _place("trend")
IDLE = _place("trend")  # the time since the last of them
WEEKEND_LIFT = _place("hours")
KIND_HOUR_LIFT = _place("hours")
DISTANCE = _place("geography")  # from the last stop
DISTANCE_BEFORE = _place("geography")  # from the stop before it
DISTANCE_HOME = _place("geography")  # from the user's most visited place
DISTANCE_ARRIVAL = _place("trip")  # from this trip's first stop
DISTANCE_NIGHT = _place("trip")  # from where the user last stopped for the night
DISTANCE_OWN = _place("geography")  # from the nearest other place of the user's
HEADING = _place("geography")  # whether it lies onward or back
SPEED = _place("geography")  # needed to be there by now
RIVALS = _place("geography")  # people at places nearer to the last stop
ATTENTION = len(PLACE_GROUPS)  # closeness to the user's places: three weightings of them by three distances
for _ in range(9):
    _place("geography")
KIND_AT_HOME = _place("taste-home")  # the category's lift among the user's places elsewhere
KIND_NEAR_HOME = _place("taste-home")  # the lift of categories that the same people like
KIND_HERE = _place("taste-here")
KIND_AT_HOUR = _place("taste-home")  # the user's visits to the category at this hour
KIND_JUST_NOW = _place("taste-here")
KIND_NEXT = _place("sequence")  # the lift of this category after the last stop's
KIND_OWN_NEXT = _place("taste-home")  # the user's own moves to it from the last stop's
RHYTHM = _place("taste-home")  # whether its hours are those of the user's places
WIDTH = len(PLACE_GROUPS)

# The query as a whole.
PAUSE = _context("context")  # since the last check-in
PAUSE_MINUTES = _context("context")  # the same at two short scales
PAUSE_HOURS = _context("context")
PAUSE_EARLIER = _context("context")  # between the last two
USUAL_PAUSE = _context("context")
HOUR_SINE = _context("hours")
HOUR_COSINE = _context("hours")
WEEKEND = _context("hours")
SAME_DAY = _context("context")
HISTORY = _context("context")
HISTORY_HERE = _context("context")
SHARE_HERE = _context("context")  # near 1 for a local
PLACES_HERE = _context("context")
LAST_IS_HERE = _context("context")
LOCATED = _context("context")
NOVELTY = _context("habit")  # how often the user tries a new place
NOVELTY_HERE = _context("habit")
NOVELTY_LATELY = _context("habit")
STAYS_PUT = _context("habit")  # how often the user checks in twice running at one place
LAST_VISITS = _context("habit")  # the user's visits to the last stop
TRIP_STEPS = _context("trip")
TRIP_DAYS = _context("trip")
TRIPS = _context("trip")
ABSENCE = _context("trip")  # since the last check-in in this city
LAST_STEP = _context("geography")
USUAL_STEP = _context("geography")
STEP_AT_PAUSE = _context("geography")  # the user's usual step after a pause like this one
BUSTLE_NEAR = _context("geography")  # people at places around the last stop
BUSTLE_AROUND = _context("geography")
LAST_PEOPLE = _context("crowd")  # the last stop's profile
LAST_ARRIVAL_SHARE = _context("trip")
LAST_DEPARTURE_SHARE = _context("trip")
LAST_PAUSE_AFTER = _context("hours")
NEXT_TOTAL = _context("sequence")
MAINSTREAM = _context("taste-home")  # how popular the user's places are
SIGHTSEER = _context("taste-home")  # how much they draw tourists
CITY_PEOPLE = _context("crowd")
CITY_PLACES = _context("crowd")
STALENESS = _context("context")  # from the log's end to the request
WITHIN_LOG = _context("context")
CONTEXT_WIDTH = len(CONTEXT_GROUPS)
