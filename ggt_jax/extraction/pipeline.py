"""`extract`: masks in, one road network out."""

import contextlib
import logging
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyproj
import rasterio
import shapely

from ggt_jax.extraction import tidying
from ggt_jax.extraction.masks import Mask, MaskOptions
from ggt_jax.extraction.mosaic import Layer, Mosaic, apply_affine, crs_of, footprint, reproject
from ggt_jax.extraction.network import RoadNetwork
from ggt_jax.extraction.photos import Photo
from ggt_jax.extraction.preview import draw_preview
from ggt_jax.extraction.rasters import Source, has_place, name_of, open_raster
from ggt_jax.extraction.segmented import Segment, SegmentedMosaic
from ggt_jax.extraction.settings import METHODS, MIN_CONFIDENCE, SEGMENTER_GAP, VIEWS
from ggt_jax.extraction.tracers import SKELETONS, ModelTracer, Tracer
from ggt_jax.roads.geometry import LON_LAT, touching_groups
from streetgraph.errors import UserError

if TYPE_CHECKING:
    from ggt_jax.models.catalogue import TileReader

# Small, for a batch decodes until its fullest tile is done.
_TILES_PER_BATCH = 16
# GDAL would otherwise keep a twentieth of the machine's memory.
_RASTER_CACHE_BYTES = 512 << 20
_log = logging.getLogger(__name__)
_SIMPLIFY_METRES = 1.0
Path = str | os.PathLike[str]


def extract(
    source: Source | Sequence[Source],
    *,
    imagery: bool = False,
    resolution: float | None = None,
    checkpoint: Path | Sequence[Path] = (),
    method: str = "model",
    min_confidence: float = MIN_CONFIDENCE,
    max_gap: float | None = None,
    views: int = VIEWS,
    preview: Path | None = None,
    **mask_options: Any,
) -> RoadNetwork:
    """The road network in a mask, a probability map or an aerial photo.

    Args:
      source: a raster file, an array, or a list of georeferenced files.
      imagery: the source is a colour photo, which the segmenter reads first.
      resolution: metres per pixel, for a source that is not georeferenced; 1 by default.
      checkpoint: training work directories or weights files; each replaces the shipped model of
        its kind.
      method: "model", or the baseline "skeleton" or "tuned_skeleton".
      min_confidence: the model's summed vote that makes a road. Higher gives fewer false links
        and more gaps.
      max_gap: metres of bare ground, with no trace of road, that may be bridged. By default 50
        for a segmenter's output, which is known by its stray fragments, and 0 for a clean mask.
      views: how many turned and mirrored copies of a photo the segmenter reads, 1 to 8.
      preview: where to write a picture of the network over the input.
      **mask_options: the fields of `MaskOptions`, such as `invert`.

    Returns:
      The network in the first source's CRS, or else in pixels: x is the column, y the row, and
      (0, 0) the top-left corner of the top-left pixel.
    """
    if resolution is not None and not 0 < resolution < np.inf:
        raise UserError(f"--resolution is {resolution}: give metres per pixel, above zero")
    sources = source if isinstance(source, Sequence) and not isinstance(source, str) else [source]
    options = MaskOptions(**mask_options)
    if imagery and options != MaskOptions():
        raise UserError("--invert, --band and the like are for masks: leave them out of --imagery")
    _check_settings(method, min_confidence, max_gap, views)
    with contextlib.ExitStack() as stack:
        stack.enter_context(rasterio.Env(GDAL_CACHEMAX=_RASTER_CACHE_BYTES))
        rasters = [stack.enter_context(open_raster(one)) for one in sources]
        masks = [Photo(raster) if imagery else Mask(raster, options) for raster in rasters]
        _check_placement(masks, resolution)
        if method in SKELETONS and not imagery:
            network = extract_masks(masks, SKELETONS[method], resolution)
        else:
            reader, segment = _load_models(checkpoint, imagery, views)
            gap = SEGMENTER_GAP if imagery and max_gap is None else max_gap
            tracer = SKELETONS.get(method) or ModelTracer(reader, min_confidence, gap)
            network = extract_masks(masks, tracer, resolution, segment)
        if preview is not None:
            draw_preview(preview, masks, network, resolution)
    return network


