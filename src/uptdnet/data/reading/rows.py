"""Typed rows from tables, each with its source, its line and the first reason why it cannot be used."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from itertools import islice
from typing import Any, TypeAlias

import polars as pl

from uptdnet import progress
from uptdnet.data.reading import cells, geometry, times
from uptdnet.data.reading.layouts import DECLARED, EVENT, MARKS, OTHER, Layout, Wanted, plain
from uptdnet.data.reading.sources import blaming, open_tables
from uptdnet.data.reading.table import Table


class Fault(StrEnum):
    BROKEN = "malformed line"
    NO_USER = "no user id"
    NO_PLACE = "no place id"
    ROUNDED_ID = "id rounded by a spreadsheet or a float"
    TIME = "unreadable time"
    FUTURE = "time far in the future"
    UNREADABLE_POSITION = "unreadable coordinates"
    IMPOSSIBLE_POSITION = "impossible coordinates"
    NULL_ISLAND = "coordinates at 0,0"
    NO_POSITION = "no coordinates"
    OUTSIDE = "outside the regions"
    NO_VISIT = "not a visit"


USABLE = pl.col("fault").is_null()
_NAMED_UTC = re.compile(r"utc(?!\s*[+-]\d)", re.IGNORECASE)  # as in `utcTimestamp` or `Time (UTC)`
FAULTS = pl.Enum(Fault)
# The tags that say what a place of OpenStreetMap is. An export of places has one of the first three.
_OSM_KEYS = ("amenity", "tourism", "leisure", "shop", "historic", "natural", "office", "railway", "aeroway", "building")
_EventColumns: TypeAlias = Callable[[Sequence[str]], dict[str, int]]  # finds them in a header
_THREADS, _ROWS_A_REPORT = 2, 2_000_000
_ONLY_USER = "me"  # of a log without that column


def blame(faults: Mapping[Fault, pl.Expr]) -> pl.Expr:
    """The column `fault`, with the first of these that holds wherever it has none yet."""
    return pl.coalesce("fault", *(pl.when(holds).then(pl.lit(fault.value, FAULTS)) for fault, holds in faults.items()))


@dataclass(frozen=True)
class Origin:
    """A table that was read, and where its fields were."""

    table: Table
    fields: dict[str, int]
    layout: Layout
    chosen: Mapping[str, str]  # see `Wanted`
    path: str  # with the table's name
    is_model: bool = False

    def column(self, name: str) -> str:
        return self.table.header[self.fields[name]].strip()

    def is_chosen(self, name: str) -> bool:
        """Whether the user named the column that was taken for a field."""
        return name in self.chosen and plain(self.chosen[name]) == plain(self.column(name))


def _text_types() -> dict[str, pl.Categorical]:
    """Each id and label is held once, however many rows repeat it."""
    texts = ("user", "poi", "city", "category", "name", "day", EVENT, *DECLARED, *MARKS)
    return {each: pl.Categorical(pl.Categories.random()) for each in texts}


def _in_threads(
    work: Callable[[pl.DataFrame], pl.DataFrame], batches: Iterator[pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    """As `map`, but a batch is worked on while the next is parsed. A table of one batch starts no thread."""
    yield from map(work, islice(batches, 1))
    with ThreadPoolExecutor(_THREADS) as pool:
        pending = [pool.submit(work, batch) for batch in islice(batches, _THREADS)]
        while pending:
            pending += [pool.submit(work, batch) for batch in islice(batches, 1)]
            yield pending.pop(0).result()


@dataclass
class RowReader:
    """Reads check-ins and places into frames whose ids can be compared."""

    encoding: str | None
    notes: list[str]
    origins: list[Origin] = field(default_factory=list)  # A row's `source` is a position here.
    types: dict[str, pl.Categorical] = field(default_factory=_text_types)
    is_quiet: bool = False
    doubts: list[str] = field(default_factory=list)  # notes that are also warnings
    _exports: dict[int | tuple[str, ...], int] = field(default_factory=dict)

    def read(self, sources: list[Any], wanted: Wanted, events: _EventColumns = lambda _: {}) -> pl.DataFrame | None:
        """The rows of all the sources, or None if they have none."""
        batches = list(self.batches(sources, wanted, events))
        return pl.concat(batches, how="diagonal") if any(map(len, batches)) else None

    def batches(
        self, sources: list[Any], wanted: Wanted, events: _EventColumns = lambda _: {}
    ) -> Iterator[pl.DataFrame]:
        """Files with one header share an `export`, unless they have `closed` or `kind`, which are judged by file."""
        opened = ((each, open_tables(each, wanted, self.encoding, self.notes, self.doubts)) for each in sources)
        for source, table in ((source, table) for source, tables in opened for table in tables):
            if not self.is_quiet:
                progress.step(f"Reading {table.name}")
            fields = wanted.require(table.header, table.name)
            others = events(table.header) | {
                key: at
                for key, at in wanted.others(table.header, fields).items()
                if table.header[at] not in table.nested
            }
            path = f"{source if isinstance(source, str | os.PathLike) else ''} {table.name}"
            origin = Origin(table, fields, wanted.layout_of(table.header, table.name), wanted.chosen, path)
            number = len(self.origins)
            self.origins.append(origin)
            self.notes += table.notes
            export = self._exports.setdefault(
                number if fields.keys() & {"closed", "kind"} else (*table.header,), number
            )
            with blaming(table.name):
                typed, count = partial(self._typed, origin=origin, of_places=wanted.of_places), 0
                for batch in _in_threads(typed, table.batches(fields | others)):
                    if count // _ROWS_A_REPORT < (count := count + len(batch)) // _ROWS_A_REPORT:
                        progress.step(f"Reading {table.name}: {count:,} rows")
                    yield batch.with_columns(source=pl.lit(number, pl.UInt32), export=pl.lit(export, pl.UInt32))

    def _typed(self, batch: pl.DataFrame, origin: Origin, of_places: bool) -> pl.DataFrame:
        def column(name: str) -> pl.Series:
            return batch[name] if name in batch else pl.repeat(None, len(batch), dtype=pl.String, eager=True)

        ids = [each for each in ("user", "poi") if each in batch]
        position = {each: cells.number(column(each)) for each in ("lat", "lon")}
        if "geometry" in batch:
            position = geometry.read_positions(batch["geometry"], origin.column("geometry")).to_dict()
        elif "lat" in batch and origin.column("lat").endswith("E7"):
            position = {each: (degrees / 1e7).round(7) for each, degrees in position.items()}
        category = cells.category(column("category"))
        if "category" not in batch and any(OTHER + key in batch for key in _OSM_KEYS[:3]):
            tags = (pl.lit(f"{key}=" + cells.label(batch[OTHER + key])) for key in _OSM_KEYS if OTHER + key in batch)
            category = pl.select(pl.coalesce(tags)).to_series()
        broken = batch["broken"] if "broken" in batch else pl.repeat(False, len(batch), eager=True)
        rows = pl.DataFrame(
            {
                **{each: cells.identifier(batch[each]) for each in ids},
                **position,
                **{each: cells.label(column(each)) for each in ("city", "name")},
                "category": category,
                **{each: cells.label(batch[each]) for each in (*DECLARED, *MARKS) if each in batch},
                **{each.name: cells.other(each) for each in batch if each.name.startswith(OTHER)},
                **{each.name: cells.label(each).fill_null("") for each in batch if each.name.startswith(EVENT)},
                "line": batch["line"].cast(pl.UInt32),
            }
        )
        for each, pattern in origin.layout.parts.items():
            rows = rows.with_columns(cells.label(rows[each].str.extract(pattern)))
        faults = {Fault.BROKEN: pl.lit(broken)}
        if not of_places:
            written = times.with_date(batch["date"], batch["time"]) if "date" in batch else batch["time"]
            rows = rows.hstack(times.read_times(written)).with_columns(
                zoned=pl.col("zoned") | bool(_NAMED_UTC.search(origin.column("time"))),
                offset=cells.offset(batch["offset"]) if "offset" in batch else pl.lit(None, pl.Int32),
            )
            rows = rows if "user" in ids else rows.with_columns(user=pl.lit(_ONLY_USER))
            faults[Fault.NO_USER] = pl.col("user").is_null()
        lat, lon = pl.col("lat"), pl.col("lon")
        faults |= {
            Fault.NO_PLACE: pl.col("poi").is_null(),
            Fault.ROUNDED_ID: pl.any_horizontal(pl.lit(cells.rounded(batch[each])).alias(each) for each in ids),
            Fault.UNREADABLE_POSITION: lat.is_nan() | lon.is_nan(),
            Fault.IMPOSSIBLE_POSITION: (lat.abs() > 90) | (lon.abs() > 180),
            Fault.NULL_ISLAND: (lat == 0) & (lon == 0),
        }
        rows = rows.with_columns(fault=pl.lit(None, FAULTS)).with_columns(blame(faults))
        if rows["poi"].has_nulls():  # An empty line holds nothing to count.
            filled = pl.DataFrame({each: cells.text(batch[each]).is_not_null() for each in origin.fields})
            rows = rows.filter(filled.max_horizontal() | broken)
        kinds = {each: self.types.get(EVENT if each.startswith(EVENT) else each) for each in rows.columns}
        return rows.cast({each: kind for each, kind in kinds.items() if kind})
