"""Opens files and arrays as rasters, and reads them by windows."""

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

from ggt_jax.extraction.placement import check_scale, crs_on_earth, has_place, name_of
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
        if path.is_dir():
            raise UserError(f"{path} is a folder: name its files, as {path / '*.tif'}") from error
        path.open("rb").close()  # It says why, where the file itself cannot be opened.
        raise UserError(
            f"{path} cannot be read as an image: give a GeoTIFF, PNG or JPEG"
        ) from error
    try:
        _check_layout(raster)
    except UserError:
        raster.close()
        raise
    return raster


def _check_layout(raster: rasterio.DatasetReader) -> None:
    """From the header alone, so that a huge raster is refused at once."""
    name = name_of(raster)
    if not raster.count:
        raise UserError(f"{name} holds no image of its own: export the mask as a GeoTIFF")
    if raster.width * raster.height > MAX_PIXELS:
        raise UserError(f"{name} has over {MAX_PIXELS:,} pixels: cut it into smaller files")
    if raster.transform.is_degenerate:
        raise UserError(f"{name} has pixels of no size: correct its world file or geotransform")
    if not has_place(raster) and (raster.gcps[0] or raster.rpcs):
        raise UserError(f"{name} is placed by control points: warp it onto a grid, with gdalwarp")
    if crs_on_earth(raster):
        check_scale(raster)


def _open_array(array: np.ndarray) -> rasterio.DatasetReader:
    if array.ndim == 4 and len(array) == 1:  # A segmenter's batch of one.
        array = array[0]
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
    raster.write(np.ma.getdata(array).astype(dtype))
    if np.ma.is_masked(array):
        raster.write_mask(~np.ma.getmaskarray(array).all(axis=0))
    if bands == 4:
        names = ("red", "green", "blue", "alpha")
        raster.colorinterp = [rasterio.enums.ColorInterp[name] for name in names]
    return raster