def extract_masks(
    masks: Sequence[Layer], tracer: Tracer, resolution: float | None, segment: Segment | None = None
) -> RoadNetwork:
    """Traces each set of adjoining masks as one image. With `segment`, they are photos."""
    crs = crs_of(masks[0])
    outlines = np.array([footprint(mask, crs) for mask in masks])
    parts = []
    for group in touching_groups(outlines, reach=8 * max(masks[0].raster.res)):
        layout = ([masks[one] for one in group], tracer.metres_per_pixel, resolution)
        mosaic = Mosaic(*layout) if segment is None else SegmentedMosaic(*layout, segment)
        traced = tracer.trace(mosaic)
        tolerance = _SIMPLIFY_METRES / tracer.metres_per_pixel
        lines = apply_affine(mosaic.transform, shapely.simplify(traced, tolerance))
        placed = reproject(lines, mosaic.crs, crs)
        parts.append((placed, _ground_lengths(lines, mosaic), tidying.mean_heights(traced)))
    lines, lengths, confidences = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return RoadNetwork(lines, lengths, confidences, crs)


def _check_placement(masks: Sequence[Layer], resolution: float | None) -> None:
    if not masks:
        raise UserError("there is nothing to extract: name at least one mask")
    for mask in masks:
        name = name_of(mask.raster)
        if crs_of(mask) is not None:
            if resolution is not None:
                _log.warning("%s is georeferenced, so --resolution is not used", name)
        elif len(masks) > 1:
            raise UserError(f"{name} has no CRS to place it beside the others: extract it alone")
        elif has_place(mask.raster):
            _log.warning("%s has map coordinates but no CRS; the roads are in those", name)


def _check_settings(method: str, min_confidence: float, max_gap: float | None, views: int) -> None:
    if method not in METHODS:
        raise UserError(f"no extraction method {method!r}: choose from {', '.join(METHODS)}")
    if not 0 < min_confidence < 1:
        raise UserError(f"--min_confidence is {min_confidence}: give a value between 0 and 1")
    if max_gap is not None and not 0 <= max_gap <= 100:
        raise UserError(f"--max_gap is {max_gap}: give 0 to 100 metres")
    if not 1 <= views <= 8:
        raise UserError(f"--views is {views}: give 1 to 8")


def _load_models(
    checkpoint: Path | Sequence[Path], imagery: bool, views: int
) -> tuple["TileReader", Segment | None]:
    from ggt_jax.imagery import segmenter, segmenting
    from ggt_jax.models import catalogue
    from streetgraph import mesh
    from streetgraph.weights import load_by_role

    shipped = {catalogue.ROLE: catalogue.SHIPPED}
    if imagery:
        shipped[segmenter.ROLE] = segmenting.SHIPPED
    paths = [checkpoint] if isinstance(checkpoint, str | os.PathLike) else checkpoint
    weights = load_by_role(paths, shipped)
    batch_size = _TILES_PER_BATCH if mesh.on_cpu() else 8 * _TILES_PER_BATCH
    reader = catalogue.TileReader.of(weights[catalogue.ROLE], batch_size)
    return reader, segmenting.segmenter_of(weights[segmenter.ROLE], views) if imagery else None


def _ground_lengths(lines: np.ndarray, mosaic: Mosaic) -> np.ndarray:
    if mosaic.crs is None:
        return shapely.length(lines) * mosaic.metres_per_unit[0]
    lon_lat = reproject(lines, mosaic.crs, pyproj.CRS(LON_LAT))
    points, owner = shapely.get_coordinates(lon_lat, return_index=True)
    steps = pyproj.Geod(ellps="WGS84").line_lengths(*points.T) if len(points) else np.zeros(0)
    return np.bincount(owner[1:], steps * (owner[1:] == owner[:-1])).astype(float)
