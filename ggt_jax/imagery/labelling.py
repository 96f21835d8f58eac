"""Cuts folders of images and their labels into sheets."""

import contextlib
import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio.features
import shapely
from rasterio.windows import Window

from ggt_jax.extraction import tidying
from ggt_jax.extraction.masks import Mask, MaskOptions
from ggt_jax.extraction.mosaic import Mosaic, apply_affine
from ggt_jax.extraction.photos import Photo
from ggt_jax.extraction.rasters import open_raster
from ggt_jax.extraction.tracing import MARGIN, trace_block
from ggt_jax.imagery.segmenter import METRES_PER_PIXEL
from ggt_jax.imagery.sheets import UNKNOWN, Sheet
from ggt_jax.roads.classes import DRIVABLE
from ggt_jax.roads.geometry import line_segments, merge_lines
from ggt_jax.roads.reading import read_roads
from ggt_jax.tiles.spec import PRESETS
from streetgraph.errors import UserError

_log = logging.getLogger(__name__)
SHEET_PIXELS = 1536
ROAD_METRES = 7.0
_PICTURES = {".tif", ".tiff", ".png", ".jpg", ".jpeg", ".jp2", ".vrt", ".webp", ".bmp"}
_ROAD_FILES = {".geojson", ".json", ".gpkg", ".shp", ".zip", ".fgb", ".parquet", ".pbf", ".osm"}
_MIN_KNOWN_PIXELS = 64 * 64
_SPUR_PIXELS = 6


class Scene(NamedTuple):
    """An image and its labels: a mask or a file of centrelines, and where those hold."""

    name: str
    image: Path
    labels: Path
    valid: Path | None


class LabelOptions(NamedTuple):
    """How to read masks, and which lines of a road file count."""

    masks: MaskOptions = MaskOptions()
    road_classes: tuple[str, ...] = DRIVABLE
    layer: str | None = None


def find_scenes(folders: Iterable[str | os.PathLike[str]]) -> list[Scene]:
    """The scenes of folders that hold `images`, `masks` or `roads`, and perhaps `valid`."""
    scenes: dict[str, Scene] = {}
    for folder in map(Path, folders):
        images, masks, valid = (
            _by_name(folder, x, _PICTURES) for x in ("images", "masks", "valid")
        )
        roads = _by_name(folder, "roads", _ROAD_FILES)
        if not images:
            raise UserError(f"{folder} has no images/ with pictures: see `ggt prepare --help`")
        is_for_all = len(roads) == 1 and roads.keys().isdisjoint(images)
        for_all = next(iter(roads.values())) if is_for_all else None
        if unused := {*masks, *valid, *(() if is_for_all else roads)} - {*images}:
            _log.warning(
                "%s: skipped the labels of %d missing images, such as %s",
                folder,
                len(unused),
                min(unused),
            )
        for name, image in images.items():
            labels = masks.get(name) or roads.get(name) or for_all
            if labels is None:
                raise UserError(f"{image} has no file of its name in masks/ or roads/: add one")
            if name in scenes:
                raise UserError(f"{image} and {scenes[name].image} have one name: rename one")
            scenes[name] = Scene(name, image, labels, valid.get(name))
    return sorted(scenes.values())


def cut_scene(scene: Scene, resolution: float | None, options: LabelOptions) -> Iterator[Sheet]:
    """The scene at the segmenter's scale, without sheets that are all but blank."""
    with contextlib.ExitStack() as stack:
        mosaic = Mosaic([_Labelled(scene, stack, options.masks)], METRES_PER_PIXEL, resolution)
        strokes = None if _is_picture(scene.labels) else _strokes(scene, mosaic, options)
        for block in mosaic.blocks(SHEET_PIXELS):
            window = block.crop(mosaic.height, mosaic.width)
            *colours, known, road = mosaic.read(window)
            if strokes is not None:
                road = _draw(strokes, window)
            if (known > 0.5).sum() >= _MIN_KNOWN_PIXELS:
                labels = np.where(known > 0.5, road > 0.5, UNKNOWN)
                yield Sheet.encode(scene.name, np.dstack(colours), labels, _centrelines(road > 0.5))


class _Labelled:
    """A photo with its mask as a fifth band. Ground that is not valid counts as no data."""

    bands = (5,)

    def __init__(self, scene: Scene, stack: contextlib.ExitStack, masks: MaskOptions) -> None:
        self.raster = stack.enter_context(open_raster(scene.image))
        self._photo = Photo(self.raster)

        def open_mask(path: Path, options: MaskOptions) -> Mask:
            raster = stack.enter_context(open_raster(path))
            if raster.shape != self.raster.shape:
                raise UserError(f"{path} is not the size of {scene.image}: put it on that grid")
            return Mask(raster, options)

        self._roads = open_mask(scene.labels, masks) if _is_picture(scene.labels) else None
        self._valid = open_mask(scene.valid, MaskOptions(invert=False)) if scene.valid else None

    def read(self, window: Window) -> np.ndarray:
        photo = self._photo.read(window) * (self._valid.read(window) if self._valid else 1)
        roads = self._roads.read(window) if self._roads else np.zeros_like(photo[0])
        return np.concatenate([photo, roads[None]])


def _by_name(folder: Path, part: str, suffixes: set[str]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    files = sorted(file for file in folder.glob("*/[!.]*") if file.parent.name.lower() == part)
    for file in (file for file in files if file.suffix.lower() in suffixes):
        if other := found.get(file.stem.lower()):
            raise UserError(f"{file} and {other} have one name: remove or rename one")
        found[file.stem.lower()] = file
    # A world file, or a Shapefile's parts, begin with the name of what they belong to.
    owners = {name.partition(".")[0] for name in found}
    if others := [file for file in files if file.name.lower().partition(".")[0] not in owners]:
        _log.warning(
            "skipped %d files or folders of other kinds, such as %s", len(others), others[0]
        )
    return found


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in _PICTURES


def _strokes(scene: Scene, mosaic: Mosaic, options: LabelOptions) -> np.ndarray:
    """The scene's roads as polygons on the mosaic's grid."""
    lines = read_roads(scene.labels, options.road_classes, options.layer)
    if mosaic.crs is None or lines.crs is None:
        raise UserError(
            f"{scene.image} and {scene.labels} both need a CRS to be matched: or give a mask"
        )
    on_grid = apply_affine(~mosaic.transform, np.asarray(lines.to_crs(mosaic.crs)))
    near = on_grid[shapely.dwithin(on_grid, mosaic.footprints[0], ROAD_METRES)]
    if len(lines) and not len(near):
        _log.warning(
            "%s has no road on %s, which will teach that there is none", scene.labels, scene.image
        )
    return shapely.buffer(near, ROAD_METRES / METRES_PER_PIXEL / 2)


def _draw(strokes: np.ndarray, window: Window) -> np.ndarray:
    place = rasterio.Affine.translation(window.col_off, window.row_off)
    canvas = np.zeros((window.height, window.width), np.uint8)
    return rasterio.features.rasterize(strokes, out=canvas, transform=place)


def _centrelines(road: np.ndarray) -> np.ndarray:
    """Segments along the middle of the mask, cleaned as the metric tiles are."""
    spec = PRESETS["metric"]
    padded = np.pad(road, MARGIN)
    lines = merge_lines(trace_block(padded, padded, np.zeros(2), pinhole_area=12))
    lines = tidying.drop_spurs(lines, _SPUR_PIXELS)
    lines = tidying.smooth(tidying.join_close_junctions(lines, spec.merge_distance), 4)
    return line_segments(shapely.simplify(lines, spec.simplify_tolerance / METRES_PER_PIXEL))
