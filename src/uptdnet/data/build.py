"""From usable rows and their places to a `Log`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from uptdnet import progress
from uptdnet.arrays import Array, Ints
from uptdnet.data.catalogue import Column, Places
from uptdnet.data.clock import MINUTE
from uptdnet.data.geo import zones_at
from uptdnet.data.log import Fixes, Log, repeats
from uptdnet.data.reading.checkins import ROWS_AT_ONCE, Checkins, usable_counts
from uptdnet.data.reading.layouts import DECLARED, MARKS, OTHER
from uptdnet.data.regions import Regions
from uptdnet.data.vocabulary import UNKNOWN, Vocabulary
from uptdnet.data.zones import from_wall_clock, offsets_at

# Where all but this share of the offsets agree with the place's zone, the rest are phones still on another clock.
_STRAY_OFFSETS = 0.001
_COLUMNS = {"user": np.int32, "place": np.int32, "time": np.int64, "offset": np.int32}
_MARKS = pl.selectors.by_name(MARKS, require_all=False)


def _array(values: pl.Series) -> Array:
    return values.to_numpy(writable=True)


def _numbered(texts: pl.Series) -> tuple[Vocabulary, Ints]:
    ids = texts.unique().drop_nulls().cast(pl.String).sort()
    return Vocabulary(ids.to_list()), _array(texts.cast(pl.Enum(ids)).to_physical().cast(pl.Int32).fill_null(UNKNOWN))


def texts_of(column: Column) -> pl.Series:
    return pl.Series([*column.values.ids, None], dtype=pl.String).gather(column.numbers)  # The last is for UNKNOWN.


def positions(ids: pl.Series, listed: pl.Series) -> Ints:
    """Where each of `ids` stands in `listed`. Both are categorical, so no text is compared."""
    codes = listed.to_physical().to_numpy()
    position = np.zeros(codes.max(initial=0) + 1, np.int32)
    position[codes] = np.arange(len(codes))
    return np.asarray(position[ids.to_physical().to_numpy()])


def build_places(table: pl.DataFrame) -> Places:
    cities, city = _numbered(table["city"])
    pairs = table.select(pl.col("categories").fill_null([None])).with_row_index("place").explode("categories")
    categories, category = _numbered(pairs["categories"])
    is_first = _array(pairs["place"].is_first_distinct())
    texts = (each for each in table if each.name.startswith(OTHER) or each.name in ("kind", "opening_hours"))
    columns = {each.name.removeprefix(OTHER): Column(*_numbered(each)) for each in texts if each.count()}
    known = table["zone"] if "zone" in table else pl.repeat(None, len(table), dtype=pl.String, eager=True)
    lat, lon = (table[each].filter(known.is_null()).to_numpy() for each in ("lat", "lon"))
    zones, zone = _numbered(known.scatter(known.is_null().arg_true(), zones_at(lat=lat, lon=lon)))
    return Places(
        ids=Vocabulary(table["id"].to_list()),
        lat=_array(table["lat"]),
        lon=_array(table["lon"]),
        city=city,
        category=category[is_first],
        other_categories=np.array([pairs["place"].to_numpy()[~is_first], category[~is_first]], np.int32),
        zone=zone,
        name=table["name"].to_list(),
        listed=_array(table["listed"]),
        private=_array(table["private"].cast(pl.Int8).fill_null(UNKNOWN)),
        closed=_array(table["closed"].fill_null(False)),
        columns=dict(sorted(columns.items())),
        cities=cities,
        categories=categories,
        zones=zones,
    )


def table_of(places: Places) -> pl.DataFrame:
    """What `build_places` would make these of."""
    owner, category = np.hstack([[np.arange(len(places)), places.category], places.other_categories])
    pairs = pl.DataFrame({"owner": owner, "category": texts_of(Column(places.categories, category))})
    return pl.DataFrame(
        {
            "id": pl.Series(places.ids.ids, dtype=pl.String),
            "lat": places.lat,
            "lon": places.lon,
            "city": texts_of(Column(places.cities, places.city)),
            "categories": pairs.group_by("owner", maintain_order=True).agg("category")["category"],
            "name": pl.Series(places.name, dtype=pl.String),
            "listed": places.listed,
            "private": pl.Series(places.private).replace(UNKNOWN, None).cast(pl.Boolean),
            "closed": places.closed,
            **{
                (title if title in DECLARED else OTHER + title): texts_of(each)
                for title, each in places.columns.items()
            },
        }
    )


def _fixes(rows: pl.DataFrame, disputes: pl.DataFrame, stated: bool, regions: Regions | None) -> Fixes | None:
    said = rows.join(disputes.select("detail", "lat", "lon", "city"), on="detail", maintain_order="left")
    if not len(said):
        return None
    kept, lat, lon = (_array(each) for each in (said["kept"].cast(pl.Int64), said["lat"], said["lon"]))
    city = Column(*_numbered(said["city"]))
    return Fixes(rows=kept, lat=lat, lon=lon, city=city, cities_are_stated=stated, regions=regions)


def _with_zones(rows: pl.DataFrame, zone: Ints, zones: list[str], timezone: str | None) -> pl.DataFrame:
    """With the `usual` offset of the place's zone, and with times in UTC but for those that their own offset places."""
    time, wall, zone = _array(rows["time"]), ~rows["zoned"].to_numpy(), zone[rows["detail"].to_numpy()]
    if len(shown := time[wall]):
        clocks = (np.zeros(len(shown), np.int32), [timezone]) if timezone else (zone[wall], zones)
        time[wall] = from_wall_clock(shown, *clocks)
        rows = rows.with_columns(time=pl.when(_by_own_offset(timezone)).then("time").otherwise(pl.Series(time)))
    return rows.with_columns(usual=offsets_at(time, zone, zones).astype(np.int16))


