"""Reads road centrelines from any supported file."""

import logging
import os
import warnings
import zipfile
from collections.abc import Collection
from pathlib import Path
from xml.etree.ElementTree import ParseError

import geopandas as gpd
import networkx as nx
import numpy as np
import pyogrio
import shapely

from ggt_jax.roads.classes import ALL_CLASSES, DRIVABLE
from ggt_jax.roads.geometry import LON_LAT
from ggt_jax.roads.graphml import read_graphml
from streetgraph.errors import UserError

_log = logging.getLogger(__name__)
MAX_FILE_BYTES = 4 * 2**30
_CLASS_COLUMNS = ("highway", "fclass")
_UNREADABLE = (
    pyogrio.errors.DataSourceError,
    pyogrio.errors.DataLayerError,
    shapely.errors.ShapelyError,
    nx.NetworkXError,
    zipfile.BadZipFile,
    ParseError,
    KeyError,
    ValueError,
)


def read_roads(
    path: str | os.PathLike[str],
    road_classes: Collection[str] = DRIVABLE,
    layer: str | None = None,
) -> gpd.GeoSeries:
    """The file's roads as 2-D LineStrings in its own CRS, which may be None.

    `road_classes` filters on a `highway` or `fclass` column; a file with neither is all roads.
    """
    file = Path(path)
    if not file.exists():
        raise UserError(f"{file} does not exist")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{file} is over {MAX_FILE_BYTES >> 30} GB: cut a region out of it first")
    try:
        table = _read_table(file, layer)
    except UserError:
        raise
    except _UNREADABLE as error:
        raise UserError(
            f"{file} cannot be read as roads ({str(error).partition(';')[0]}): give a Shapefile, "
            "GeoPackage, GeoJSON, FlatGeobuf, GeoParquet, OSM or OSMnx GraphML file"
        ) from error
    if not isinstance(table, gpd.GeoDataFrame):
        raise UserError(f"{file} is a table with no geometry: give a file of road centrelines")
    roads = _of_classes(file, table, road_classes)
    # Twice, for a multi-line inside a collection.
    parts = shapely.get_parts(shapely.get_parts(np.asarray(roads.geometry)))
    is_line = (shapely.get_type_id(parts) == shapely.GeometryType.LINESTRING) & (
        shapely.is_valid(parts) & ~shapely.is_empty(parts)
    )
    _log.info(
        "%s: %d lines; skipped %d features of other classes and %d that are not lines",
        file.name,
        is_line.sum(),
        len(table) - len(roads),
        (~is_line).sum() + roads.geometry.isna().sum(),
    )
    return gpd.GeoSeries(shapely.force_2d(parts[is_line]), crs=table.crs)


def in_lon_lat(path: str | os.PathLike[str], lines: gpd.GeoSeries) -> gpd.GeoSeries:
    """The `lines` that were read from `path`, placed on Earth."""
    if lines.crs is None or not (lines.crs.is_geographic or lines.crs.is_projected):
        raise UserError(f"{path} has no CRS: restore its .prj file, or assign one in a GIS")
    lines = lines.to_crs(LON_LAT)
    if not (np.abs(shapely.get_coordinates(lines)) <= (360, 90)).all():
        raise UserError(f"{path} has coordinates that do not fit its CRS: assign the right one")
    return lines


def source_files(path: str | os.PathLike[str]) -> list[Path]:
    """Every file whose content decides what `read_roads` returns."""
    file = Path(path)
    if file.is_dir():
        return sorted(one for one in file.iterdir() if one.is_file())
    if file.suffix.lower() != ".shp" or not file.exists():
        return [file]
    parts = {".shp", ".shx", ".dbf", ".prj", ".cpg"}
    return sorted(
        one
        for one in file.parent.iterdir()
        if one.stem == file.stem and one.suffix.lower() in parts
    )


def _read_table(file: Path, layer: str | None) -> gpd.GeoDataFrame:
    suffix = file.suffix.lower()
    if suffix in (".parquet", ".geoparquet"):
        return gpd.read_parquet(file).reset_index(drop=True)
    if suffix == ".graphml":
        return read_graphml(file)
    if suffix in (".osm", ".pbf", ".xml"):
        layer = "lines"
    source = _inside_zip(file) if suffix == ".zip" else str(file)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # GDAL's remarks on tags and rings.
        layer = layer or _line_layer(file, source)
        return gpd.read_file(source, layer=layer, on_invalid="ignore")


def _inside_zip(file: Path) -> str:
    """Zipping a folder, as file managers do, puts the Shapefile one level down."""
    with zipfile.ZipFile(file) as archive:
        names = [Path(name) for name in archive.namelist() if not name.startswith("__MACOSX")]
    folders = {name.parent.as_posix() for name in names if name.suffix.lower() == ".shp"}
    if len(folders) != 1 or folders == {"."}:
        return str(file)
    return f"/vsizip/{file.resolve().as_posix()}/{folders.pop()}"


def _line_layer(file: Path, source: str) -> str | None:
    layers = pyogrio.list_layers(source)
    of_lines = [name for name, kind in layers if kind and "Line" in kind]
    candidates = of_lines or [name for name, kind in layers if kind == "Unknown"]
    if len(candidates) > 1:
        raise UserError(f"{file} has line layers {', '.join(candidates)}: pick one with --layer")
    return candidates[0] if candidates else layers[0][0] if len(layers) else None


def _of_classes(
    file: Path, table: gpd.GeoDataFrame, road_classes: Collection[str]
) -> gpd.GeoDataFrame:
    columns = {str(name).lower(): name for name in table.columns}
    column = next((columns[name] for name in _CLASS_COLUMNS if name in columns), None)
    if column is None or table.empty:
        return table
    wanted = {name.strip().lower() for name in road_classes}
    # OSMnx writes a merged edge's classes as a list, and OSM separates them with semicolons.
    names = table[column].dropna().map(str).str.lower().str.findall(r"[\w-]+(?: [\w-]+)*")
    if ALL_CLASSES in wanted:
        # In OSM's own files, lines with no class are rivers, fences and railways.
        return table.loc[names.index] if "other_tags" in columns else table
    kept = table.loc[names.index[[not wanted.isdisjoint(one) for one in names]]]
    if kept.empty:
        found = ", ".join(names.explode().value_counts().index[:8]) or "empty"
        raise UserError(
            f"{file} has no road of the chosen classes (its {column} column is: {found}): "
            f"name its classes in --road_classes, or give --road_classes={ALL_CLASSES}"
        )
    return kept
