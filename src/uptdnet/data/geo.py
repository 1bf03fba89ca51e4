"""Distances and time zones on the globe."""

import numpy as np

from uptdnet.arrays import Floats

EARTH_RADIUS_KM = 6371.0088
KM_A_DEGREE = 111.2  # of latitude


def distance_km(lat1: Floats | float, lon1: Floats | float, lat2: Floats | float, lon2: Floats | float) -> Floats:
    """Great-circle distance, broadcast over arrays of degrees."""
    half_lat, half_lon = np.radians(lat2 - lat1) / 2, np.radians(lon2 - lon1) / 2
    haversine = np.sin(half_lat) ** 2 + np.cos(np.radians(lat1)) * np.cos(np.radians(lat2)) * np.sin(half_lon) ** 2
    return np.asarray(2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1))))


def to_xyz(lat: Floats | float, lon: Floats | float) -> Floats:
    """Points in space, in km, shape (..., 3). Straight lines between them ignore the date line and the poles."""
    phi, lam = np.radians(lat), np.radians(lon)
    unit = np.stack([np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)], axis=-1)
    return np.asarray(EARTH_RADIUS_KM * unit)


def zone_at(*, lat: float, lon: float) -> str:
    """The IANA time zone of a point."""
    import tzfpy

    return tzfpy.get_tz(lon, lat) or "UTC"  # Longitude first: swapped, it gives a wrong zone and no error.


def zones_at(*, lat: Floats, lon: Floats) -> list[str]:
    import tzfpy

    return [zone or "UTC" for zone in map(tzfpy.get_tz, lon.tolist(), lat.tolist())]
