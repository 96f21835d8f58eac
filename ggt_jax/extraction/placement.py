"""Where a raster's pixels lie, and how large they are on the ground."""

import math
from pathlib import Path

import numpy as np
import pyproj
import rasterio

from ggt_jax.roads.geometry import LON_LAT
from streetgraph.errors import UserError

METRES_PER_PIXEL = (0.01, 10.0)
MAX_SQUARE_KILOMETRES = 100_000


def name_of(raster: rasterio.DatasetReader) -> str:
    return "the array" if raster.driver == "MEM" else raster.name


def has_place(raster: rasterio.DatasetReader) -> bool:
    """Whether the raster has map coordinates, with or without a known CRS."""
    return not raster.transform.is_identity


def crs_on_earth(raster: rasterio.DatasetReader) -> pyproj.CRS | None:
    """The raster's CRS, if that puts it on Earth."""
    if not has_place(raster):
        return None
    crs = pyproj.CRS.from_user_input(raster.crs) if raster.crs else _crs_beside(Path(raster.name))
    return crs if crs and (crs.is_geographic or crs.is_projected) else None


def metres_per_unit(raster: rasterio.DatasetReader, resolution: float | None) -> np.ndarray:
    """The ground length of one unit of the raster's coordinates, along x and y."""
    crs, pixel = crs_on_earth(raster), math.sqrt(abs(raster.transform.determinant))
    if crs is None:
        return np.full(2, resolution / pixel if resolution else 1.0)
    centre = raster.transform @ (raster.width / 2, raster.height / 2)
    points = np.add(centre, [(0, 0), (pixel, 0), (0, pixel)])
    lon, lat = pyproj.Transformer.from_crs(crs, LON_LAT, always_xy=True).transform(*points.T)
    metres = pyproj.Geod(ellps="WGS84").inv(lon[[0, 0]], lat[[0, 0]], lon[1:], lat[1:])[2]
    if not (metres > 0).all():
        raise UserError(f"{name_of(raster)} has coordinates that do not fit its CRS: correct it")
    return metres / pixel


def check_scale(raster: rasterio.DatasetReader, resolution: float | None = None) -> None:
    """Refuses pixels too fine or too coarse to show roads, and too large an area."""
    name, (finest, coarsest) = name_of(raster), METRES_PER_PIXEL
    metres = math.sqrt(
        abs(raster.transform.determinant) * metres_per_unit(raster, resolution).prod()
    )
    if not 0.95 * finest <= metres <= 1.05 * coarsest:
        fix = "give its true --resolution"
        if crs_on_earth(raster):
            fix = "check its CRS, or resample it"
        elif has_place(raster):
            fix = f"put its CRS in a .prj file beside it, or {fix}"
        raise UserError(
            f"{name} has pixels of {metres:.3g} m, outside {finest:g} to {coarsest:g} m: {fix}"
        )
    if metres**2 * raster.width * raster.height > MAX_SQUARE_KILOMETRES * 1e6:
        raise UserError(f"{name} covers over {MAX_SQUARE_KILOMETRES:,} km²: cut it into parts")


def _crs_beside(image: Path) -> pyproj.CRS | None:
    """GIS programs save a .prj file with a world file, and GDAL does not read it."""
    for file in filter(Path.is_file, map(image.with_suffix, (".prj", ".PRJ"))):
        try:
            return pyproj.CRS.from_user_input(file.read_text("utf-8-sig", "replace").strip())
        except pyproj.exceptions.CRSError as error:
            raise UserError(f"{file} holds no CRS: save it again as WKT, or remove it") from error
    return None
