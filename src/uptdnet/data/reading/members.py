"""Telling a log's columns about the member, or the check-in, from those about the place."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from uptdnet.arrays import Ints
from uptdnet.data.cities import fit_their_positions, one_spelling
from uptdnet.data.reading.layouts import plain
from uptdnet.data.reading.rows import USABLE, Origin

_OF_A_PLACE = re.compile("venue|place|poi|spot|business|locationname|crosscity")
_FEW_CHANGES = 2  # A member may well move or marry.
_ROWS_A_SHARE, _MOST_SHARES = 2**22, 16  # A large log's users are counted a share at a time.


def _pairs(group: Ints, value: Ints) -> Ints:
    """The group of each different pair."""
    pairs = group.astype(np.int64) << 32 | value
    pairs.sort()
    return np.asarray(pairs[np.diff(pairs, prepend=-1) != 0] >> 32)


def _users(own: pl.DataFrame, rows: pl.DataFrame, value: pl.Expr) -> Ints:
    """For each number that `value` gives a detail of `own`, how many different users have such a row."""
    numbers, user = own.with_columns(value=value.to_physical())["value"].to_numpy(), pl.col("user").to_physical()
    counts = np.zeros(numbers.max() + 2, np.int64)  # The last is for the other details.
    number = np.full(rows.select(pl.col("detail").max()).item() + 1, len(counts) - 1, np.int32)
    number[own["detail"]], shares = numbers, min(_MOST_SHARES, len(rows) // _ROWS_A_SHARE + 1)
    for share in range(shares):
        some = rows.lazy().filter(USABLE, user % shares == share).select("detail", user).collect()
        counts += np.bincount(_pairs(number[some["detail"]], some["user"].to_numpy()), minlength=len(counts))
    return counts[:-1]


def _spreads(own: pl.DataFrame, rows: pl.DataFrame, field: str) -> tuple[int, int, int]:
    """How many more values a field has than one for each user, and than one for each place; and the users."""
    users = int(_users(own, rows, pl.lit(0))[0])
    pairs = _pairs(*(own[each].to_physical().to_numpy() for each in ("poi", field)))
    return int(_users(own, rows, pl.col(field)).sum()) - users, int(np.count_nonzero(np.diff(pairs) == 0)), users


def _names_the_place(own: pl.DataFrame, rows: pl.DataFrame, _: pl.DataFrame) -> bool:
    """A place's name changes as a user moves on, and stays as other users come. A member's does the opposite."""
    (by_user, by_place, users), visitors = _spreads(own, rows, "name"), _users(own, rows, pl.col("poi"))
    moves, others = int(visitors.sum()) - users, int(visitors.sum() - np.count_nonzero(visitors))
    fitting = by_user + others - by_place
    return fitting > 1 + 2 * (moves + others - fitting)


def _is_the_places_city(own: pl.DataFrame, rows: pl.DataFrame, positions: pl.DataFrame) -> bool:
    """Travel shows it. Where hardly anyone travels, the cities must be where the places are."""
    by_user, by_place, _ = _spreads(own, rows, "city")
    if not 0 <= by_user - by_place <= _FEW_CHANGES:
        return by_user > by_place
    if not len(own := own.join(positions, on="poi")):
        return True
    own = own.with_columns(one_spelling(own["city"].cast(pl.String)))

    def counted(*columns: str) -> pl.DataFrame:
        number = pl.struct(columns).rank("dense")
        return own.with_columns(count=pl.lit(pl.Series(_users(own, rows, number))).gather(number)).unique(columns)

    return fit_their_positions(counted("poi", "city"), counted("city").select("city", "count"))


def _is_the_places_flag(own: pl.DataFrame, rows: pl.DataFrame, positions: pl.DataFrame) -> bool:
    """All of a place's rows agree, and not all of a user's. One value throughout may be an export's filter."""
    by_user, by_place, _ = _spreads(own.with_columns(pl.col("private").cast(pl.UInt32).fill_null(2)), rows, "private")
    return not by_place and bool(by_user)


_TESTS: dict[str, Callable[[pl.DataFrame, pl.DataFrame, pl.DataFrame], bool]] = {
    "name": _names_the_place,
    "city": _is_the_places_city,
    "private": _is_the_places_flag,
}


def without_members_own(
    distinct: pl.DataFrame, rows: pl.DataFrame, positions: pl.DataFrame, origins: Sequence[Origin], doubts: list[str]
) -> pl.DataFrame:
    """Empty each `name`, `city` and false `private` that neither its title nor the rows show to be the place's."""
    in_doubt = defaultdict(list)  # Files with one header are parts of one export, and are judged together.
    for source, origin in enumerate(origins):
        for field in (each for each in _TESTS if each in origin.fields and each in distinct):
            if not (origin.is_chosen(field) or _OF_A_PLACE.search(plain(origin.column(field)))):
                in_doubt[field, origin.column(field), *origin.table.header].append(source)
    for (field, title, *_), sources in in_doubt.items():
        theirs = pl.col("source").is_in(sources)
        risky = ~pl.col(field) if field == "private" else pl.col(field).is_not_null()
        own = distinct.filter(USABLE & theirs).select("detail", "poi", field)
        own = own if field == "private" else own.drop_nulls()
        if len(own.filter(risky)) and not _TESTS[field](own, rows, positions):
            distinct = distinct.with_columns(pl.when(~(theirs & risky)).then(field).alias(field))
            whose, effect = (
                ("check-in's or the ", "makes no place public") if field == "private" else ("", "was not used")
            )
            doubts.append(
                f"The column {title} may be the {whose}member's and not the place's, so it {effect}. "
                f"If it is the place's, add --column '{field}={title}'."
            )
    return distinct
