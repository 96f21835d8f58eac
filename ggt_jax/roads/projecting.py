"""Puts road lines on Earth, and on a plane in metres."""

import os

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from ggt_jax.roads.geometry import LON_LAT, line_segments
from ggt_jax.tiles.spec import METRES_PER_DEGREE
from streetgraph.errors import UserError

MAX_STRAIGHT_KILOMETRES = 200
# This far from its zone's meridian, UTM stretches lengths by 5%.
MAX_KILOMETRES_FROM_MERIDIAN = 2000
_MERIDIAN_EASTING = 500_000


def in_lon_lat(path: str | os.PathLike[str], lines: gpd.GeoSeries) -> gpd.GeoSeries:
    """The `lines` that were read from `path`, placed on Earth."""
    if lines.crs is None or not (lines.crs.is_geographic or lines.crs.is_projected):
        raise UserError(f"{path} has no CRS: restore its .prj file, or assign one in a GIS")
    lines = lines.to_crs(LON_LAT)
    if not (np.abs(shapely.get_coordinates(lines)) <= (360, 90)).all():
        raise UserError(f"{path} has coordinates that do not fit its CRS: assign the right one")
    starts, ends = line_segments(np.asarray(lines)).swapaxes(0, 1)
    east, north = (ends - starts).T * METRES_PER_DEGREE / 1000
    too_long = np.hypot(east * np.cos(np.radians(starts[:, 1])), north) > MAX_STRAIGHT_KILOMETRES
    if too_long.any():
        start, end = (points[too_long][0].round(5).tolist() for points in (starts, ends))
        raise UserError(
            f"{path} has a straight road of over {MAX_STRAIGHT_KILOMETRES} km, from {start} to "
            f"{end}: remove its stray vertex"
        )
    return lines


def in_metres(name: str, lon_lat: gpd.GeoSeries, zone: pyproj.CRS | None = None) -> gpd.GeoSeries:
    """The lines in a UTM `zone`: by default, the one at their middle."""
    lines = lon_lat.to_crs(zone or lon_lat.estimate_utm_crs())
    eastings = shapely.get_coordinates(lines)[:, 0] - _MERIDIAN_EASTING
    if not (np.abs(eastings) <= 1000 * MAX_KILOMETRES_FROM_MERIDIAN).all():
        raise UserError(
            f"{name} has roads over {MAX_KILOMETRES_FROM_MERIDIAN:,} km east or west of the "
            "map's middle: check its CRS, and keep each city in a file of its own"
        )
    return lines
