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
from ggt_jax.roads.graphml import read_graphml
from streetgraph.errors import UserError

_log = logging.getLogger(__name__)
MAX_FILE_BYTES = 4 * 2**30
_CLASS_COLUMNS = ("highway", "fclass")
# Other columns only take memory, and names in the wrong encoding would stop the reading.
_READ_COLUMNS = [case(x) for x in _CLASS_COLUMNS for case in (str, str.title, str.upper)]
_SHAPEFILE_CODE = (9994).to_bytes(4, "big")
_LINE_TYPES = (shapely.GeometryType.LINESTRING, shapely.GeometryType.LINEARRING)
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
    _check_size(file, file.stat().st_size)
    if file.suffix.lower() == ".shp":
        _check_shapefile(file, needs_classes=ALL_CLASSES not in road_classes)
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
    return road_lines(str(file), table, road_classes)


def road_lines(name: str, table: gpd.GeoDataFrame, road_classes: Collection[str]) -> gpd.GeoSeries:
    """As `read_roads`, for a table in memory. What is left out is counted in the log."""
    roads = _of_classes(name, table.reset_index(drop=True), road_classes)
    # Twice, for a multi-line inside a collection.
    parts = shapely.get_parts(shapely.get_parts(np.asarray(roads.geometry)))
    parts = parts[~shapely.is_empty(parts)]
    is_line = np.isin(shapely.get_type_id(parts), _LINE_TYPES) & shapely.is_valid(parts)
    if len(parts) and not is_line.any():
        raise UserError(f"{name} holds no lines, only other shapes: give road centrelines")
    _log.info(
        "%s: %d lines; skipped %d features of other classes and %d that are not lines",
        Path(name).name,
        is_line.sum(),
        len(table) - len(roads),
        (~is_line).sum() + (roads.geometry.isna() | roads.geometry.is_empty).sum(),
    )
    return gpd.GeoSeries(shapely.force_2d(parts[is_line]), crs=table.crs)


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


def _check_size(file: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UserError(f"{file} holds over {MAX_FILE_BYTES >> 30} GB: cut a region out of it")


def _check_shapefile(file: Path, needs_classes: bool) -> None:
    """GDAL reads a cut-off Shapefile as features with no geometry, and a lost table as none."""
    with file.open("rb") as stream:
        header = stream.read(28)
    if not header.startswith(_SHAPEFILE_CODE):
        return
    if 2 * int.from_bytes(header[24:], "big") > file.stat().st_size:
        raise UserError(f"{file} is cut short: copy it again")
    missing = {".shx", ".dbf"} - {part.suffix.lower() for part in source_files(file)}
    if ".shx" in missing or (missing and needs_classes):
        raise UserError(f"{file} lacks its {' and '.join(sorted(missing))}: copy all of its files")


def _read_table(file: Path, layer: str | None) -> gpd.GeoDataFrame:
    suffix = file.suffix.lower()
    if suffix in (".parquet", ".geoparquet"):
        return gpd.read_parquet(file).reset_index(drop=True)
    if suffix == ".graphml":
        return read_graphml(file)
    source = _inside_zip(file) if suffix == ".zip" else str(file)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # GDAL's remarks on tags and rings.
        warnings.filterwarnings("ignore", "Measured")  # Only x and y are wanted.
        layer = "lines" if suffix in (".osm", ".pbf", ".xml") else _line_layer(file, source, layer)
        columns = [*_READ_COLUMNS, "other_tags"]
        return pyogrio.read_dataframe(source, layer, columns=columns, on_invalid="ignore")


def _inside_zip(file: Path) -> str:
    """Zipping a folder, as file managers do, puts the Shapefile one level down."""
    with zipfile.ZipFile(file) as archive:
        names = [Path(name) for name in archive.namelist() if not name.startswith("__MACOSX")]
        _check_size(file, max((member.file_size for member in archive.infolist()), default=0))
    folders = {name.parent.as_posix() for name in names if name.suffix.lower() == ".shp"}
    if len(folders) != 1 or folders == {"."}:
        return str(file)
    return f"/vsizip/{file.resolve().as_posix()}/{folders.pop()}"


def _line_layer(file: Path, source: str, wanted: str | None) -> str | None:
    """`wanted` may be meant for another file, so a file with no choice ignores it."""
    layers = pyogrio.list_layers(source)
    if wanted and (named := [name for name, _ in layers if name.lower() == wanted.lower()]):
        return named[0]
    of_lines = [name for name, kind in layers if kind and "Line" in kind]
    candidates = of_lines or [name for name, kind in layers if kind == "Unknown"]
    if len(candidates) > 1:
        raise UserError(f"{file} has line layers {', '.join(candidates)}: pick one with --layer")
    return candidates[0] if candidates else layers[0][0] if len(layers) else None


def _of_classes(
    file: str, table: gpd.GeoDataFrame, road_classes: Collection[str]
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
