"""Opens files and arrays as rasters, and says where their pixels lie."""

import math
import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError
from rasterio.windows import Window, subdivide

from streetgraph.errors import UserError

MAX_PIXELS = 10**10
_SURVEY_PIXELS = 2**20
_WINDOW_PIXELS = 2**23
Source = str | os.PathLike[str] | np.ndarray


def open_raster(source: Source) -> rasterio.DatasetReader:
    """An open dataset, which the caller closes. An array is [rows, columns] or has bands too."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        if isinstance(source, str | os.PathLike):
            return _open_file(Path(source))
        return _open_array(np.asanyarray(source))


def name_of(raster: rasterio.DatasetReader) -> str:
    return "the array" if raster.driver == "MEM" else raster.name


def has_place(raster: rasterio.DatasetReader) -> bool:
    """Whether the raster has map coordinates, with or without a known CRS."""
    return not raster.transform.is_identity


def read_bands(
    raster: rasterio.DatasetReader, indexes: Sequence[int], window: Window
) -> tuple[np.ndarray, np.ndarray | bool]:
    """(the bands as stored, where any of them has data)."""
    try:
        # GDAL would otherwise fill the rest of a cut-off JPEG with grey.
        with rasterio.Env(GDAL_ERROR_ON_LIBJPEG_WARNING=True, GDAL_PNG_WHOLE_IMAGE_OPTIM=False):
            bands = raster.read(indexes, window=window)
            all_valid = MaskFlags.all_valid in raster.mask_flag_enums[indexes[0] - 1]
            return bands, all_valid or raster.read_masks(indexes, window=window).any(axis=0)
    except RasterioIOError as error:
        raise UserError(f"{name_of(raster)} is damaged or cut short: copy it again") from error


def survey_windows(raster: rasterio.DatasetReader) -> Iterator[tuple[Window, int]]:
    """Strips that cover the raster, each with the step that makes an even sample of it."""
    step = math.ceil(math.sqrt(raster.width * raster.height / _SURVEY_PIXELS))
    rows = max(1, _WINDOW_PIXELS // raster.width)
    for window in subdivide(Window(0, 0, raster.width, raster.height), rows, _WINDOW_PIXELS):
        yield window, step


def _open_file(path: Path) -> rasterio.DatasetReader:
    if not path.exists():
        raise UserError(f"{path} does not exist")
    try:
        raster = rasterio.open(path)
    except RasterioIOError as error:
        raise UserError(
            f"{path} cannot be read as an image: give a GeoTIFF, PNG or JPEG"
        ) from error
    problem = None
    if not raster.count:
        problem = "holds no image of its own: export the mask as a GeoTIFF"
    elif raster.width * raster.height > MAX_PIXELS:
        problem = f"has over {MAX_PIXELS:,} pixels: cut it into smaller files"
    elif not has_place(raster) and (raster.gcps[0] or raster.rpcs):
        problem = "is placed by control points: warp it onto a grid first, with gdalwarp"
    if problem:
        raster.close()
        raise UserError(f"{path} {problem}")
    return raster


def _open_array(array: np.ndarray) -> rasterio.DatasetReader:
    if array.ndim not in (2, 3) or not array.size or array.dtype.kind not in "biuf":
        raise UserError(
            f"the array has shape {array.shape} and type {array.dtype}: give a 2-D array of numbers"
        )
    if array.ndim == 2:
        array = array[None]
    elif array.shape[2] <= 4 or array.shape[2] < array.shape[0]:
        array = np.moveaxis(array, 2, 0)
    dtype = np.uint8 if array.dtype in (bool, np.uint8) else np.float32
    bands, height, width = array.shape
    raster = rasterio.open(
        "", "w+", "MEM", width, height, bands, None, rasterio.Affine.identity(), dtype
    )
    raster.write(np.ma.filled(array, 0).astype(dtype))
    if bands == 4:
        names = ("red", "green", "blue", "alpha")
        raster.colorinterp = [rasterio.enums.ColorInterp[name] for name in names]
    return raster
