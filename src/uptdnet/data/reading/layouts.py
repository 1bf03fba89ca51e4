"""What columns are called, and the layouts of the public data sets, as data."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from uptdnet.errors import UptdnetError, nearest_names

# Each field's usual column names, the likeliest first, in lower case and with nothing between the words.
_USUAL = {
    "user": "userid user uid memberid customerid visitorid personid accountid useruuid "
    "member customer visitor username",
    "poi": "poiid poi placeid venueid businessid locationid locid spotid itemid pid vid fsqplaceid fsqid "
    "place venue spot business item location",
    "time": "time timestamp datetime utctimestamp timestamputc utctime timeutc datetimeutc utcdatetime checkintime "
    "checkintimestamp checkedinat checkinat visitedat visittime eventtime localtime localtimestamp unixtime "
    "timestampms timems epoch ts createdat when starttime startedat arrivaltime arrivedat",
    "date": "date checkindate visitdate day",
    "offset": "utcoffset timezoneoffset timeoffset tzoffset utcoffsetminutes offsetminutes offset",
    "lat": "lat latitude venuelat venuelatitude placelat placelatitude poilat poilatitude",
    "lon": "lon lng longitude long venuelon venuelng venuelongitude placelon placelng placelongitude poilon poilng "
    "poilongitude",
    "city": "city cityname metro metroarea venuecity placecity poicity crosscitymode",
    "category": "category categoryname venuecategory venuecategoryname placecategory poicategory poicatname poicat "
    "spotcateg spotcategories spotcategory venuecategories categories "
    "categoryid venuecategoryid",
    "name": "venuename placename poiname spotname businessname locationname name",
    "private": "venueprivate placeprivate poiprivate venueisprivate placeisprivate privatevenue privateplace "
    "isprivatevenue isprivateplace private isprivate",
    "closed": "venueclosed placeclosed poiclosed permanentlyclosed closed isclosed",
    "kind": "venuekind placekind poikind kind",
    "opening_hours": "openinghours venueopeninghours placeopeninghours",
    "split": "split splittag",
    "scored": "scored",
    "trip": "trajid",
}
FIELDS = tuple(_USUAL)
DECLARED = ("private", "closed", "kind", "opening_hours")
PLACE_FIELDS = ("poi", "lat", "lon", "city", "category", "name", *DECLARED)
MARKS = ("split", "scored", "trip")  # what a benchmark says of each row: see `Log.marks`
OTHER = "other:"  # before the title of any other column of a table of places
EVENT = "event:"  # before the title of a column that may tell visits from other events


@dataclass(frozen=True)
class Layout:
    """What a data set needs beyond the usual column names."""

    checkins: str = ""  # the columns of a file that has no header
    places: str = ""
    mark: str = ""  # columns by which a file with a header is known
    parts: Mapping[str, str] = field(default_factory=dict)  # field to the pattern that finds it within a cell
    ids_restart: bool = False  # in each city's file


LAYOUTS = {
    # `cross_city_mode` is Home_Current. The home is not to be trusted: some users stand under two.
    "uptdnet": Layout(mark="crosscitymode", parts={"city": "([^_]*)$"}),
    "snap": Layout(checkins="user time lat lon poi"),
    "tsmc2014": Layout(checkins="user poi category_id category lat lon offset time"),
    "tist2015": Layout(checkins="user poi time offset", places="poi lat lon category country"),
    "gowalla-liu": Layout(mark="spotcategories"),
    "weeplaces": Layout(mark="userid placeid datetime lat lon city category", parts={"category": r"(^\W.*|[^:]*$)"}),
    "yelp": Layout(mark="businessid categories"),
    "massive-steps": Layout(mark="trailid venueid", ids_restart=True),
    "recbole": Layout(),
}
LAYOUTS |= {"brightkite": LAYOUTS["snap"], "www2019": LAYOUTS["tist2015"]}


def plain(name: str) -> str:
    """`Venue ID`, `venue_id:token` and `venueId` are one name, as are `lat` and `Lat (deg)`."""
    return re.sub(r":(token|float)(_seq)?\s*$|\s[(\[][^()\[\]]*[)\]]\s*$|[\W_]", "", name.casefold())


def layout_named(name: str) -> Layout:
    if name.lower() not in LAYOUTS:
        raise UptdnetError(f"There is no format {name!r}. Give --format one of: {', '.join(LAYOUTS)}.")
    return LAYOUTS[name.lower()]


@dataclass(frozen=True)
class Wanted:
    """The fields to look for in a table of check-ins, or in a table of places."""

    of_places: bool
    required: tuple[str, ...]
    chosen: Mapping[str, str]  # field to the column that the user named; "" leaves the field out
    layout: Layout | None

    def __post_init__(self) -> None:
        for name in self.chosen.keys() - set(FIELDS):
            raise UptdnetError(f"--column has no field {name!r}. Write FIELD=COLUMN, with one of: {', '.join(FIELDS)}.")

    @cached_property
    def given_header(self) -> list[str]:
        """The columns of a file without a header, if the layout is one of those."""
        return (self.layout.places if self.of_places else self.layout.checkins).split() if self.layout else []

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        names = {each: _USUAL[each].split() for each in (PLACE_FIELDS if self.of_places else FIELDS)}
        if self.of_places:
            names["poi"].insert(names["poi"].index("place"), "id")
        return names

    def find(self, header: Sequence[str]) -> dict[str, int]:
        """The position in `header` of each field that is there."""
        exact, whole = [name.strip() for name in header], [plain(name) for name in header]
        innermost = [plain(name.rpartition(".")[2]) for name in header]  # `location.lat` in nested records
        found = {}
        for each, name in self.chosen.items():
            if each in self._names and name and (name in exact or (plain(name) and plain(name) in whole)):
                found[each] = exact.index(name) if name in exact else whole.index(plain(name))
        for each, usual in self._names.items():
            # A table of places may call its id something else than the check-ins do. No `private` is passed over.
            may_differ = self.of_places or each == "private"
            if each in found or (each in self.chosen and not (may_differ and self.chosen[each])):
                continue
            spellings = (whole, innermost) if each in ("lat", "lon", "city") else (whole,)
            positions = [names.index(name) for names in spellings for name in usual if name in names]
            if free := [position for position in positions if position not in found.values()]:
                found[each] = free[0]
        if "date" in found and "time" not in found and "time" not in self.chosen:
            found["time"] = found.pop("date")
        return found

    def others(self, header: Sequence[str], found: Mapping[str, int]) -> dict[str, int]:
        """The other columns of a table of places. Those of a log may tell of its users, and are never kept."""
        left_out = {name for each, column in self.chosen.items() if not column for name in _USUAL[each].split()}
        return {
            OTHER + title.strip(): position
            for position, title in enumerate(header if self.of_places else [])
            if position not in found.values() and title.strip() not in ("", *DECLARED) and plain(title) not in left_out
        }

    def layout_of(self, header: Sequence[str]) -> Layout:
        names = set(map(plain, header))
        known = (layout for layout in LAYOUTS.values() if layout.mark and names.issuperset(layout.mark.split()))
        return self.layout or next(known, Layout())

    def require(self, header: Sequence[str], source: str) -> dict[str, int]:
        """As `find`, but refuses a table that lacks a required field or has two columns of its name."""
        found = self.find(header)
        for each, position in found.items():
            if header.count(header[position]) > 1:
                raise UptdnetError(
                    f"{source} has two columns named {header[position]!r}. Rename the one not for {each}."
                )
        if missing := [each for each in self.required if each not in found]:
            raise UptdnetError(self._lacking(missing, header, source))
        return found

    def _lacking(self, missing: list[str], header: Sequence[str], source: str) -> str:
        dated = [n for n, cell in enumerate(header) if re.search(r"\d:\d\d|^\d{10}$", cell)]
        if dated or any(re.fullmatch(r"-?\d+\.\d+", cell) for cell in header):
            fitting = [
                name
                for name, layout in LAYOUTS.items()
                if len(columns := (layout.places if self.of_places else layout.checkins).split()) == len(header)
                and (self.of_places or columns.index("time") in dated)
            ]
            known = f"It looks like a known layout: add --format {fitting[0]}. Otherwise add" if fitting else "Add"
            return (
                f"{source} has no header row. {known} a header row, or number the columns: "
                f"{' '.join(f'--column {each}=N' for each in self.required)}."
            )
        for each in missing:
            if name := self.chosen.get(each):
                return f"{source} has no column {name!r}. The nearest names are: {nearest_names(name, header[:200])}."
        listed = ", ".join(name.strip()[:40] for name in header[:30]) or "none"
        cure = " ".join(f"--column {each}=NAME" for each in missing)
        if {"lat", "lon"} & set(missing) and not self.of_places:
            cure += ". Coordinates may instead come from a table of places, with --places FILE"
        return f"{source} has no column for {', '.join(missing)}. Its columns are: {listed}. Add {cure}."
