"""Draws the mask of an imaginary town, for `ggt demo`."""

import os

import numpy as np
import rasterio
import rasterio.features
import shapely
import shapely.affinity
from scipy import ndimage

from streetgraph.atomic import atomic_output

_SIDE_METRES = 720


def sample_roads() -> shapely.Geometry:
    """Centrelines in metres: a tilted grid, a ring road, a roundabout and a winding lane."""
    centre = shapely.Point(330, 350)
    town = centre.buffer(260, quad_segs=32)
    offsets = (130, 225, 330, 440, 530)
    grid = shapely.MultiLineString(
        [[(at, -99), (at, 999)] for at in offsets]
        + [[(-99, at + 20), (999, at + 20)] for at in offsets]
    )
    avenues = shapely.MultiLineString([[(330, -300), (330, 1100)], [(-300, 350), (590, 350)]])
    along = np.linspace(0, 400, 80)
    lane = shapely.LineString(np.stack([590 + along, 350 + 30 * (1 - np.cos(along / 25))], axis=1))
    island = centre.buffer(24, quad_segs=16)
    streets = shapely.union_all([grid & town, avenues, lane]) - island
    roads = shapely.union_all([streets, town.exterior, island.exterior])
    return shapely.affinity.rotate(roads, 17, centre) & shapely.box(
        0, 0, _SIDE_METRES, _SIDE_METRES
    )


def write_sample_mask(path: str | os.PathLike[str]) -> None:
    """Writes the town as a segmenter's soft output: a GeoTIFF at 1 m/px, in UTM zone 31N."""
    shape = (_SIDE_METRES, _SIDE_METRES)
    roads = rasterio.features.rasterize([sample_roads().buffer(3.5)], shape, dtype="float32")
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 7)
    noise /= noise.std()
    soft = ndimage.gaussian_filter(roads, 1) * (1 + 0.2 * noise).clip(0, 1)
    soft += 0.12 * (noise.T - 1.5).clip(0)
    place = rasterio.Affine(1, 0, 374_000, 0, -1, 4_829_000)
    with (
        atomic_output(path) as scratch,
        rasterio.open(scratch, "w", "GTiff", *shape, 1, "EPSG:32631", place, "uint8") as raster,
    ):
        raster.write((255 * soft.clip(0, 1)).astype(np.uint8), 1)
