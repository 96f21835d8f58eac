"""`score`: APLS and TOPO between any two road networks."""

import os
from collections.abc import Collection
from typing import TypeAlias

import geopandas as gpd
import numpy as np
import shapely

from ggt_jax.extraction.network import RoadNetwork
from ggt_jax.metrics.apls import apls
from ggt_jax.metrics.routing import junction_to_junction
from ggt_jax.metrics.topo import topo
from ggt_jax.roads.classes import DRIVABLE
from ggt_jax.roads.projecting import in_lon_lat, in_metres
from ggt_jax.roads.reading import read_roads, road_lines
from streetgraph.errors import UserError

MAX_KILOMETRES = 20_000
_FEW_DEGREES = 0.5  # GeoJSON in pixels claims to be in degrees too, but its roads are longer.
Roads: TypeAlias = str | os.PathLike[str] | RoadNetwork | gpd.GeoDataFrame | gpd.GeoSeries


def score(
    truth: Roads,
    proposal: Roads,
    *,
    planar: bool = False,
    road_classes: Collection[str] = DRIVABLE,
    layer: str | None = None,
) -> dict[str, float]:
    """SpaceNet's APLS and Sat2Graph's TOPO.

    Args:
      truth: a road file, an extracted network or a GeoDataFrame of lines, in any CRS.
      proposal: the same.
      planar: read the coordinates as metres, whatever the CRS.
      road_classes: which roads of a file with a `highway` or `fclass` column count.
      layer: the one to read, of a file with several layers of lines.
    """
    sides = {"the truth": truth, "the proposal": proposal}
    named = [_open(roads, role, road_classes, layer) for role, roads in sides.items()]
    if planar:
        for name, lines in named:
            lengths = shapely.length(np.asarray(lines))
            if lines.crs and lines.crs.is_geographic and 0 < lengths.max(initial=0) < _FEW_DEGREES:
                raise UserError(f"{name} seems to be in degrees: leave out --planar")
    else:
        try:
            named = [(name, in_lon_lat(name, lines)) for name, lines in named]
        except UserError as error:
            raise UserError(f"{error}, or give --planar if its coordinates are metres") from error
        crs = next((lines.estimate_utm_crs() for _, lines in named if len(lines)), None)
        named = [(name, in_metres(name, lines, crs) if crs else lines) for name, lines in named]
    true, proposed = (_routable(name, np.asarray(lines)) for name, lines in named)
    paths, reach = apls(true, proposed), topo(true, proposed)
    return {
        "apls": paths.apls,
        "apls_truth_onto_proposal": paths.truth_onto_proposal,
        "apls_proposal_onto_truth": paths.proposal_onto_truth,
        **{f"topo_{name}": value for name, value in reach._asdict().items()},
    }


def _open(
    roads: Roads, role: str, road_classes: Collection[str], layer: str | None
) -> tuple[str, gpd.GeoSeries]:
    if isinstance(roads, str | os.PathLike):
        return os.fspath(roads), read_roads(roads, road_classes, layer)
    table = roads.to_geodataframe() if isinstance(roads, RoadNetwork) else roads
    table = gpd.GeoDataFrame(geometry=table) if isinstance(table, gpd.GeoSeries) else table
    return role, road_lines(role, table, road_classes)


def _routable(name: str, lines: np.ndarray) -> np.ndarray:
    if not shapely.length(lines).sum() <= 1000 * MAX_KILOMETRES:
        raise UserError(f"{name} has over {MAX_KILOMETRES:,} km of road: score it in parts")
    return junction_to_junction(lines)
