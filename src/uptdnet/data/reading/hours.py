"""Clocks that are hours off: noticing them by the hours of the day, and setting them right."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from uptdnet.data.clock import HOUR, MINUTE
from uptdnet.data.log import Log
from uptdnet.data.reading.rows import Origin

# The per cent of check-ins in each local hour, about as Foursquare's and Gowalla's logs have them.
_USUAL_DAY = np.array([2, 1, 0.8, 0.5, 0.5, 1, 2, 4, 5, 5, 5, 5, 7, 7, 6, 5, 5, 7, 7, 7, 6, 4, 3, 3])
_FIT = np.log([np.roll(_USUAL_DAY, -shift) for shift in range(24)])  # by shift and hour
_NIGHT, _MOST_AT_NIGHT = slice(1, 6), 0.12  # Those logs have 2 to 8% then.
# By how much, in log-likelihood, a shifted day must fit better: for each row, and in all.
_GAIN_A_ROW, _LEAST_GAIN = 0.2, 12


def set_clocks(
    origins: Sequence[Origin], timezone: str | None, local: bool, shift: float, dates_alone: bool, notes: list[str]
) -> list[pl.Expr]:
    """`time` and `zoned`, by what a layout or the user knows of the times. A model file's are right already."""
    source, zoned = pl.col("source"), pl.col("zoned")
    is_fresh = source.is_in([number for number, origin in enumerate(origins) if not origin.is_model])
    in_utc = [number for number, origin in enumerate(origins) if origin.layout.in_utc]
    if in_utc and not (timezone or local or dates_alone):
        zoned |= source.is_in(in_utc)
        notes.append("Times with no zone were taken as UTC, as this data set has them. If not, give --local-times.")
    time = pl.col("time") + is_fresh.cast(pl.Int64) * round(shift * HOUR) if shift else pl.col("time")
    return [time, zoned & ~is_fresh if local else zoned]


def check_local_titles(origins: Sequence[Origin]) -> list[str]:
    """A doubt, if a column calls its times local and stamps them as UTC."""
    for origin in origins:
        if "time" in origin.fields and "local" in (title := origin.column("time")).lower():
            first = next(origin.table.batches({"time": origin.fields["time"]}), pl.DataFrame({"time": []}))["time"]
            if first.drop_nulls().cast(pl.String).str.contains(r"(?i)(z|utc|\+00:?0*|^\d{10,})$").mean() == 1:
                return [f"The column {title} has its times in UTC. If they are really local, add --local-times."]
    return []


def check_hours(log: Log) -> list[str]:
    """A doubt, if cities are busy at night and would keep usual hours on another clock."""
    counts = np.zeros((len(log.places.cities), 24), np.int64)
    for part in log.parts():
        np.add.at(counts.ravel(), part.city * 24 + (part.time // MINUTE + part.offset) // 60 % 24, 1)
    counts = np.vstack([counts, counts.sum(axis=0)])  # Small cities may show it only together.
    total, night, fit = counts.sum(axis=1), counts[:, _NIGHT].sum(axis=1), counts @ _FIT.T
    gain = fit.max(axis=1) - fit[:, 0]
    wrong = (night > _MOST_AT_NIGHT * total) & (gain > np.maximum(_GAIN_A_ROW * total, _LEAST_GAIN))
    wrong[:-1] &= total[:-1] >= 0.02 * len(log)  # A small city's rows may be those of one night owl.
    if not wrong.any():
        return []
    cities = sorted(np.flatnonzero(wrong[:-1]), key=lambda city: -total[city])
    worst, where = (
        (cities[0], ", ".join(log.places.cities[city] for city in cities[:5])) if cities else (-1, "this log")
    )
    return [
        f"The clock looks wrong in {where}: {night[worst] / total[worst]:.0%} of {total[worst]:,} check-ins fall "
        "between 01:00 and 06:00 local time. If local times are stamped as UTC, add --local-times. If times with no "
        "zone are UTC, add --timezone UTC. Or else move all times with --shift-hours: about "
        f"{(fit[worst].argmax() + 11) % 24 - 11} would fit a usual day best."
    ]
