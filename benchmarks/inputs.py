"""The logs, models and requests that the parts measure with."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import uptdnet
from benchmarks.measure import Cost, command
from uptdnet.data.clock import to_iso
from uptdnet.data.towns import towns

REAL = {"washington": "Foursquare_Washington_Baltimore.csv", "gowalla": "gowalla_1000_users.csv.gz"}
# Users, places, cities and check-ins.
SYNTHETIC = {
    "million": (10_000, 500_000, 200, 1_000_000),
    "ten-million": (100_000, 500_000, 200, 10_000_000),
    "quoted": (100_000, 500_000, 200, 10_000_000),
    "metropolis": (10_000, 270_000, 2, 1_000_000),
}
HEAVY_USER = "heavy"
_HEAVY_CHECKINS = 20_000
_SMOKE_DIVISOR = 200


def _on_real_ground(rows: pl.DataFrame) -> pl.DataFrame:
    """Move each made-up city to one of the world's largest, so that finding cities and time zones has its real cost."""
    moved = []
    for own, real in (("lat", towns().lat), ("lon", towns().lon)):
        centres = rows.group_by("city").agg(pl.col(own).mean()).sort("city")
        shifts = {city: town - at for (city, at), town in zip(centres.iter_rows(), real.tolist(), strict=False)}
        moved.append((pl.col(own) + pl.col("city").replace_strict(shifts)).round(6))
    return rows.with_columns(moved)


def _generate(users: int, places: int, cities: int, checkins: int, heavy_checkins: int) -> pl.DataFrame:
    rows = uptdnet.synthetic_checkins(users, places, cities, checkins, seed=7)
    merged = [f"u{number}" for number in range(heavy_checkins * users // checkins + 1)]
    heavy = pl.when(pl.col("user").is_in(merged)).then(pl.lit(HEAVY_USER)).otherwise("user")
    return _on_real_ground(rows).with_columns(user=heavy)


@dataclass(frozen=True)
class Bench:
    data: Path | None  # where the real logs are
    cache: Path  # kept between runs: generated logs and the peer's environment
    work: Path  # for this run alone: fitted models
    model: str
    peer_epochs: int
    smoke: bool

    @property
    def seconds(self) -> float:
        """How long to repeat something quick."""
        return 0.05 if self.smoke else 1.0

    @property
    def repeats(self) -> int:
        return 1 if self.smoke else 5

    def log(self, name: str) -> Path:
        if name in REAL and not self.smoke:
            for path in (self.data / "data" / REAL[name], self.data / REAL[name]) if self.data else ():
                if path.exists():
                    return path
            raise FileNotFoundError(f"This part needs {REAL[name]}. Name its folder with --data.")
        if name == "hundred-million":
            return self._tenfold(self.log("ten-million"))
        users, places, cities, checkins = SYNTHETIC.get(name, SYNTHETIC["metropolis"])
        divisor = _SMOKE_DIVISOR if self.smoke else 1
        size = users // divisor, places // divisor, min(cities, 3) if self.smoke else cities, checkins // divisor
        path = self.cache / f"{name}-{'-'.join(map(str, size))}.csv"
        if not path.exists():
            rows, draft = _generate(*size, _HEAVY_CHECKINS // divisor), path.with_suffix(f".{os.getpid()}")
            rows, quoting = (rows.drop("city"), "always") if name == "quoted" else (rows, "necessary")
            rows.write_csv(draft, datetime_format="%Y-%m-%dT%H:%M:%SZ", quote_style=quoting)
            draft.replace(path)
        return path

    def _tenfold(self, log: Path) -> Path:
        """Ten people for each one in the log, a week apart, as a folder of Parquet files."""
        folder = self.cache / f"tenfold-{log.stem}"
        if not folder.exists():
            (draft := folder.with_suffix(f".{os.getpid()}")).mkdir()
            rows = pl.read_csv(log, try_parse_dates=True)
            for copy in range(10):
                changed = pl.col("user") + f"-{copy}", pl.col("time") - pl.duration(weeks=copy)
                rows.with_columns(changed).write_parquet(draft / f"part-{copy}.parquet")
            draft.replace(folder)
        return folder

    def fitted(self, name: str) -> tuple[Path, Cost]:
        """The model file of a whole log, and what `uptdnet fit` took to make it. A run fits each log once."""
        path, cost = self.work / f"{name}.uptd", self.work / f"{name}.json"
        if not cost.exists():
            cost.write_text(json.dumps(command("fit", self.log(name), "--model", self.model, "--output", path)))
        return path, Cost(*json.loads(cost.read_text()))


def requests_at(log: uptdnet.Log, rows: np.ndarray) -> list[dict[str, Any]]:
    """What the users of these rows would have asked, just before they checked in."""
    cities = log.places.cities
    return [
        {"user": log.users[log.user[row]], "city": cities[log.city[row]], "time": to_iso(log.time[row])} for row in rows
    ]


def visitors_requests(log: uptdnet.Log, count: int, city: int | None = None) -> list[dict[str, Any]]:
    """A fixed sample of visitors' requests, in one city or in all."""
    rows = log.away & (log.user != log.users.number(HEAVY_USER)) & (True if city is None else log.city == city)
    return requests_at(log, np.random.default_rng(0).choice(np.flatnonzero(rows), count))


def day_requests(log: uptdnet.Log, count: int, **fields: Any) -> list[dict[str, Any]]:
    """Visitors' requests for plans in the largest city, from ten in the morning. `until` is a time of day."""
    requests = visitors_requests(log, count, largest_city(log))
    timed = [each | {"time": each["time"][:10] + "T10:00"} | fields for each in requests]
    return [each | {"until": each["time"][:11] + each["until"]} if "until" in each else each for each in timed]


def history_of(log: uptdnet.Log, rows: Any) -> list[dict[str, Any]]:
    """Rows as a request's `history`."""
    places = log.places
    return [
        {
            "poi": places.ids[place],
            "time": to_iso(time),
            "lat": places.lat.item(place),
            "lon": places.lon.item(place),
            "city": places.cities[places.city[place]],
        }
        for place, time in zip(log.place[rows].tolist(), log.time[rows].tolist(), strict=True)
    ]


def largest_city(log: uptdnet.Log) -> int:
    return int(np.diff(log.places.city_starts).argmax())
