"""Where things go in the report's drawings, in SVG units. The templates draw them."""

import math
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Floats
from uptdnet.data.geo import EARTH_RADIUS_KM
from uptdnet.report.case import Case
from uptdnet.report.sheet import Sheet

SIZE = np.array([520, 400])
_MARGIN = 34
_LABEL_GAP = 17
_MOST_DOTS = 1_500
_LEAST_KM = 0.5  # the extent of a trail that stays in one spot


class TrailMap(NamedTuple):
    dots: list[list[float]]  # the city's other public places
    path: list[list[float]]
    marks: list[tuple[str, list[float], list[float]]]  # text, its place, and where it is written
    bar_km: float
    bar_length: float


def _frame(points: Floats, least: float) -> tuple[Floats, float]:
    """The centre and the scale at which all points fit, the same on both axes."""
    extent = np.maximum(np.ptp(points, axis=0), least)
    return (points.min(axis=0) + points.max(axis=0)) / 2, float(((SIZE - 2 * _MARGIN) / extent).min())


def fitted(points: Floats) -> list[list[float]]:
    centre, scale = _frame(points, 1e-6)
    placed: list[list[float]] = ((points - centre) * scale + SIZE / 2).round(1).tolist()
    return placed


def _label_spots(points: Floats) -> Floats:
    """For each point, the nearest spot around it that keeps clear of the points and the earlier labels."""
    turn = np.arange(48)
    angle = turn * np.pi / 6 - np.pi / 3
    offsets = np.stack([np.cos(angle), np.sin(angle)], axis=1) * (_LABEL_GAP + 1) * (1 + turn // 12)[:, None]
    taken = points
    for point in points:
        spots = point + offsets  # (spot, 2)
        room = np.linalg.norm(spots[:, None] - taken, axis=-1).min(axis=1)
        inside = (np.abs(spots - SIZE / 2) < SIZE / 2 - _LABEL_GAP / 2).all(axis=1)
        taken = np.vstack([taken, spots[(np.minimum(room, _LABEL_GAP) * inside).argmax()]])
    return taken[len(points) :].round(1)


def trail_map(case: Case) -> TrailMap:
    """In kilometres from the answer, north up, with no coordinates."""
    places, answer = case.log.places, case.log.place[case.row]
    east = ((places.lon - places.lon[answer] + 180) % 360 - 180) * np.cos(np.radians(places.lat[answer]))
    km = EARTH_RADIUS_KM * np.radians(np.stack([east, places.lat[answer] - places.lat], axis=1))  # (place, 2)
    marked = list(case.marks)
    centre, scale = _frame(km[marked], _LEAST_KM)
    at = ((km - centre) * scale + SIZE / 2).round(1)
    in_view = case.public & ((at > 0) & (at < SIZE)).all(axis=1)
    longest = float(SIZE[0]) / 4 / scale
    bar_km = max(km for n in (1, 2, 5) if (km := n * 10 ** math.floor(math.log10(longest))) <= longest)
    return TrailMap(
        dots=at[in_view][:: int(in_view.sum()) // _MOST_DOTS + 1].tolist(),
        path=at[case.log.place[case.stops]].tolist(),
        marks=list(zip(case.marks.values(), at[marked].tolist(), _label_spots(at[marked]).tolist(), strict=True)),
        bar_km=bar_km,
        bar_length=round(bar_km * scale, 1),
    )


def axis(sheet: Sheet, column: str) -> tuple[float, float]:
    """The ends of an axis, in round steps, that holds a column's intervals, and zero if they are differences."""
    cells = sheet.figures(column)
    values = [value for cell in cells for value in (cell.value, *(cell.interval or ()))]
    values += [0] * any(cell.spelling.startswith("+") for cell in cells)
    return math.floor(min(values) * 20) / 20, math.floor(max(values) * 20 + 1) / 20
