"""Cities as the user's own polygons."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry import shape

from uptdnet.arrays import Floats
from uptdnet.data.reading.unpack import files_in
from uptdnet.errors import UptdnetError

_NAME_KEYS = ("name", "city", "metro", "region", "namelsad", "name10", "name20", "title", "id")


def _name(feature: dict[str, Any]) -> str | None:
    properties = {"id": feature.get("id")} | {
        key.lower(): each for key, each in (feature.get("properties") or {}).items()
    }
    names = (str(properties[key]).strip() for key in _NAME_KEYS if properties.get(key) is not None)
    return next(filter(None, names), None)


class Regions:
    """The named polygons of a GeoJSON file."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        content = b"".join(file.read() for file in files_in(Path(path)))
        try:
            document = json.loads(content)
            features = document.get("features", [document])
            areas = [(_name(each), shape(each["geometry"])) for each in features if each["geometry"]]
        except (
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            RecursionError,
            shapely.errors.ShapelyError,
        ) as error:
            raise UptdnetError(f"{path} is not GeoJSON. Give a FeatureCollection of named polygons.") from error
        areas = sorted((each for each in areas if each[1].area > 0), key=lambda each: -each[1].area)
        if not areas:
            raise UptdnetError(f"{path} has no polygons. Give a FeatureCollection of named polygons.")
        self.names, self.polygons = zip(*areas, strict=True)
        if None in self.names:
            raise UptdnetError(f'A polygon in {path} has no name. Give each feature a "name" property.')
        if np.abs(shapely.bounds(self.polygons)).max() > 360:
            raise UptdnetError(f"{path} is not in degrees. Export it as longitude and latitude (EPSG:4326).")

    def names_at(self, lat: Floats, lon: Floats) -> list[str | None]:
        """The smallest region that holds each point, or None."""
        region, tree = np.full(len(lat), -1), shapely.STRtree(shapely.points(lon, lat))
        for turn in (0, -360, 360):  # A polygon may run on past the date line.
            polygons = shapely.transform(self.polygons, lambda corners, turn=turn: corners + np.array([turn, 0]))
            holder, point = tree.query(polygons, predicate="intersects")
            np.maximum.at(region, point, holder)
        names = (*self.names, None)
        return [names[number] for number in region.tolist()]
