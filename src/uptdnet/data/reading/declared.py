"""The columns that take only certain words: `private`, `closed`, `kind` and `opening_hours`."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches

import opening_hours
import polars as pl

from uptdnet.data.kinds import KINDS
from uptdnet.data.reading.rows import USABLE, Origin
from uptdnet.errors import UptdnetError, nearest_names

# With what spreadsheets and databases write in other languages. Access writes -1.
_TRUE = "true t yes y 1 -1 1.0 x on ✓ ✔ wahr vrai verdadero verdadeiro vero waar истина ja oui si sí sì sim да"
_FALSE = "false f no n 0 0.0 off falsch faux falso onwaar ложь nein nee non não нет"
FLAGS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)
WORDS: dict[str, Mapping[str, bool | str]] = {
    "private": FLAGS | {"private": True, "public": False},
    "closed": FLAGS | {"closed": True, "open": False, "permanently_closed": True, "temporarily_closed": True},
    "kind": {kind: kind for kind in KINDS},
}


def _is_the_field(rows: pl.DataFrame, field: str, origin: Origin) -> bool:
    """Whether a table's column holds `field`, and not something else of that name. Refuses a slip in one that does."""
    words = WORDS[field]
    values = rows.group_by(field).agg(pl.col("line").min(), places=pl.col("poi").n_unique()).drop_nulls().sort("line")
    unread = [each for each in values.rows() if each[0].lower() not in words]
    if not unread:
        return True
    foreign = sum(places for value, _, places in unread if not get_close_matches(value.lower()[:60], words, 1, 0.8))
    # Privacy is never guessed at.
    if field != "private" and not origin.is_chosen(field) and 2 * foreign > values["places"].sum():
        return False
    value, line, _ = unread[0]
    cure = f"The nearest kinds are: {nearest_names(value, KINDS, 3)}" if field == "kind" else "Write true or false"
    raise UptdnetError(
        f"Cannot read {value[:60]!r} as {field}, at {origin.table.unit} {line} of {origin.table.name}. {cure}. "
        f"If the column means something else, leave it out with --column {field}=."
    )


def read_declared(rows: pl.DataFrame, origins: Sequence[Origin], doubts: list[str]) -> pl.DataFrame:
    """Turn `private` and `closed` into booleans, and `kind` into one of `KINDS`."""
    for field in (each for each in WORDS if each in rows):
        spellings = rows[field].drop_nulls().unique()
        kind = pl.String if field == "kind" else pl.Boolean
        meanings = pl.Series([WORDS[field].get(each.lower()) for each in spellings], dtype=kind)
        value = pl.col(field).replace_strict(spellings, meanings, default=None, return_dtype=kind)
        if field == "private":  # An unusable row can hide a place, but not show it.
            value = pl.when(USABLE).then(value).when(pl.col(field).is_not_null() & value.fill_null(True)).then(True)
        usable = rows.select("source", "line", "poi", field, "fault").filter(USABLE).sort("source")
        for (source,), own in usable.group_by("source", maintain_order=True):
            if not _is_the_field(own, field, origin := origins[source]):
                value = pl.when(pl.col("source") != source).then(value)
                wanted = f"kinds ({', '.join(KINDS)})" if field == "kind" else "true or false"
                column = f"{origin.column(field)} of {origin.table.name}"
                doubts.append(f"The column {column} does not hold {wanted}, so it was not used.")
        rows = rows.with_columns(value.alias(field))
    return rows


def check_opening_hours(places: pl.DataFrame) -> list[str]:
    """A doubt, if some are not in OpenStreetMap's syntax."""
    counts = places["opening_hours"].drop_nulls().value_counts().rows() if "opening_hours" in places else []
    unread = {hours: count for hours, count in counts if not opening_hours.validate(hours)}
    if not unread:
        return []
    return [
        f"The opening hours of {sum(unread.values()):,} places cannot be read, such as {min(unread)[:60]!r}, so those "
        "count as always open. Write them as OpenStreetMap does: Mo-Fr 09:00-18:00; Sa 10:00-14:00."
    ]
