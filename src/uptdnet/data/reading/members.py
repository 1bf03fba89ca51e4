"""Telling a log's columns about the member, or the check-in, from those about the place."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from uptdnet.data.cities import fit_their_positions, one_spelling
from uptdnet.data.reading.layouts import plain
from uptdnet.data.reading.rows import USABLE, Origin

_OF_A_PLACE = re.compile("venue|place|poi|spot|business|locationname|crosscity")
_FEW_CHANGES = 2  # A member may well move or marry.
_ROWS_A_SHARE, _MOST_SHARES = 2**22, 16  # A large log's users are counted a share at a time.


def _users(own: pl.DataFrame, rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """Each value of the columns in `own`, with the `count` of different users whose `rows` have it."""
    values = own.group_by(columns).agg("detail").with_row_index("value")
    value = np.full(int(rows.select(pl.col("detail").max()).item()) + 1, len(values), np.uint32)
    detail, number = values.select("detail", "value").explode("detail")
    value[detail] = number
    counts, shares = np.zeros(len(values) + 1, np.int64), min(_MOST_SHARES, len(rows) // _ROWS_A_SHARE + 1)
    user = pl.col("user").to_physical()
    for share in range(shares):
        some = rows.lazy().filter(USABLE, user % shares == share).select(user, "detail").collect()
        pairs = value[some["detail"].to_numpy()].astype(np.int64) << 32 | some["user"].to_numpy()
        pairs.sort()
        counts += np.bincount(pairs[np.diff(pairs, prepend=-1) != 0] >> 32, minlength=len(counts))
    return values.select(*columns, count=counts[:-1])


def _within_users(own: pl.DataFrame, rows: pl.DataFrame, *columns: str) -> list[int]:
    """For each column, how many more values it has than one for each user."""
    theirs = rows.lazy().filter(USABLE, pl.col("detail").is_in(own["detail"].implode()))
    users = theirs.select(pl.col("user").n_unique()).collect().item()
    return [int(_users(own, rows, each)["count"].sum()) - users for each in columns] + [users]


def _within_places(own: pl.DataFrame, column: str) -> int:
    return own.n_unique(["poi", column]) - own["poi"].n_unique()


def _names_the_place(own: pl.DataFrame, rows: pl.DataFrame, _: pl.DataFrame) -> bool:
    """A place's name changes as a user moves on, and stays as other users come. A member's does the opposite."""
    moves, changes, users = _within_users(own, rows, "poi", "name")
    others = moves + users - own["poi"].n_unique()
    fitting = changes + others - _within_places(own, "name")
    return fitting > 1 + 2 * (moves + others - fitting)


def _is_the_places_city(own: pl.DataFrame, rows: pl.DataFrame, positions: pl.DataFrame) -> bool:
    """Travel shows it. Where hardly anyone travels, the cities must be where the places are."""
    lead = _within_users(own, rows, "city")[0] - _within_places(own, "city")
    if not 0 <= lead <= _FEW_CHANGES:
        return lead > 0
    own = own.join(positions, on="poi")
    own = own.with_columns(one_spelling(own["city"].cast(pl.String)))
    return fit_their_positions(_users(own, rows, "poi", "city", "lat", "lon"), _users(own, rows, "city"))


def _is_the_places_flag(own: pl.DataFrame, rows: pl.DataFrame, _: pl.DataFrame) -> bool:
    """All of a place's rows agree, and not all of a user's. One value throughout may be an export's filter."""
    return not _within_places(own, "private") and bool(_within_users(own, rows, "private")[0])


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
        if own.select(risky.any()).item() and not _TESTS[field](own, rows, positions):
            distinct = distinct.with_columns(pl.when(~(theirs & risky)).then(field).alias(field))
            whose, effect = (
                ("check-in's or the ", "makes no place public") if field == "private" else ("", "was not used")
            )
            doubts.append(
                f"The column {title} may be the {whose}member's and not the place's, so it {effect}. "
                f"If it is the place's, add --column '{field}={title}'."
            )
    return distinct
