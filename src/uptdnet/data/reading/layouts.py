"""What columns are called, and the layouts of the public data sets, as data."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from uptdnet.errors import UptdnetError, nearest_names

# Each field's usual column names, the likeliest first, in lower case and with nothing between the words.
_USUAL = {
    "user": "userid user uid memberid customerid visitorid personid accountid useruuid "
    "member customer visitor username entityid",
    "poi": "poiid poi placeid venueid businessid locationid locid spotid itemid pid vid fsqplaceid fsqid "
    "visittopcandidateplaceid placevisitlocationplaceid place venue spot business item location",
    "time": "time timestamp datetime utctimestamp timestamputc utctime timeutc datetimeutc utcdatetime checkintime "
    "checkintimestamp checkedinat checkinat visitedat visittime eventtime localtime localtimestamp unixtime "
    "timestampms timems epoch ts createdat when starttime startedat arrivaltime arrivedat "
    "placevisitdurationstarttimestamp",
    "date": "date checkindate visitdate day",
    "offset": "utcoffset timezoneoffset timeoffset tzoffset utcoffsetminutes offsetminutes offset",
    "lat": "lat latitude venuelat venuelatitude placelat placelatitude poilat poilatitude geometryy latitudee7",
    "lon": "lon lng longitude long venuelon venuelng venuelongitude placelon placelng placelongitude poilon poilng "
    "poilongitude geometryx longitudee7",
    "geometry": "geometry geom thegeom wkbgeometry geometrywkt wkt wkb geog geography geojson stastext stasgeojson "
    "coordinates coords latlng latlon latlong lnglat lonlat point geopoint placelocation location position shape way",
    "city": "city cityname metro metroarea venuecity placecity poicity crosscitymode",
    "category": "category categoryname venuecategory venuecategoryname placecategory poicategory poicatname poicat "
    "spotcateg spotcategories spotcategory venuecategories categories "
    "categoriesprimary taxonomyprimary basiccategory categoryid venuecategoryid",
    "name": "venuename placename poiname spotname businessname locationname name namesprimary placevisitlocationname",
    "private": "venueprivate placeprivate poiprivate venueisprivate placeisprivate privatevenue privateplace "
    "isprivatevenue isprivateplace private isprivate",
    "closed": "venueclosed placeclosed poiclosed permanentlyclosed closed isclosed operatingstatus",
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
_PLACE_IDS = ["id", "geoid", "osmid", "gersid", "featureid"]  # in a table of places
_ENVELOPE = re.compile(r"^(properties|attributes|fields|data|payload|node|_source)\.")  # around an API's record


@dataclass(frozen=True)
class Layout:
    """What a data set needs beyond the usual column names."""

    checkins: str = ""  # the columns of a file that has no header
    places: str = ""
    marks: tuple[str, ...] = ()  # sets of columns by which a file with a header is known, perhaps with its suffix
    parts: Mapping[str, str] = field(default_factory=dict)  # field to the pattern that finds it within a cell
    ids_restart: bool = False  # in each city's file
    in_utc: bool = False  # although its times state no zone
    gaps: str = ""  # a fault that many of its rows have by design


LAYOUTS = {
    # `cross_city_mode` is Home_Current. The home is not to be trusted: some users stand under two.
    "uptdnet": Layout(marks=("cross_city_mode",), parts={"city": "([^_]*)$"}),
    "snap": Layout(checkins="user time lat lon poi"),
    "tsmc2014": Layout(checkins="user poi category_id category lat lon offset time"),
    "tist2015": Layout(checkins="user poi time offset", places="poi lat lon category country"),
    "gowalla-liu": Layout(),
    "weeplaces": Layout(
        marks=("userid placeid datetime lat lon city category",), parts={"category": r"(^\W.*|[^:]*$)"}, in_utc=True
    ),
    "yelp": Layout(
        marks=tuple(f"user_id business_id date {each}" for each in (".json", "review_id", "compliment_count")),
        in_utc=True,
    ),
    "massive-steps": Layout(marks=("trail_id venue_id",), ids_restart=True, gaps="no coordinates"),
    # Journeys stand between its visits.
    "google-timeline": Layout(marks=("visit_topcandidate_placeid", "placevisit_location_placeid"), gaps="no place id"),
    "libcity": Layout(),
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
    geometry: bool = False  # Whether one column may stand for `lat` and `lon`.

    def __post_init__(self) -> None:
        for name in self.chosen.keys() - set(FIELDS):
            raise UptdnetError(f"--column has no field {name!r}. Write FIELD=COLUMN, with one of: {', '.join(FIELDS)}.")

    @cached_property
    def given_header(self) -> list[str]:
        """The columns of a file without a header, if the layout is one of those."""
        return (self.layout.places if self.of_places else self.layout.checkins).split() if self.layout else []

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        names = {each: _USUAL[each].split() for each in ((*PLACE_FIELDS, "geometry") if self.of_places else FIELDS)}
        names["geometry"] = names["geometry"] if self.geometry else []
        if self.of_places:
            at = names["poi"].index("place")
            names["poi"][at:at] = _PLACE_IDS
        return names

    def find(self, header: Sequence[str]) -> dict[str, int]:
        """The position in `header` of each field that is there."""
        exact, whole = [name.strip() for name in header], [plain(name) for name in header]
        innermost = [plain(name.rpartition(".")[2]) for name in header]  # `location.lat` in nested records
        unwrapped = [plain(_ENVELOPE.sub("", name)) for name in header]
        found = {}
        for each, name in self.chosen.items():
            if each in self._names and name and (name in exact or (plain(name) and plain(name) in whole)):
                found[each] = exact.index(name) if name in exact else whole.index(plain(name))
        for each, usual in self._names.items():
            # A table of places may call its id something else than the check-ins do. No `private` is passed over.
            may_differ = self.of_places or each == "private"
            if each in found or (each in self.chosen and not (may_differ and self.chosen[each])):
                continue
            spellings = (whole, innermost if each in ("lat", "lon", "geometry", "city") else unwrapped)
            positions = [names.index(name) for names in spellings for name in usual if name in names]
            if free := [position for position in positions if position not in found.values()]:
                found[each] = free[0]
        if "date" in found and "time" not in found and "time" not in self.chosen:
            found["time"] = found.pop("date")
        if "geometry" in found and "geometry" in self.chosen:
            found = {each: position for each, position in found.items() if each not in ("lat", "lon")}
        elif found.keys() >= {"lat", "lon"} or self.chosen.keys() & {"lat", "lon"}:
            found.pop("geometry", None)
        return found

    def missing(self, found: Mapping[str, int]) -> list[str]:
        had = {*found, *(("lat", "lon") if "geometry" in found else ())}
        return [each for each in self.required if each not in had]

    def fits(self, header: Sequence[str]) -> bool:
        """Whether a table among others is one of those wanted. A log names places too, but is no table of them."""
        is_log = self.of_places and Wanted(False, (), self.chosen, None).find(header).keys() >= {"user", "poi", "time"}
        return not (is_log or self.missing(self.find(header)))

    def others(self, header: Sequence[str], found: Mapping[str, int]) -> dict[str, int]:
        """The other columns of a table of places. Those of a log may tell of its users, and are never kept."""
        left_out = {name for each, column in self.chosen.items() if not column for name in _USUAL[each].split()}
        taken = [position for each, position in found.items() if each != "geometry"]  # which may prove to be none
        return {
            OTHER + title.strip(): position
            for position, title in enumerate(header if self.of_places else [])
            if position not in taken and title.strip() not in ("", *DECLARED) and plain(title) not in left_out
        }

    def layout_of(self, header: Sequence[str], name: str) -> Layout:
        names = {re.sub(r"\W+", "_", title.strip().lower()) for title in header} | set(re.findall(r"\.\w+", name))
        known = (each for each in LAYOUTS.values() if any(names.issuperset(mark.split()) for mark in each.marks))
        return self.layout or next(known, Layout())

    def require(self, header: Sequence[str], source: str) -> dict[str, int]:
        """As `find`, but refuses a table that lacks a required field or has two columns of its name."""
        found = self.find(header)
        for each, position in found.items():
            if header.count(header[position]) > 1:
                raise UptdnetError(
                    f"{source} has two columns named {header[position]!r}. Rename the one not for {each}."
                )
        if missing := self.missing(found):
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
        if "user" in missing:
            cure += ". If all the rows are one person's, give '--column user=' with no name"
        if {"lat", "lon"} & set(missing) and not self.of_places:
            cure += ". Coordinates may instead come from a table of places, with --places FILE"
        return f"{source} has no column for {', '.join(missing)}. Its columns are: {listed}. Add {cure}."
