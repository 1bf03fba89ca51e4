"""No row that an evaluation holds out moves a place."""

import numpy as np
import polars as pl
import pytest

from uptdnet import read_checkins
from uptdnet.data.stored import fingerprint
from uptdnet.evaluation.protocols import make_benchmark


@pytest.mark.parametrize("protocol", ["temporal", "paper"])
@pytest.mark.parametrize("validation", [False, True])
@pytest.mark.parametrize("cities", [None, ["Lisbon", "Madrid"]])
@pytest.mark.parametrize("detect_cities", [False, True])
def test_held_out_rows_cannot_outvote_the_training_rows(protocol, validation, cities, detect_cities, travellers):
    # A place that becomes popular at the very end: two early rows, and the last row of each of 20 users.
    rows = travellers.sort("time").with_columns(
        last=pl.col("user").is_last_distinct(), first=pl.col("user").is_first_distinct()
    )
    in_lisbon = pl.col("city") == "Lisbon"
    late, early = (pl.col(each) & in_lisbon for each in ("last", "first"))
    late, early = late & (late.cum_sum(reverse=True) <= 20), early & (early.cum_sum() <= 2)
    rows = rows.with_columns(late=late, poi=pl.when(late | early).then(pl.lit("new")).otherwise("poi"))

    def benchmark(lat, lon, city):
        given = {"lat": (38.72, lat), "lon": (-9.14, lon), "city": ("Lisbon", city)}
        placed = rows.with_columns(
            pl.when("late").then(pl.lit(lately)).when(poi="new").then(pl.lit(truly)).otherwise(each).alias(each)
            for each, (truly, lately) in given.items()
        )
        log = read_checkins(placed, detect_cities=detect_cities)
        assert log.places.cities[log.places.city[log.places.ids.number("new")]] == city
        return make_benchmark(log, protocol, cities=cities, validation=validation)

    honest, spoiled = benchmark(38.72, -9.14, "Lisbon"), benchmark(48.85, 2.35, "Paris")
    assert "new" in honest.train.places.ids.ids
    assert fingerprint(spoiled.log) == fingerprint(honest.log)
    assert np.array_equal(spoiled.trains, honest.trains)
    assert np.array_equal(spoiled.asked, honest.asked)
