"""Other methods' predictions of trips, in the layout of Chen, Ong and Xie's, for paired tests."""

import logging
import os
from dataclasses import replace
from itertools import compress
from typing import Any

import polars as pl

from uptdnet.errors import UptdnetError
from uptdnet.evaluation.trips import Trips, score

logger = logging.getLogger("uptdnet")

_COLUMNS = "traj", "method", "real", "rec"


def score_predictions(path: str | os.PathLike[str], trips: Trips) -> tuple[Trips, dict[str, Any]]:
    """The trips that all methods have predicted, and each method's figures for them.

    A row is matched by its trip's id and places, since ids restart in each city.
    """
    try:
        table = pl.read_csv(os.fspath(path), infer_schema=False, glob=False).select(_COLUMNS).fill_null("")
    except pl.exceptions.PolarsError:
        raise UptdnetError(f"{path} must be a CSV file with the columns {', '.join(_COLUMNS)}.") from None
    ids = trips.log.places.ids  # Where ids restart, reading has put the city before each.
    keys = [(trip.id, frozenset(ids[each].rpartition("/")[2] for each in trip.places)) for trip in trips.asked]
    found: dict[str, dict[tuple[str | None, frozenset[str]], tuple[float, float]]] = {}
    for trip, method, real, predicted in table.iter_rows():
        if len(places := real.split()) > 2:
            found.setdefault(method, {})[trip, frozenset(places)] = score(places[1:-1], predicted.split()[1:-1])
    shared = [bool(found) and all(key in scores for scores in found.values()) for key in keys]
    if not any(shared):
        raise UptdnetError(f"No trip of the log is predicted by all methods in {path}, by its id and its real places.")
    if not all(shared):
        logger.warning(f"Trips left out, since not every method in {path} predicts them: {shared.count(False):,}.")
    figures = {method: [scores[key] for key in compress(keys, shared)] for method, scores in found.items()}
    return replace(trips, asked=list(compress(trips.asked, shared))), figures