def _by_own_offset(timezone: str | None) -> pl.Expr:
    """An offset also tells the two passes of a repeated hour apart."""
    return ~pl.col("zoned") & pl.col("offset").is_not_null() & (not timezone)


def _times(rows: pl.LazyFrame, timezone: str | None, notes: list[str]) -> dict[str, pl.Expr]:
    """Each row's time in UTC, and its offset: the one given, or else that of the place's zone."""
    given, usual = pl.col("offset"), pl.col("usual").cast(pl.Int32)
    walls, offsets = rows.select((~pl.col("zoned")).sum(), given.count()).collect().row(0)
    if walls:
        taken = f"as {timezone}" if timezone else "as local time at the place; if they are not, give --timezone"
        notes.append(f"{walls:,} times have no zone and were taken {taken}.")
    elif timezone:
        notes.append(
            "Every time has a zone of its own, so --timezone changed nothing. If it is wrong, add --local-times."
        )
    if not offsets:
        notes.append("Local hours come from each place's time zone.")
        return {"time": pl.col("time"), "offset": usual}
    opposite = rows.group_by("source").agg(turned=2 * ((given == -usual) & (usual != 0)).sum() > given.count())
    if len(turned := opposite.filter("turned").collect()["source"]):
        given = pl.when(pl.col("source").is_in(turned.implode())).then(-given).otherwise(given)
        notes.append("The offsets count behind UTC, as JavaScript's do, so their sign was turned.")
    time = pl.col("time") - pl.when(_by_own_offset(timezone)).then(given.cast(pl.Int64) * MINUTE).otherwise(0)
    differing = rows.select((given != usual).sum()).collect().item()
    if 0 < differing <= _STRAY_OFFSETS * offsets:
        notes.append(
            f"Local hours come from the offset column, but for {differing:,} rows at odds with the place's zone."
        )
        return {"time": time, "offset": usual}
    notes.append(
        "Local hours come from the offset column"
        + (f", which differs from the place's time zone in {differing:,} rows." if differing else ".")
    )
    return {"time": time, "offset": given.fill_null(usual)}


