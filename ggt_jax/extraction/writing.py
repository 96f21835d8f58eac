"""Writes a network in the format that a file's extension names."""

import contextlib
import io
import os
import sqlite3
import warnings
from collections.abc import Callable
from pathlib import Path

import shapely

from ggt_jax.extraction.network import RoadNetwork
from ggt_jax.roads.geometry import LON_LAT
from streetgraph.atomic import atomic_output
from streetgraph.errors import UserError

_SHAPEFILE_INDEXES = (".qix", ".sbn", ".sbx")
_OWN_LAYERS = {"edges", "nodes", "layer_styles"}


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
    """Refuses a name that is no format's, or whose file holds more than an earlier network."""
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise UserError(f"{path} names no known format: end it in {', '.join(_WRITERS)}")
    if suffix == ".gpkg" and Path(path).is_file():
        _check_holds_only_roads(Path(path))
    return _WRITERS[suffix]


def _check_holds_only_roads(file: Path) -> None:
    """A GeoPackage is often a whole project, with raster layers too."""
    # A journal that outlived its database would be played into the new one.
    if any(Path(f"{file}{journal}").exists() for journal in ("-wal", "-journal")):
        raise UserError(f"{file} is open in another program: close it, or choose another name")
    address = f"{file.absolute().as_uri()}?immutable=1"
    with (
        contextlib.suppress(sqlite3.DatabaseError),
        contextlib.closing(sqlite3.connect(address, uri=True)) as database,
    ):
        layers = {name for (name,) in database.execute("SELECT table_name FROM gpkg_contents")}
        if others := ", ".join(sorted(layers - _OWN_LAYERS)):
            raise UserError(f"{file} would lose its layers {others}: choose another output name")


def _write_geojson(network: RoadNetwork, path: Path) -> None:
    roads = network.to_geodataframe()
    roads = roads.to_crs(LON_LAT) if network.crs else roads
    content = io.BytesIO()  # GDAL does not notice when a file's last block fails to be written.
    roads.to_file(content, driver="GeoJSON", layer="roads", COORDINATE_PRECISION=8)
    path.write_bytes(content.getbuffer())


def _write_geopackage(network: RoadNetwork, path: Path) -> None:
    network.to_geodataframe().to_file(path, layer="edges", geometry_type="LineString")
    network.nodes_to_geodataframe().to_file(path, layer="nodes", geometry_type="Point")


def _write_shapefile(network: RoadNetwork, path: Path) -> None:
    """GDAL cannot write one to memory, so only reading it back shows that it is whole."""
    import pyogrio

    network.to_geodataframe().to_file(path, geometry_type="LineString")
    is_hollow = any(not file.stat().st_size for file in path.parent.iterdir())
    written = pyogrio.read_dataframe(path.with_suffix(".shp"))
    if is_hollow or written.geometry.count() != len(network.lines) or len(written.columns) < 2:
        raise pyogrio.errors.DataSourceError("it came out cut short")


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
