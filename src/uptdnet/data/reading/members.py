"""Telling a log's columns about the member, or the check-in, from those about the place."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from uptdnet.data.cities import fit_their_positions
from uptdnet.data.reading.layouts import plain
from uptdnet.data.reading.rows import USABLE, Origin

_OF_A_PLACE = re.compile("venue|place|poi|spot|business|locationname|crosscity")
_FEW_CHANGES = 2  # A member may well move or marry.


def _spread(rows: pl.DataFrame, within: str, of: str) -> int:
    """How many more values `of` has than one for each value of `within`."""
    group, value = (rows[each].to_physical().to_numpy() for each in (within, of))
    pairs = np.sort(group.astype(np.uint64) << 32 | value)
    return int(np.count_nonzero(pairs[1:] != pairs[:-1]) + 1 - np.count_nonzero(np.bincount(group)))


def _names_the_place(rows: pl.DataFrame, _: pl.DataFrame) -> bool:
    """A place's name changes as a user moves on, and stays as other users come. A member's does the opposite."""
    rows = rows.select("user", "poi", "name").drop_nulls()
    moves, others = _spread(rows, "user", "poi"), _spread(rows, "poi", "user")
    fitting = _spread(rows, "user", "name") + others - _spread(rows, "poi", "name")
    return fitting > 1 + 2 * (moves + others - fitting)


def _is_the_places_city(rows: pl.DataFrame, positions: pl.DataFrame) -> bool:
    """Travel shows it. Where hardly anyone travels, the cities must be where the places are."""
    rows = rows.select("user", "poi", "city").drop_nulls()
    lead = _spread(rows, "user", "city") - _spread(rows, "poi", "city")
    return lead > _FEW_CHANGES or (lead >= 0 and fit_their_positions(rows.unique().join(positions, on="poi")))


def _is_the_places_flag(rows: pl.DataFrame, _: pl.DataFrame) -> bool:
    """All of a place's rows agree, and not all of a user's. One value throughout may be an export's filter."""
    rows = rows.select("user", "poi", pl.col("private").cast(pl.UInt32).fill_null(2))
    return not _spread(rows, "poi", "private") and bool(_spread(rows, "user", "private"))


_TESTS: dict[str, Callable[[pl.DataFrame, pl.DataFrame], bool]] = {
    "name": _names_the_place,
    "city": _is_the_places_city,
    "private": _is_the_places_flag,
}


def without_members_own(
    rows: pl.DataFrame, positions: pl.DataFrame, origins: Sequence[Origin], doubts: list[str]
) -> pl.DataFrame:
    """Empty each `name`, `city` and false `private` that neither its title nor the rows show to be the place's."""
    in_doubt = defaultdict(list)  # Files with one header are parts of one export, and are judged together.
    for source, origin in enumerate(origins):
        for field in (each for each in _TESTS if each in origin.fields and each in rows):
            if not (origin.is_chosen(field) or _OF_A_PLACE.search(plain(origin.column(field)))):
                in_doubt[field, origin.column(field), *origin.table.header].append(source)
    for (field, title, *_), sources in in_doubt.items():
        theirs = pl.col("source").is_in(sources)
        risky = ~pl.col(field) if field == "private" else pl.col(field).is_not_null()
        own = rows.lazy().filter(USABLE & theirs).select("user", "poi", field).collect()
        if own.select(risky.any()).item() and not _TESTS[field](own, positions):
            rows = rows.with_columns(pl.when(~(theirs & risky)).then(field).alias(field))
            whose, effect = (
                ("check-in's or the ", "makes no place public") if field == "private" else ("", "was not used")
            )
            doubts.append(
                f"The column {title} may be the {whose}member's and not the place's, so it {effect}. "
                f"If it is the place's, add --column '{field}={title}'."
            )
    return rows
