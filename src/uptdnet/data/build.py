"""From usable rows and their places to a `Log`."""

import numpy as np
import polars as pl

from uptdnet.arrays import Array, Bools, Ints
from uptdnet.data.catalogue import Column, Places
from uptdnet.data.clock import MINUTE
from uptdnet.data.geo import zones_at
from uptdnet.data.log import Fixes, Log, repeats
from uptdnet.data.reading.layouts import DECLARED, MARKS, OTHER
from uptdnet.data.regions import Regions
from uptdnet.data.vocabulary import UNKNOWN, Vocabulary
from uptdnet.data.zones import from_wall_clock, offsets_at

# Where all but this share of the offsets agree with the place's zone, the rest are phones still on another clock.
_STRAY_OFFSETS = 0.001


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


def _fixes(rows: pl.Series, disputes: pl.DataFrame, stated: bool, regions: Regions | None) -> Fixes | None:
    said = rows.to_frame().with_row_index("kept").join(disputes, on="row", maintain_order="left")
    if not len(said):
        return None
    kept, lat, lon = (_array(each) for each in (said["kept"].cast(pl.Int64), said["lat"], said["lon"]))
    city = Column(*_numbered(said["city"]))
    return Fixes(rows=kept, lat=lat, lon=lon, city=city, cities_are_stated=stated, regions=regions)


def _marks(rows: pl.DataFrame, order: pl.Series, repeated: Bools) -> dict[str, Column]:
    """A check-in with repeats has the marks of the last one, so that the end of a session or trip is not lost."""
    if not (names := [each for each in MARKS if each in rows and rows[each].count()]):
        return {}
    last = rows["row"].search_sorted(order.filter(np.append(~repeated[1:], True)))
    return {each: Column(*_numbered(rows[each].gather(last))) for each in names}


def _times(
    rows: pl.DataFrame, zone: Ints, zones: list[str], timezone: str | None, notes: list[str]
) -> tuple[Ints, Ints]:
    """Each row's time in UTC, and its offset: the one given, or else that of the place's zone."""
    time, wall = _array(rows["time"]), ~rows["zoned"].to_numpy()
    has_offset, given = rows["offset"].is_not_null().to_numpy(), _array(rows["offset"].fill_null(0))
    shown = time[wall]
    if len(shown):
        clocks = (np.zeros(len(shown), np.int32), [timezone]) if timezone else (zone[wall], zones)
        time[wall] = from_wall_clock(shown, *clocks)
        taken = f"as {timezone}" if timezone else "as local time at the place; if they are not, give --timezone"
        notes.append(f"{len(shown):,} times have no zone and were taken {taken}.")
    elif timezone:
        notes.append(
            "Every time has a zone of its own, so --timezone changed nothing. If it is wrong, add --local-times."
        )
    offset = offsets_at(time, zone, zones)
    if not has_offset.any():
        notes.append("Local hours come from each place's time zone.")
        return time, offset
    source = rows["source"].to_numpy()
    turned = 2 * np.bincount(source, has_offset & (given == -offset) & (offset != 0)) > np.bincount(source, has_offset)
    if turned.any():
        given = np.where(turned[source], -given, given)
        notes.append("The offsets count behind UTC, as JavaScript's do, so their sign was turned.")
    if not timezone:  # An offset also tells the two passes of a repeated hour apart.
        time[wall] = np.where(has_offset[wall], shown - given[wall].astype(np.int64) * MINUTE, time[wall])
    differing = np.count_nonzero(has_offset & (given != offset))
    if 0 < differing <= _STRAY_OFFSETS * has_offset.sum():
        notes.append(
            f"Local hours come from the offset column, but for {differing:,} rows at odds with the place's zone."
        )
        return time, offset
    notes.append(
        "Local hours come from the offset column"
        + (f", which differs from the place's time zone in {differing:,} rows." if differing else ".")
    )
    return time, np.where(has_offset, given, offset)


def build_log(
    rows: pl.DataFrame,
    table: pl.DataFrame,
    disputes: pl.DataFrame,
    regions: Regions | None,
    timezone: str | None,
    dropped: dict[str, int],
    notes: list[str],
) -> Log:
    """`rows` has `row`, `source`, categorical `user` and `poi`, `time`, `zoned` and `offset`. See `place_table`."""
    table = table.with_columns(id=pl.col("poi").cast(pl.String)).sort("city", "id")
    places, place = build_places(table), positions(rows["poi"], table["poi"])
    users = rows.select(pl.col("user").unique()).with_columns(id=pl.col("user").cast(pl.String)).sort("id")
    time, offset = _times(rows, places.zone[place], places.zones.ids, timezone, notes)
    ordered = pl.DataFrame(
        {
            "user": positions(rows["user"], users["user"]),
            "time": time,
            "id": table["id"].rank("ordinal").gather(place),
            "offset": offset,
            "place": place,
            "row": rows["row"],
        }
    ).sort("user", "time", "id", "offset")
    user, time, offset, place = (ordered[each].to_numpy() for each in ("user", "time", "offset", "place"))
    repeated = repeats(place, time, user)
    exact = int(np.count_nonzero(repeated[1:] & (time[1:] == time[:-1])))
    repeat_counts = {"exact repeat": exact, "repeat within ten minutes": int(repeated.sum()) - exact}
    return Log(
        users=Vocabulary(users["id"]),
        places=places,
        user=user[~repeated],
        place=place[~repeated],
        time=time[~repeated],
        offset=offset[~repeated],
        fixes=_fixes(ordered["row"].filter(~repeated), disputes, table["has_city"].any(), regions),
        marks=_marks(rows, ordered["row"], repeated),
        dropped=dropped | {reason: count for reason, count in repeat_counts.items() if count},
        notes=tuple(notes),
    )
