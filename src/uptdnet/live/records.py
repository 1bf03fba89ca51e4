"""Reading written rows with the code that reads a log, but one by one: a bad row costs no other."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from numbers import Real
from typing import Annotated, Any, NotRequired, TypeAlias

import polars as pl
from pydantic import ConfigDict, Field, StrictInt, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from uptdnet.data.clock import to_time
from uptdnet.data.moments import read_moment
from uptdnet.data.reading.categories import BEFORE_ITEM, NO_VALUE
from uptdnet.data.reading.declared import WORDS, read_declared
from uptdnet.data.reading.events import Events
from uptdnet.data.reading.frames import open_frame
from uptdnet.data.reading.layouts import DECLARED, OTHER, PLACE_FIELDS, Wanted, plain
from uptdnet.data.reading.members import without_members_own
from uptdnet.data.reading.rows import Fault, RowReader
from uptdnet.data.reading.times import with_days
from uptdnet.errors import UptdnetError, nearest_names
from uptdnet.live.changes import DETAILS

Record: TypeAlias = dict[str, Any]

LONGEST_ID, LONGEST_TEXT, MOST_COLUMNS = 250, 1_000, 100
_CHECKIN_FIELDS = ("user", "poi", "time", "offset", *DETAILS)
_FIELD_AT_FAULT = {
    Fault.NO_USER: "user",
    Fault.NO_PLACE: "poi",
    Fault.TIME: "time",
    **dict.fromkeys((Fault.UNREADABLE_POSITION, Fault.IMPOSSIBLE_POSITION, Fault.NULL_ISLAND), "lat"),
}
_Id: TypeAlias = StrictInt | Annotated[str, Field(pattern=r"^([\w:@/-]+|\pL[\w:@/.+-]*)$", max_length=LONGEST_ID)]
_Label: TypeAlias = Annotated[str, Field(pattern=r"^[^\s\pC](\PC*[^\s\pC])?$", max_length=LONGEST_TEXT)]


@with_config(ConfigDict(extra="forbid", strict=True))
class _Clean(TypedDict):
    """A check-in in which the log's reader would find nothing to change. It is spared the reader's milliseconds."""

    user: _Id
    poi: _Id
    time: Any
    lat: NotRequired[Annotated[float, Field(ge=-90, le=90)] | None]
    lon: NotRequired[Annotated[float, Field(ge=-180, le=180)] | None]
    city: NotRequired[_Label | None]
    category: NotRequired[_Label | None]
    name: NotRequired[_Label | None]


_check_clean, _NO_VALUE = TypeAdapter(_Clean).validator.validate_python, frozenset(NO_VALUE)


def _moment(value: Any) -> Any:
    try:
        return read_moment(value)
    except (ValueError, TypeError) as error:
        raise UptdnetError(f"{Fault.TIME}: {error}", "time") from None


def _if_clean(given: Any) -> Record | None:
    try:
        record: Record = _check_clean(given)
    except ValidationError:
        return None
    if len(record) > 3 and (record.get("lat") == 0 or not _NO_VALUE.isdisjoint(map(record.get, DETAILS))):
        return None
    moment = _moment(record["time"])
    record["user"], record["poi"] = str(record["user"]), str(record["poi"])
    record["time"], record["zoned"] = to_time(moment), moment.tzinfo is not None
    return record


def _cell(field: str, value: Any) -> str | None:
    """A value as a file would hold it."""
    if field == "category" and isinstance(value, list | tuple) and all(isinstance(each, str) for each in value):
        return _cell(field, "".join(BEFORE_ITEM + each for each in value))
    if isinstance(value, Mapping | list | tuple | set | bytes) or (
        isinstance(value, bool) and field in ("user", "poi")
    ):
        raise UptdnetError("give text or a number", field)
    if value is None or (isinstance(value, Real) and value != value):
        return None
    text = str(int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53 else value)
    if len(text) > (longest := LONGEST_ID if field in ("user", "poi") else LONGEST_TEXT):
        raise UptdnetError(f"it has over {longest:,} characters", field)
    if "\0" in text or text.encode(errors="replace").decode() != text:
        raise UptdnetError("it holds a character that is not text", field)
    if field in WORDS and text.strip() not in NO_VALUE and text.strip().lower() not in WORDS[field]:
        kinds = f"there is no such kind. The nearest: {nearest_names(text, WORDS[field], 3)}"
        raise UptdnetError(kinds if field == "kind" else "write true or false", field)
    return text


def _check_other_column(title: str, value: Any) -> None:
    if plain(title) in map(plain, PLACE_FIELDS) or len(title) > LONGEST_ID:
        raise UptdnetError("this field stands twice, or its name is too long", title[:100])
    if isinstance(value, bool) and (meant := get_close_matches(title.lower(), ("private", "closed"), 1, 0.8)):
        raise UptdnetError(f"this looks like a slip for {meant[0]}. Write that, or another name", title)


def _cells(given: Any, of_places: bool) -> dict[str, str | None]:
    if not (isinstance(given, Mapping) and all(isinstance(each, str) for each in given)):
        raise UptdnetError("give an object with named fields")
    # A table of places has columns of its own, and may call the usual ones by other names.
    titles = [_cell("field", each) or "" for each in given]
    usual = Wanted(True, (), {}, None).find(titles) if of_places else {}
    for field, position in usual.items():
        titles[position] = field
    values = dict(zip(titles, given.values(), strict=True))
    for title, value in values.items():
        if of_places and title not in usual:
            _check_other_column(title, value)
        elif not of_places and title not in _CHECKIN_FIELDS:
            raise UptdnetError(f"there is no such field. A check-in has {', '.join(_CHECKIN_FIELDS)}", title[:100])
    if not of_places:
        values["time"] = _moment(values.get("time")).isoformat()
    return {title: _cell(title, value) for title, value in values.items()}


def _read(table: Any, of_places: bool, chosen: dict[str, str], notes: list[str]) -> Iterator[tuple[int, Any]]:
    reader, events = RowReader(None, [], is_quiet=True), Events(None, of_places)
    wanted = Wanted(of_places, ("poi",) if of_places else ("user", "poi", "time"), chosen, None)
    rows = reader.read([table], wanted, events.columns)
    if rows is None:
        return
    rows = read_declared(events.marker(rows, reader.origins)(rows), reader.origins, notes)
    if not of_places:
        positions = rows.select("poi", "lat", "lon").drop_nulls().unique("poi")
        rows = rows.with_columns(with_days(rows["day"], None, notes)).with_row_index("detail")
        rows = without_members_own(rows, rows, positions, reader.origins, notes).drop("day", "detail")
    for row in rows.drop("source", "export").iter_rows(named=True):
        line, fault = row.pop("line"), row.pop("fault") or (Fault.TIME if row.get("time", 0) is None else None)
        yield line - 1, UptdnetError(fault, _FIELD_AT_FAULT.get(fault)) if fault else row


def read_records(given: Any, of_places: bool, notes: list[str]) -> dict[int, Record | UptdnetError]:
    """By its number, each row of a table or each mapping: as typed fields, or else what is wrong with it."""
    if hasattr(given, "columns") or hasattr(given, "__arrow_c_stream__"):
        return dict(_read(given, of_places, {}, notes))
    if isinstance(given, Mapping | str | bytes) or not isinstance(given, Sequence | Iterator):
        raise UptdnetError("Give a list of rows, each with named fields, or a pandas, Polars or Arrow table.")
    found: dict[int, Record | UptdnetError] = {}
    odd, titles = {}, dict.fromkeys(("poi",) if of_places else ("user", "poi", "time"), pl.String)
    for number, each in enumerate(given):
        try:
            if not of_places and (record := _if_clean(each)):
                found[number] = record
                continue
            cells = _cells(each, of_places)
            if len(titles.keys() | cells.keys()) > MOST_COLUMNS:
                raise UptdnetError(f"the rows have over {MOST_COLUMNS} different fields")
            odd[number], found[number] = cells, UptdnetError(Fault.NO_PLACE, "poi")  # The reader skips an empty row.
            titles |= dict.fromkeys(cells, pl.String)
        except UptdnetError as error:
            found[number] = error.with_traceback(None)
    if odd:
        table, numbers = open_frame(pl.LazyFrame(list(odd.values()), titles), "the rows"), list(odd)
        chosen = {each: each for each in titles if each in (*_CHECKIN_FIELDS, *DECLARED)}
        found |= {numbers[at]: each for at, each in _read(table, of_places, chosen, notes)}
    return found


def user_id(given: Any) -> str:
    """As a check-in's would be read."""
    record = read_records([{"user": given, "poi": "-", "time": "2000-01-01"}], False, [])[0]
    if isinstance(record, UptdnetError):
        raise UptdnetError(f"Invalid user: {record}.", "user")
    return str(record["user"])


def place_fields(record: Record) -> Record:
    """What a row of a table of places says."""
    return {
        title: value
        for title, value in record.items()
        if value is not None and (title in PLACE_FIELDS or title.startswith(OTHER))
    }
