"""Writes a network in the format that a file's extension names."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path

import shapely

from ggt_jax.extraction.network import RoadNetwork
from ggt_jax.roads.geometry import LON_LAT
from streetgraph.atomic import atomic_output
from streetgraph.errors import UserError

_SHAPEFILE_INDEXES = (".qix", ".sbn", ".sbx")


def write_network(network: RoadNetwork, path: str | os.PathLike[str]) -> None:
    """Writes atomically: GeoJSON in lon/lat, and the other formats in the network's own CRS."""
    import pyogrio

    target, write = Path(path), writer_for(path)
    try:
        with atomic_output(target) as scratch, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            write(network, scratch)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise UserError(f"{path} could not be written: {error}") from error
    if write is _write_shapefile:  # These would describe the file that was there before.
        for suffix in (*_SHAPEFILE_INDEXES, *([] if network.crs else [".prj"])):
            target.with_suffix(suffix).unlink(missing_ok=True)


def writer_for(path: str | os.PathLike[str]) -> Callable[[RoadNetwork, Path], None]:
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise UserError(f"{path} names no known format: end it in {', '.join(_WRITERS)}")
    return _WRITERS[suffix]


def _write_geojson(network: RoadNetwork, path: Path) -> None:
    roads = network.to_geodataframe()
    roads = roads.to_crs(LON_LAT) if network.crs else roads
    roads.to_file(path, driver="GeoJSON", layer="roads", COORDINATE_PRECISION=8)


def _write_geopackage(network: RoadNetwork, path: Path) -> None:
    network.to_geodataframe().to_file(path, layer="edges", geometry_type="LineString")
    network.nodes_to_geodataframe().to_file(path, layer="nodes", geometry_type="Point")


def _write_shapefile(network: RoadNetwork, path: Path) -> None:
    network.to_geodataframe().to_file(path, geometry_type="LineString")


def _write_geoparquet(network: RoadNetwork, path: Path) -> None:
    network.to_geodataframe().to_parquet(path)


def _write_graphml(network: RoadNetwork, path: Path) -> None:
    """As OSMnx keeps a two-way street: one edge each way, with its geometry in that direction."""
    import networkx as nx

    graph = nx.MultiDiGraph(simplified=True)
    if network.crs:
        graph.graph["crs"] = network.crs.to_string()
    for node in network.nodes_to_geodataframe().itertuples():
        graph.add_node(node.id, x=node.geometry.x, y=node.geometry.y, street_count=node.degree)
    for road in network.to_geodataframe().itertuples():
        shared = {"osmid": road.Index, "length": road.length, "confidence": road.confidence}
        for backwards, ends in ((False, (road.u, road.v)), (True, (road.v, road.u))):
            line = road.geometry.reverse() if backwards else road.geometry
            text = shapely.to_wkt(line, rounding_precision=-1)
            graph.add_edge(*ends, **shared, oneway=False, reversed=backwards, geometry=text)
    # OSMnx reads every attribute from text.
    attributes = [graph.graph, *graph.nodes.values(), *graph.edges.values()]
    for values in attributes:
        values.update({name: str(value) for name, value in values.items()})
    nx.write_graphml(graph, path)


_WRITERS = {
    ".geojson": _write_geojson,
    ".json": _write_geojson,
    ".gpkg": _write_geopackage,
    ".shp": _write_shapefile,
    ".parquet": _write_geoparquet,
    ".geoparquet": _write_geoparquet,
    ".graphml": _write_graphml,
}