def _users(rows: Checkins) -> pl.DataFrame:
    """Each `user` with their `count` of rows, in order of `id`."""
    users = pl.concat(part["user"].unique() for part in rows.parts).unique().to_frame()
    code = users["user"].to_physical().to_numpy()
    count = usable_counts(rows.rows, "user", code.max() + 1)[code]
    return users.with_columns(id=pl.col("user").cast(pl.String), count=count).sort("id")


def _by_users(rows: Checkins, users: pl.DataFrame, times: dict[str, pl.Expr]) -> Iterator[pl.DataFrame]:
    """The rows with their users' numbers, a range of users at a time. Each range takes the memory that rows give up."""
    range_of = ((users["count"].cum_sum() - 1) // ROWS_AT_ONCE).to_numpy()
    ranges = defaultdict(list)
    for part in rows.drained():
        user = positions(part["user"], users["user"])
        part = part.select("detail", _MARKS, **times, user=user, range=range_of[user])
        for key, piece in part.partition_by("range", as_dict=True, include_key=False).items():
            ranges[key].append(piece)
    for key in progress.track(sorted(ranges), "Ordering check-ins"):
        yield pl.concat(ranges.pop(key), rechunk=True)


def _ordered(rows: pl.DataFrame, rank: Ints, dropped: Counter[str]) -> pl.DataFrame:
    """Without repeats. A check-in has the marks of its last one, so that the end of a session or trip is not lost."""
    rows = rows.with_columns(id=rank[rows["detail"].to_numpy()]).sort("user", "time", "id", "offset")
    place, time, user = (rows[each].to_numpy() for each in ("id", "time", "user"))
    repeated = repeats(place, time, user)
    exact = int(np.count_nonzero(repeated[1:] & (time[1:] == time[:-1])))
    dropped.update({"exact repeat": exact, "repeat within ten minutes": int(repeated.sum()) - exact})
    marks = (each.filter(np.append(~repeated[1:], True)) for each in rows.select(_MARKS))
    return rows.drop("id").filter(~repeated).with_columns(marks)


def build_log(
    rows: Checkins,
    table: pl.DataFrame,
    disputes: pl.DataFrame,
    regions: Regions | None,
    timezone: str | None,
    dropped: dict[str, int],
    notes: list[str],
) -> Log:
    """Uses up `rows`, which are all usable. See `place_table` for `table` and `disputes`."""
    table = table.with_columns(id=pl.col("poi").cast(pl.String)).sort("city", "id")
    found = rows.details.select("poi").join(table.with_row_index("place"), "poi", "left", maintain_order="left")
    places, place = build_places(table), _array(found["place"].fill_null(0).cast(pl.Int32))  # by detail
    zone, rank = places.zone[place], _array(table["id"].rank("ordinal"))[place]
    rows.update(lambda part: _with_zones(part, zone, places.zones.ids, timezone))
    users, counts = _users(rows), Counter(dropped)
    times, size = _times(rows.rows.lazy(), timezone, notes), int(users["count"].sum())
    columns: dict[str, Any] = {each: np.empty(size, kind) for each, kind in _COLUMNS.items()}
    end, marks, fixes = 0, [], []
    is_disputed = np.isin(np.arange(len(place)), disputes["detail"].to_numpy())
    for some in _by_users(rows, users, times):
        some = _ordered(some, rank, counts).with_row_index("kept", end)
        start, end, detail = end, end + len(some), some["detail"].to_numpy()
        for each, column in columns.items():
            column[start:end] = place[detail] if each == "place" else some[each].to_numpy()
        marks.append(some.select(_MARKS))
        fixes.append(some.select("kept", "detail").filter(is_disputed[detail]))
    return Log(
        users=Vocabulary(users["id"]),
        places=places,
        **{each: column[:end] for each, column in columns.items()},
        fixes=_fixes(pl.concat(fixes), disputes, table["has_city"].any(), regions),
        marks={each.name: Column(*_numbered(each)) for each in pl.concat(marks) if each.count()},
        dropped=dict(+counts),
        notes=tuple(notes),
    )
