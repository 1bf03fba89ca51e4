"""Positions that stand in one cell: WKT, WKB, GeoJSON, or two numbers."""

import re

import numpy as np
import polars as pl
import shapely

from uptdnet.data.reading import cells

_NUMBER = r"([-+]?\d{1,3}(?:\.\d+)?(?:e-\d+)?)°?"
_PAIR = rf"(?i)^(?:geo:|(?:srid=\d+;)?point ?\(|[\[(])?\s*{_NUMBER}\s*[,; ]\s*{_NUMBER}\s*[\])]?$"
_READERS = {
    r"^(?i)(multi|point|line|polygon|geometry)": shapely.from_wkt,
    r"^0[01][0-9a-fA-F]+$": shapely.from_wkb,
    r"^\{": shapely.from_geojson,
}
_COLLECTION, _MOST_COLLECTIONS = "(?i)collection|0107000000|0000000007", 100  # Deep nesting would crash GEOS.
_SHAPES = {1: "Point", 2: "MultiPoint", 3: "Polygon", 4: "MultiPolygon"}  # by the depth of a bare list of coordinates


def _text(column: pl.Series) -> pl.Series:
    column = column.ext.storage() if isinstance(column.dtype, pl.BaseExtension) else column
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype.is_nested():
        return column.to_frame("c").to_struct().struct.json_encode().str.extract(r'^\{"c":(\[.+\])\}$')
    return cells.label(column)


def _inner_points(texts: pl.Series) -> pl.DataFrame:
    """A point within each shape, or NaN."""
    texts = texts.str.replace(r"(?i)^srid=\d+;|^\\{1,2}x|^0x", "")
    texts = texts.set((texts.str.count_matches(_COLLECTION) > _MOST_COLLECTIONS).fill_null(False), "")
    for depth, kind in _SHAPES.items():
        texts = texts.str.replace(rf"(?s)^((\[\s*){{{depth}}}[-\d].*)$", f'{{"type":"{kind}","coordinates":$1}}')
    shapes = np.full(len(texts), None)
    with np.errstate(all="ignore"):
        for pattern, read in _READERS.items():
            found = texts.str.contains(pattern)
            shapes[found.to_numpy()] = read(texts.filter(found).to_numpy(), on_invalid="ignore")
        lon, lat = shapely.bounds(shapely.point_on_surface(shapes))[:, :2].T
    return pl.DataFrame({"lat": lat, "lon": lon})


def read_positions(column: pl.Series, title: str) -> pl.DataFrame:
    """`lat` and `lon`, as `cells.number` gives them. Longitude is first, but in a bare pair or under `latLng`."""
    texts = _text(column).str.normalize("NFKC").str.replace_all(r'"(-?[\d.]+)"', "$1")
    first, second = (each.cast(pl.Float64, strict=False) for each in texts.str.extract_groups(_PAIR).struct.unnest())
    north_first = texts.str.contains(r"^(geo:|[-+\d])").fill_null(False)
    if order := re.search(r"(?i)(lat)\w*?(lng|lon)|(lng|lon)\w*?lat", title):
        north_first = texts.str.contains("^(?i)(srid|point)").not_().fill_null(False) & bool(order[1])
    found = pl.DataFrame({"lat": first.zip_with(north_first, second), "lon": second.zip_with(north_first, first)})
    if len(rest := (first.is_null() & texts.is_not_null()).arg_true()):
        found = found.select(found[each.name].scatter(rest, each) for each in _inner_points(texts[rest]))
    # A `location` or `position` may as well be an address or a rank.
    return found if found["lat"].is_not_nan().any() else found.clear(len(found))
