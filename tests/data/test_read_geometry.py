"""Positions as geometry, the ways that Overture, OpenStreetMap and PostGIS give them."""

import io
import json

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from shapely.geometry import mapping

from uptdnet import UptdnetError, read_checkins

VISIT = pl.DataFrame({"user": "u", "poi": "7", "time": "2024-03-01T12:00:00Z"})
POINT, SQUARE = shapely.Point(-9.14, 38.72), shapely.box(-9.141, 38.719, -9.139, 38.721)
SPELLINGS = [
    ("geom", POINT.wkt),
    ("WKT", "SRID=4326;POINT Z (-9.14 38.72 10)"),
    ("the_geom", shapely.to_wkb(shapely.set_srid(POINT, 4326), hex=True, include_srid=True)),
    ("st_astext", SQUARE.wkt),
    ("geometry", SQUARE.wkb),
    ("geometry", json.dumps(mapping(shapely.MultiPolygon([SQUARE])))),
    ("geometry", {"type": "Point", "coordinates": [-9.14, 38.72]}),
    ("geometry", {"x": -9.14, "y": 38.72}),
    ("coordinates", "[-9.14, 38.72]"),
    ("coordinates", json.dumps(mapping(SQUARE)["coordinates"])),
    ("coordinates", "38.72, -9.14"),
    ("point", "(-9.14,38.72)"),
    ("latLng", [38.72, -9.14]),
    ("lon_lat", "-9.14 38.72"),
    ("location", "geo:38.72,-9.14"),
]


def position(log):
    return pytest.approx((log.places.lat[0], log.places.lon[0]))


@pytest.mark.parametrize(("title", "value"), SPELLINGS, ids=range(len(SPELLINGS)))
def test_a_position_in_one_cell(title, value, write):
    cell = pl.Series(title, [value])
    table = pl.DataFrame({"id": "7"}).with_columns(cell)
    assert position(read_checkins(VISIT.with_columns(cell))) == (38.72, -9.14)
    source = table if isinstance(value, bytes) else write(table.write_ndjson())
    assert position(read_checkins(VISIT, places=source)) == (38.72, -9.14)


def feature(geometry, **properties):
    return {"type": "Feature", "id": 7, "properties": properties, "geometry": mapping(geometry)}


@pytest.mark.parametrize(
    ("document", "category"),
    [
        ({"type": "FeatureCollection", "features": [feature(POINT, name="Jo", category="Cafe", wifi="yes")]}, "Cafe"),
        (feature(SQUARE, name="Jo", amenity="cafe", building="yes", wifi="yes"), "amenity=cafe"),
        (feature(POINT, names={"primary": "Jo"}, categories={"primary": "cafe", "alternate": []}, wifi="yes"), "cafe"),
        (
            {
                "elements": [
                    {"type": "way", "id": 7, "center": {"lat": 38.72, "lon": -9.14}}
                    | {"tags": {"name": "Jo", "tourism": "zoo", "wifi": "yes"}}
                ]
            },
            "tourism=zoo",
        ),
    ],
)
def test_places_as_geojson_or_from_overpass(document, category, write):
    for text in (json.dumps(document), json.dumps(document, indent=1), f"\x1e{json.dumps(document)}\n"):
        log = read_checkins(VISIT, places=write(text))
        assert (position(log), log.places.name, log.places.categories.ids) == ((38.72, -9.14), ["Jo"], [category])
        assert log.places.columns["wifi"].values.ids == ["yes"]


def test_overpass_mixes_nodes_and_ways(write):
    node = {"type": "node", "id": 8, "lat": 38.73, "lon": -9.15}
    way = {"type": "way", "id": 7, "center": {"lat": 38.72, "lon": -9.14}}
    assert read_checkins(VISIT, places=write(json.dumps({"elements": [node, way]}))).places.lat.tolist() == [
        38.72,
        38.73,
    ]


def test_geoparquet(write, tmp_path):
    geometry = pa.field("geometry", pa.binary(), metadata={"ARROW:extension:name": "geoarrow.wkb"})
    names = pa.struct({"primary": pa.string(), "common": pa.map_(pa.string(), pa.string())})
    schema = pa.schema([("id", pa.string()), geometry, ("names", names), ("operating_status", pa.string())])
    row = ["7"], [POINT.wkb], [{"primary": "Jo", "common": [("pt", "Jo")]}], ["permanently_closed"]
    pq.write_table(pa.table([*row], schema=schema), content := io.BytesIO())
    log = read_checkins(VISIT, places=write(content.getvalue()))
    assert (position(log), log.places.name, log.places.closed.tolist()) == ((38.72, -9.14), ["Jo"], [True])
    typed = tmp_path / "typed.parquet"
    duckdb.sql(f"COPY (SELECT 7 AS id, '{POINT.wkt}'::GEOMETRY AS geom) TO '{typed}' (GEOPARQUET_VERSION 'V2')")
    assert position(read_checkins(VISIT, places=typed)) == (38.72, -9.14)


def test_a_location_that_is_no_position_stays_a_column():
    log = read_checkins(VISIT.with_columns(lat=38.72, lon=-9.14), places=pl.DataFrame({"id": 7, "location": "Roof"}))
    assert (position(log), log.places.columns["location"].values.ids) == ((38.72, -9.14), ["Roof"])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["POINT (38.72 -9.14)"], r"look swapped.*--column 'geometry=geom'"),
        (["SRID=3857;POINT (-1017460 4681600)"], "EPSG:4326"),
        (
            [POINT.wkt, "POINT (", "GEOMETRYCOLLECTION(" * 100_000, "010700000001000000" * 100_000],
            "unreadable coordinates: 3",
        ),
    ],
    ids=["swapped", "projected", "broken"],
)
def test_refusals(cells, message):
    with pytest.raises(UptdnetError, match=message):
        read_checkins(VISIT[[0] * len(cells)].with_columns(geom=pl.Series(cells)))
