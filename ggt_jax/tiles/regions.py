"""Brings road files onto the grid that tiles are cut from, with a node at every crossing."""

import dataclasses
import os
from collections.abc import Collection, Sequence

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from ggt_jax.roads.geometry import LON_LAT, line_segments, touching_groups
from ggt_jax.roads.projecting import in_lon_lat, in_metres
from ggt_jax.roads.reading import read_roads
from ggt_jax.tiles.spec import METRES_PER_DEGREE, TileSpec
from streetgraph.errors import UserError

MAX_TILE_SIDES_OF_ROAD = 5_000_000


@dataclasses.dataclass(frozen=True)
class Region:
    """One stretch of ground. `segments` is [count, 2 ends, 2] in `crs`, meeting only at ends."""

    segments: np.ndarray
    crs: pyproj.CRS


def load_regions(
    sources: Sequence[str | os.PathLike[str]],
    spec: TileSpec,
    road_classes: Collection[str],
    layer: str | None = None,
) -> list[Region]:
    """One region for each source. Sources that overlap form one, so that splits cannot leak."""
    roads = [in_lon_lat(source, read_roads(source, road_classes, layer)) for source in sources]
    for source, lines in zip(sources, roads, strict=True):
        if lines.empty:
            raise UserError(f"{source} holds no lines: give a file of road centrelines")
    boxes = np.array([shapely.box(*lines.total_bounds) for lines in roads])
    reach = 4 * spec.metres / METRES_PER_DEGREE
    return [
        _region(
            " with ".join(str(sources[one]) for one in group), [roads[one] for one in group], spec
        )
        for group in touching_groups(boxes, reach)
    ]


def _region(name: str, roads: Sequence[gpd.GeoSeries], spec: TileSpec) -> Region:
    lines = gpd.GeoSeries(np.concatenate(roads), crs=LON_LAT)
    if spec.unit == "metre":
        lines = in_metres(name, lines)
    if not shapely.length(np.asarray(lines)).sum() <= MAX_TILE_SIDES_OF_ROAD * spec.size:
        limit = MAX_TILE_SIDES_OF_ROAD * spec.metres / 1000
        raise UserError(f"{name} has over {limit:,.0f} km of road: cut it into smaller files")
    # Rounding makes a road that two files hold, in different CRSs, the same road.
    noded = shapely.union_all(shapely.multilinestrings(lines), grid_size=spec.size * 1e-4)
    if spec.simplify_tolerance:
        noded = shapely.simplify(
            shapely.get_parts(shapely.line_merge(noded)), spec.simplify_tolerance
        )
        noded = shapely.node(shapely.multilinestrings(noded))
    return Region(line_segments(shapely.get_parts(noded)), lines.crs)
