"""Reading a log of check-ins: from files, tables or a database, through cleaning and cities, to a `Log`."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

import numpy as np
import polars as pl

from uptdnet import progress
from uptdnet.data.build import build_log
from uptdnet.data.cities import with_cities
from uptdnet.data.clock import DAY
from uptdnet.data.databases import is_address
from uptdnet.data.log import Log
from uptdnet.data.moments import DATE_ORDERS
from uptdnet.data.reading import rejects
from uptdnet.data.reading.checkins import Checkins
from uptdnet.data.reading.clashes import check_far_apart, part_restarted_ids
from uptdnet.data.reading.declared import check_opening_hours, read_declared
from uptdnet.data.reading.events import Events
from uptdnet.data.reading.hours import check_hours, check_local_titles, set_clocks
from uptdnet.data.reading.layouts import Layout, Wanted, layout_named, plain
from uptdnet.data.reading.members import without_members_own
from uptdnet.data.reading.models import is_model, read_stored, stored_log
from uptdnet.data.reading.places import check_not_swapped, place_table
from uptdnet.data.reading.rows import USABLE, Fault, Origin, RowReader, blame
from uptdnet.data.reading.sources import listed, path_of
from uptdnet.data.reading.sql import refuse_stray_addresses, run_queries
from uptdnet.data.reading.times import last_credible, with_days
from uptdnet.data.regions import Regions
from uptdnet.errors import UptdnetError, nearest_names

logger = logging.getLogger("uptdnet")
_DATES_ALONE = "The times are dates alone, so the order of a day's check-ins is unknown."


def _check_options(timezone: str | None, shift_hours: float, date_order: str | None, max_rejected: float) -> None:
    if timezone is not None and timezone not in (zones := available_timezones() - {"localtime", "Factory"}):
        raise UptdnetError(f"There is no time zone {timezone!r}. The nearest are: {nearest_names(timezone, zones)}.")
    if date_order is not None and date_order not in DATE_ORDERS:
        raise UptdnetError(f"There is no date order {date_order!r}. Give --date-order dmy, mdy or ymd.")
    if not -24 <= shift_hours <= 24:
        raise UptdnetError("--shift-hours takes a number from -24 to 24.")
    if not 0 <= max_rejected <= 1:
        raise UptdnetError("--max-rejected is a share of the rows. Give one from 0 to 1.")


def _refuse_overwriting(output: str | os.PathLike[str], inputs: list[Any]) -> None:
    files = [path_of(each) for each in inputs if isinstance(each, str | os.PathLike)]
    if Path(output).exists() and any(file.exists() and file.samefile(output) for file in files):
        raise UptdnetError(f"--rejected would overwrite {output}, which is being read. Give another file name.")
    if any(Path(output).resolve().is_relative_to(file.resolve()) for file in files):
        raise UptdnetError(f"--rejected would put {output} among the files being read. Give another folder.")
    rejects.check_destination(Path(output))


def _columns_used(origins: list[Origin], chosen: Mapping[str, str]) -> list[str]:
    """Notes on the columns that were taken under another name. Refuses a chosen column that no table has."""
    for each, name in chosen.items():
        if name and not any(plain(origin.column(each)) == plain(name) for origin in origins if each in origin.fields):
            titles = [title for origin in origins for title in origin.table.header[:200]]
            raise UptdnetError(f"There is no column {name!r}. The nearest names are: {nearest_names(name, titles)}.")
    renamed = dict.fromkeys(
        f"{each} from {origin.column(each)}"
        for origin in origins
        for each in origin.fields
        if plain(origin.column(each)) != plain(each)
    )
    return [f"Columns: {', '.join(renamed)}."] if renamed else []


def _read_rows(
    reader: RowReader,
    sources: list[Any],
    places: list[Any],
    chosen: Mapping[str, str],
    layout: Layout | None,
    events: Events,
) -> tuple[Checkins, pl.DataFrame, list[pl.DataFrame]]:
    """The rows of the check-ins, those of the tables of places, and the places of each model file."""
    models = [source for source in sources if is_model(source)]
    required: tuple[str, ...] = ("poi", "time") if chosen.get("user") == "" else ("user", "poi", "time")
    required += () if places or models else ("lat", "lon")
    tables = [source for source in sources if not is_model(source)]
    stored: list[pl.DataFrame] = []
    batches = reader.batches(tables, Wanted(False, required, chosen, layout, geometry=True), events.columns)
    rows = Checkins.of(chain(batches, *(read_stored(model, reader, chosen, stored) for model in models)))
    if not rows.parts:
        names = ", ".join(origin.table.name for origin in reader.origins) or "an empty list"
        raise UptdnetError(f"There are no check-ins in {names}. Give a log with at least one row.")
    rows.update(events.marker(rows.rows, reader.origins))
    located = models or any(origin.fields.keys() & {"lat", "geometry"} for origin in reader.origins)
    required = ("poi",) if located else ("poi", "lat", "lon")
    listing = reader.read(places, Wanted(True, required, chosen, layout, geometry=True))
    reader.notes += _columns_used(reader.origins, chosen)
    listing = rows.in_full(rows.rows.clear()).drop("user", "time") if listing is None else listing
    rows, listing = part_restarted_ids(rows, listing, reader.origins, reader.notes)
    return rows, listing, stored


def _finish_times(rows: Checkins, date_order: str | None, notes: list[str]) -> None:
    time, unread = with_days(rows.rows["day"], date_order, notes), blame({Fault.TIME: pl.col("time").is_null()})
    rows.update(lambda part: part.with_columns(time).drop("day").with_columns(unread))
    future = blame({Fault.FUTURE: pl.col("time") > last_credible(rows.rows["time"])})
    rows.update(lambda part: part.with_columns(future))


def _finished(log: Log, all_public: bool, store: str | os.PathLike[str] | None) -> Log:
    if store is not None:
        from uptdnet.live.merging import with_store

        before, log = len(log), with_store(log, store)
        logger.info(f"With the store's check-ins and deletions, {before:,} check-ins become {len(log):,}.")
        if not len(log):
            raise UptdnetError("The store has forgotten all of the log's users, so no check-in is left.")
    return replace(log, places=replace(log.places, listed=np.ones(len(log.places), bool))) if all_public else log


def _announce(log: Log, doubts: list[str]) -> None:
    dropped = ", ".join(f"{reason}: {count:,}" for reason, count in log.dropped.items())
    logger.info(
        f"Read {len(log) + sum(log.dropped.values()):,} rows and kept {len(log):,} (users: {len(log.users):,}, "
        f"places: {len(log.places):,}, cities: {len(log.places.cities):,})"
        + (f"; dropped {dropped}." if dropped else ".")
    )
    for doubt in doubts:
        logger.warning(doubt)


def read_checkins(
    source: Any,
    *,
    places: Any = None,
    query: str | None = None,
    places_query: str | None = None,
    visits: Mapping[str, Any] | None = None,
    all_visits: bool = False,
    columns: Mapping[str, str] | None = None,
    format: str | None = None,
    timezone: str | None = None,
    local_times: bool = False,
    shift_hours: float = 0,
    date_order: str | None = None,
    encoding: str | None = None,
    regions: str | os.PathLike[str] | None = None,
    detect_cities: bool = False,
    all_public: bool = False,
    rejected: str | os.PathLike[str] | None = None,
    max_rejected: float = 0.1,
    store: str | os.PathLike[str] | None = None,
) -> Log:
    """Read and clean check-ins from a path, a database's address, a pandas, Polars or Arrow table, or a list of those.

    A `Log` comes back as it is, and a model file gives the log that it was fitted on. The result's `dropped` and
    `notes` say what was left out and what was assumed.

    Args:
        places: Files or tables that give the places' coordinates, cities, categories, names and more.
        query: The SQL that selects the check-ins, where the source is `postgresql://…` or `sqlite:///FILE`.
        places_query: The SQL that selects a table of places from the same database.
        visits: Column to the values that mark a visit, in a table of several events: `{"event": ["checkin"]}`.
        all_visits: Take rows for visits although a column seems to call them views, cancellations or the like.
        columns: Field to column, for names that are not usual ones: `{"user": "member_no"}`.
        format: The layout of a file without a header, such as `"snap"`.
        timezone: The zone of times that state none. By default they are local to the place.
        local_times: Take times that claim to be UTC as what the local clock showed, or that of `timezone`.
        shift_hours: Hours to add to every time, for a clock that was off.
        date_order: `"dmy"`, `"mdy"` or `"ymd"`, for dates such as 01/02/24.
        encoding: For text that is neither Unicode nor Windows-1252.
        regions: A GeoJSON file whose polygons are the cities.
        detect_cities: Find metro areas from the coordinates, although there is a column of cities.
        all_public: Declare every place a venue. Residences, and places marked private, stay private.
        rejected: A CSV file to write the unusable rows to.
        max_rejected: The share of unusable rows above which reading stops.
        store: A live store, whose check-ins, places and deletions are applied to the log.
    """
    options = query, places_query, visits, columns, format, date_order, encoding, regions, detect_cities, rejected
    as_it_is = places is None and not any([*options, timezone, local_times, shift_hours])
    sources, places, chosen = listed(source), listed(places), dict(columns or {})
    refuse_stray_addresses([*(each for each in sources if not is_address(each)), *places, regions, rejected])
    if as_it_is and len(sources) == 1 and is_model(sources[0]):
        source = stored_log(sources[0])
        _announce(source, [])
    if isinstance(source, Log):
        if not as_it_is:
            raise UptdnetError("This log has been read already. Give the options with its files or tables instead.")
        return _finished(source, all_public, store)
    _check_options(timezone, shift_hours, date_order, max_rejected)
    if rejected:
        _refuse_overwriting(rejected, [*sources, *places, regions])
    if regions and detect_cities:
        raise UptdnetError("--regions and --detect-cities are two ways to find cities. Give one of them.")
    if regions or detect_cities:
        chosen["city"] = ""
    areas, layout = Regions(regions) if regions else None, layout_named(format) if format else None
    notes: list[str] = []
    doubts: list[str] = []  # notes that are also warnings
    reader, events = RowReader(encoding, notes, doubts=doubts), Events(visits, all_visits)
    rows, listing, stored = _read_rows(
        reader, *run_queries(sources, places, query, places_query), chosen, layout, events
    )
    insisted = bool(chosen.keys() & {"lat", "lon", "geometry"})
    tables = [rows, *map(Checkins.of_places, [listing, *stored])]
    for each in tables[:2]:
        doubts += check_not_swapped(each, reader.origins, insisted)
    _finish_times(rows, date_order, notes)

    progress.step("Finding places and cities")
    distinct, listing = (read_declared(each, reader.origins, doubts) for each in (rows.distinct(), listing))
    believed = partial(without_members_own, distinct, rows.rows, origins=reader.origins, doubts=doubts)
    table, disputes = place_table(distinct, listing, stored, believed)
    del distinct, believed  # Where each row has a position of its own, they are as large as the log.
    doubts += check_far_apart(tables, table, reader.origins, insisted) + check_opening_hours(table)
    table = with_cities(table, areas, notes, doubts) if len(table) else table
    within = table.drop_nulls("city")
    unknown, outside = (~pl.col("poi").is_in(each["poi"].implode()) for each in (table, within))
    faults = {Fault.NO_POSITION: unknown, Fault.OUTSIDE: outside}
    details = {fault: rows.details.select(holds.arg_true()).to_series().implode() for fault, holds in faults.items()}
    unplaced = blame({fault: pl.col("detail").is_in(each) for fault, each in details.items()})
    rows.update(lambda part: part.with_columns(unplaced))
    listing = listing.with_columns(blame(faults))
    dropped = rejects.account(rows.rows, listing, reader.origins, rejected, max_rejected, doubts)
    dates_alone = all((part["time"] % DAY == 0).all() for part in rows.parts)
    clocks = set_clocks(reader.origins, timezone, local_times, shift_hours, dates_alone, notes)
    rows.update(lambda part: part.with_columns(clocks).drop("line").filter(USABLE))
    doubts += [] if local_times or shift_hours else check_local_titles(reader.origins)
    reader.origins.clear()  # They hold the files' bytes.

    progress.step("Ordering check-ins")
    log = build_log(rows, within, disputes, areas, timezone, dropped, notes)
    doubts += [_DATES_ALONE] if dates_alone else check_hours(log)
    log = replace(log, notes=(*doubts, *log.notes))
    _announce(log, doubts)
    return _finished(log, all_public, store)
