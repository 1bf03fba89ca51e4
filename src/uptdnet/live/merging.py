"""A log and live changes as one log, by the rules that reading applies to files."""

import os
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from uptdnet.arrays import Ints
from uptdnet.data.build import build_places, positions, table_of, texts_of
from uptdnet.data.catalogue import Column, Places
from uptdnet.data.cities import with_cities
from uptdnet.data.extend import extended
from uptdnet.data.log import Log
from uptdnet.data.reading.categories import BEFORE_ITEM
from uptdnet.data.reading.places import place_table
from uptdnet.data.reading.rows import FAULTS, RowReader
from uptdnet.live.changes import DETAILS, Changes, details_of, hashed
from uptdnet.live.checking import is_residence
from uptdnet.live.store import Store

_NUMBERS = {"time": pl.Int64, "offset": pl.Int32, "lat": pl.Float64, "lon": pl.Float64, "private": pl.Int8}
_SCHEMA = {each: _NUMBERS.get(each, pl.String) for each in ("user", "poi", "time", "offset", *DETAILS)}
_ROWS_AT_ONCE = 1_000  # Other threads wait while Python's rows become columns.


def _usable(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(fault=pl.lit(None, FAULTS))


def _until(users: list[str], forgotten: dict[str, int]) -> Ints:
    return np.array([forgotten.get(hashed(user), np.iinfo(np.int64).min) for user in users], np.int64)


def without_forgotten(log: Log, forgotten: dict[str, int]) -> Log:
    """Their rows go, and so does any place that only they had told of."""
    if not forgotten or (kept := log.time > _until(log.users.ids, forgotten)[log.user]).all():
        return log
    users, user = log.users.keep_used(log.user[kept])
    places, place = log.places.keep_used(np.append(log.place[kept], np.flatnonzero(log.places.listed)))
    return Log(
        users=users, places=places, user=user, place=place[: len(user)], time=log.time[kept], offset=log.offset[kept]
    )


def rows_of(log: Log) -> pl.DataFrame:
    """A log's check-ins, as if they had been written live."""
    details = [(poi, *details_of(log.places, place)) for place, poi in enumerate(log.places.ids.ids)]
    places = pl.DataFrame(details, {each: _SCHEMA[each] for each in ("poi", *DETAILS)}, orient="row")
    user = pl.Series(log.users.ids, dtype=pl.String).gather(log.user)
    return places[log.place].with_columns(user=user, time=log.time, offset=log.offset).select(*_SCHEMA)


class Merger:
    """Gathers changes. `merged` depends on what was gathered, and not on the order or on earlier calls."""

    def __init__(self, base: Log) -> None:
        self._base, self._types = base, RowReader(None, []).types
        self._typed: dict[Any, Any] = {each: self._types[each] for each in ("user", "poi", "city", "category", "name")}
        self._rows = [pl.DataFrame(schema=_SCHEMA).cast(self._typed)]
        self._changes, self._has_forgotten = Changes(), False
        self._catalogue: tuple[int, Places, pl.DataFrame] | None = None  # with how many rows it was made of

    def add_rows(self, rows: pl.DataFrame) -> None:
        self._rows.append(rows.cast(self._typed))

    def add(self, changes: Changes) -> None:
        for start in range(0, len(changes.checkins), _ROWS_AT_ONCE):
            columns = zip(*changes.checkins[start : start + _ROWS_AT_ONCE], strict=True)
            typed = (pl.Series(name, each, kind) for (name, kind), each in zip(_SCHEMA.items(), columns, strict=True))
            self.add_rows(pl.DataFrame(list(typed)))
        self._changes.include(replace(changes, checkins=[]))
        self._has_forgotten |= bool(changes.forgotten)
        if changes.places or changes.forgotten:
            self._catalogue = None

    @property
    def forgotten(self) -> dict[str, int]:
        return self._changes.forgotten

    @cached_property
    def _table(self) -> pl.DataFrame:
        places = self._base.places
        zone = texts_of(Column(places.zones, places.zone))
        table = table_of(places).with_columns(zone=zone, poi=pl.col("id").cast(self._types["poi"]))
        return table.with_row_index("was")

    def _listing(self) -> pl.DataFrame:
        updates = [{"poi": poi} | fields for poi, fields in self._changes.places.items()]
        known = {"poi": pl.String, "private": pl.Boolean, "closed": pl.Boolean, "lat": pl.Float64, "lon": pl.Float64}
        titles = {"city", "category", "name", *known, *(title for each in updates for title in each)}
        listing = pl.DataFrame(updates, {title: known.get(title, pl.String) for title in sorted(titles)})
        return _usable(listing.cast({each: kind for each, kind in self._typed.items() if each != "user"}))

    def _with_changed_places(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The whole table, with the places that these rows or an update tell of made afresh."""
        table, listing = self._table, self._listing()
        is_changed = pl.col("poi").is_in(pl.concat([rows["poi"], listing["poi"]]).unique().implode())
        stored = table.filter(is_changed).with_columns(
            category=BEFORE_ITEM + pl.col("categories").list.join(BEFORE_ITEM)
        )
        stored = stored.cast({each: self._types[each] for each in ("city", "category", "name")})
        rows = _usable(rows.with_columns(pl.col("private").cast(pl.Boolean), count=1)).with_row_index("detail")
        changed = place_table(rows, listing, [stored])[0].drop("has_city")
        # To close or rename a place is not to declare it a venue. To give its position is.
        listed = pl.concat([stored.filter("listed")["poi"], listing.drop_nulls("lat")["poi"]])
        changed = changed.with_columns(listed=pl.col("poi").is_in(listed.implode()), id=pl.col("poi").cast(pl.String))
        changed = changed.join(stored.select("poi", "was"), on="poi", how="left")
        whole = pl.concat([table.filter(~is_changed), changed], how="diagonal")
        if not set(changed["city"].unique()) <= set(self._base.places.cities.ids):
            whole = with_cities(whole.sort("id"), None, [], [])
        return whole.sort("city", "id")

    def _places(self, rows: pl.DataFrame) -> tuple[Places, pl.DataFrame]:
        """A check-in changes nothing of a place in the log, unless it shows it to be private."""
        homes = [each for each in rows["category"].unique().drop_nulls() if is_residence(each)]
        hides = (pl.col("private") == 1) | pl.col("category").cast(pl.String).is_in(homes)
        telling = rows.filter(~pl.col("poi").is_in(self._table["poi"].implode()) | hides)
        if not (len(telling) or self._changes.places):
            return self._base.places, self._table
        if self._catalogue is None or self._catalogue[0] != len(telling):
            table = self._with_changed_places(telling)
            self._catalogue = len(telling), build_places(table), table.select("poi", "id", "was")
        return self._catalogue[1:]

    def merged(self) -> Log:
        rows, forgotten = pl.concat(self._rows, rechunk=True), self.forgotten
        if self._has_forgotten:
            self._base, self._has_forgotten = without_forgotten(self._base, forgotten), False
            vars(self).pop("_table", None)
            users = rows["user"].unique()
            until = _until(users.cast(pl.String).to_list(), forgotten)[positions(rows["user"], users)]
            rows = rows.filter(rows["time"].to_numpy() > until)
        self._rows = [rows]
        if not (len(rows) or self._changes.places):
            return self._base
        return extended(self._base, rows, *self._places(rows))


def joined(log: Log, *others: Log) -> Log:
    """All of their check-ins. A place is as the first log has it."""
    merger = Merger(log)
    for each in others:
        merger.add_rows(rows_of(each))
    return merger.merged()


def with_store(log: Log, address: str | os.PathLike[str]) -> Log:
    """With the store's check-ins and places, and without the users that it has forgotten."""
    merger = Merger(log)
    with closing(Store(address)) as store:
        version = store.read(merger.add)
    return replace(merger.merged(), store=(store.id, version))
