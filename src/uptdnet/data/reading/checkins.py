"""A log's rows in little memory: what many of them say of a place is held once."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from uptdnet.arrays import Ints
from uptdnet.data.reading.layouts import PLACE_FIELDS
from uptdnet.data.reading.rows import USABLE

ROWS_AT_ONCE = 2**21
_DETAILS = pl.selectors.by_name(*PLACE_FIELDS, "export", require_all=False)


def usable_counts(rows: pl.DataFrame, column: str, size: int) -> Ints:
    """How many usable rows have each number. Grouping would hold a copy of them all."""
    counts = np.zeros(size, np.int64)
    for part in rows.select(column, "fault").iter_slices(ROWS_AT_ONCE):
        np.add.at(counts, part.filter(USABLE)[column].to_physical().to_numpy(), 1)
    return counts


def _first_alike(details: pl.DataFrame) -> pl.Series:
    """Where each row's values first stand. Most rows are like their place's first, which is quick to see."""
    details, index = details.select(pl.all().to_physical()), np.arange(len(details), dtype=np.uint32)
    place = details["poi"].fill_null(0).to_numpy()
    firsts = np.full(place.max() + 1, len(index), np.uint32)
    np.minimum.at(firsts, place, index)
    first = pl.Series(firsts[place])
    differs = pl.DataFrame([each.ne_missing(each.gather(first)) for each in details]).max_horizontal()
    rest = details.with_columns(index=index).filter(differs)
    return first.scatter(rest["index"], rest.select(pl.col("index").min().over(details.columns)).to_series())


@dataclass
class Checkins:
    """The rows, in the order of their files. A row's `detail` is the position of its place's columns in `details`."""

    parts: list[pl.DataFrame] = field(default_factory=list)
    details: pl.DataFrame = field(default_factory=pl.DataFrame)

    @classmethod
    def of(cls, batches: Iterable[pl.DataFrame]) -> "Checkins":
        checkins, waiting, count = cls(), [], 0
        for batch in batches:
            waiting.append(batch)
            # Each step goes through all the details so far, so it waits for at least as many rows.
            if (count := count + len(batch)) >= max(ROWS_AT_ONCE, len(checkins.details)):
                checkins._add(waiting)
                waiting, count = [], 0
        if count:
            checkins._add(waiting)
        columns = pl.concat([pl.DataFrame(), *(part.clear() for part in checkins.parts)], how="diagonal")
        checkins.update(lambda part: pl.concat([columns, part], how="diagonal"))
        return checkins

    @classmethod
    def of_places(cls, rows: pl.DataFrame) -> "Checkins":
        """A table of places in the same shape, for the checks that apply to both."""
        return cls([rows.select("source", "fault").with_row_index("detail")], rows.select(_DETAILS))

    def _add(self, batches: list[pl.DataFrame]) -> None:
        rows = pl.concat(batches, how="diagonal")
        both = pl.concat([self.details, rows.select(_DETAILS)], how="diagonal", rechunk=True)
        first = _first_alike(both)
        is_first = first == pl.int_range(len(both), dtype=pl.UInt32, eager=True)
        self.details, detail = both.filter(is_first), (is_first.cum_sum() - 1).gather(first.tail(len(rows)))
        # A column that is made empty takes no memory.
        columns = [each.rechunk() if each.count() else each.clear(len(each)) for each in rows.drop(_DETAILS)]
        self.parts.append(pl.DataFrame([*columns, detail.alias("detail")]))

    @property
    def rows(self) -> pl.DataFrame:
        """All the parts, without a copy."""
        return pl.concat(self.parts)

    def update(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        self.parts = [change(part) for part in self.drained()]

    def drained(self) -> Iterator[pl.DataFrame]:
        """Give the parts up one by one, so that what is made of them can take their memory."""
        while self.parts:
            yield self.parts.pop(0)

    def in_full(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Some of the rows, with their places' columns."""
        return rows.drop("detail").hstack(self.details[rows["detail"]])

    def files(self) -> Iterator[pl.DataFrame]:
        """The rows of each source."""
        rows = self.rows
        while len(rows):
            end = rows["source"].search_sorted(rows["source"][0], "right")
            yield rows[:end]
            rows = rows[end:]

    def distinct(self) -> pl.DataFrame:
        """One row in full for all with one `detail` and `fault`.

        A usable one has their `count`, their first `source` and `line`, and the `time` and `user` of the earliest.
        """
        earliest, first = np.full((2, len(self.details)), np.iinfo(np.int64).max)
        position = pl.col("source").cast(pl.Int64) * 2**32 + pl.col("line")
        for part in self.parts:
            detail, time, at = (each.to_numpy() for each in part.filter(USABLE).select("detail", "time", position))
            np.minimum.at(earliest, detail, time)
            np.minimum.at(first, detail, at)
        found = self.parts[0].select("detail", "fault", "source", "user").clear()
        for part in self.parts:
            some = part.filter(~USABLE | (part["time"] == pl.Series(earliest).gather(part["detail"])))
            found = pl.concat([found, some[found.columns]])
            found = found.group_by("detail", "fault").agg(pl.col("source", "user").min())
        detail = found["detail"].to_numpy()
        source, line = (pl.Series(each, dtype=pl.UInt32) for each in np.divmod(first[detail], 2**32))
        found = found.with_columns(
            source=pl.when(USABLE).then(source).otherwise("source"),
            line=line,
            time=earliest[detail],
            count=usable_counts(self.rows, "detail", len(self.details))[detail],
        )
        return self.in_full(found).with_columns(found["detail"])
