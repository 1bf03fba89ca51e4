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
    """Where each row's values first stand. This takes a third of the time of grouping by all the columns."""
    details, first = details.select(pl.all().to_physical()), np.arange(len(details), dtype=np.uint32)
    rest = first.copy()
    while len(rest):  # Those whose hash met that of other values try again.
        slot = (details.hash_rows(len(rest)) % (2 * len(rest))).to_numpy()
        firsts = np.full(2 * len(rest), len(rest), np.uint32)
        np.minimum.at(firsts, slot, np.arange(len(rest), dtype=np.uint32))
        first[rest] = rest[found := firsts[slot]]
        differs = pl.DataFrame([each.ne_missing(each[found]) for each in details]).max_horizontal()
        details, rest = details.filter(differs), rest[differs.to_numpy()]
    return pl.Series(first)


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
        faulty, users = self.parts[0].select("detail", "fault", "source").clear(), []
        for part in self.parts:
            is_earliest = part["time"] == pl.Series(earliest).gather(part["detail"])
            users.append(part.select("detail", "user", "fault").filter(USABLE, is_earliest))
            faulty = pl.concat([faulty, part[faulty.columns].drop_nulls()]).unique(["detail", "fault"])
        found = pl.concat([faulty, pl.concat(users).group_by("detail").agg(pl.col("user").min())], how="diagonal")
        detail = found["detail"].to_numpy()
        source, line = (pl.Series(each, dtype=pl.UInt32) for each in np.divmod(first[detail], 2**32))
        found = found.with_columns(
            source=pl.when(USABLE).then(source).otherwise("source"),
            line=line,
            time=earliest[detail],
            count=usable_counts(self.rows, "detail", len(self.details))[detail],
        )
        return self.in_full(found).with_columns(found["detail"])
