"""Rasters resampled onto one upright grid whose pixels are square on the ground."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pyproj
import rasterio.warp
import rasterio.windows
import shapely
from affine import Affine
from rasterio.enums import Resampling
from rasterio.windows import Window

from ggt_jax.extraction.placement import check_scale, crs_on_earth, has_place, metres_per_unit
from ggt_jax.roads.geometry import overlapped_cells, unique_rows

_READ_PIXELS = 2**24
_PLANE = "EPSG:3857"  # GDAL wants a CRS even when both sides share a plane.


class Layer(Protocol):
    """A raster read as values in [0, 1], of shape [*bands, rows, columns]."""

    raster: rasterio.DatasetReader

    @property
    def bands(self) -> tuple[int, ...]: ...

    def read(self, window: Window) -> np.ndarray: ...


def crs_of(layer: Layer) -> pyproj.CRS | None:
    return crs_on_earth(layer.raster)


def footprint(layer: Layer, crs: pyproj.CRS | None) -> shapely.Polygon:
    """The ground that the layer covers, in `crs`."""
    outline = shapely.box(0, 0, layer.raster.width, layer.raster.height)
    outline = apply_affine(layer.raster.transform, outline)
    return reproject(outline, crs_of(layer), crs)


def apply_affine(transform: Affine, shapes: np.ndarray) -> np.ndarray:
    return shapely.transform(shapes, lambda x, y: transform @ (x, y), interleaved=False)


def reproject(
    shapes: np.ndarray, source: pyproj.CRS | None, target: pyproj.CRS | None
) -> np.ndarray:
    if source is None or target is None or source == target:
        return shapes
    transformer = pyproj.Transformer.from_crs(source, target, always_xy=True)
    return shapely.transform(shapes, transformer.transform, interleaved=False)


def paste(source: np.ndarray, target: np.ndarray, column: int, row: int) -> None:
    """Copies what fits of `source`, with its top-left at (`column`, `row`) of `target`."""
    part = target[..., max(row, 0) :, max(column, 0) :]
    source = source[..., max(-row, 0) :, max(-column, 0) :][..., : part.shape[-2], : part.shape[-1]]
    part[..., : source.shape[-2], : source.shape[-1]] = source


def grown(window: Window, margin: int) -> Window:
    column, row, width, height = window.flatten()
    return Window(column - margin, row - margin, width + 2 * margin, height + 2 * margin)


class Mosaic:
    """Adjoining layers as one image, read by windows.

    Attributes:
      crs: that of the first layer; None if it is not on Earth.
      transform: from this grid's (column, row) to the first layer's coordinates.
      metres_per_unit: the ground length of one unit of those coordinates, along x and y.
      footprints: each layer's outline on this grid.
    """

    def __init__(
        self, layers: Sequence[Layer], metres_per_pixel: float, resolution: float | None
    ) -> None:
        for layer in layers:
            check_scale(layer.raster, resolution)
        self._layers = layers
        self.crs = crs_of(layers[0])
        self.metres_per_unit = metres_per_unit(layers[0].raster, resolution)
        outlines = np.array([footprint(layer, self.crs) for layer in layers])
        west, south, east, north = shapely.total_bounds(outlines)
        x_step, y_step = metres_per_pixel / self.metres_per_unit
        if has_place(layers[0].raster):
            self.transform = Affine(x_step, 0, west, 0, -y_step, north)
        else:
            self.transform = Affine.scale(x_step, y_step)
        self.width = max(1, math.ceil((east - west) / x_step - 1e-6))
        self.height = max(1, math.ceil((north - south) / y_step - 1e-6))
        self.footprints = apply_affine(~self.transform, outlines)

    def blocks(self, size: int) -> list[Window]:
        """The `size`-wide squares that touch a layer, row by row."""
        bounds = shapely.bounds(self.footprints).round(6) / size
        low, high = np.floor(bounds[:, :2]).astype(int), np.ceil(bounds[:, 2:]).astype(int)
        _, cells = overlapped_cells(low, high - 1)
        corners = cells[unique_rows(cells[:, ::-1])[0]] * size
        return [Window(x, y, size, size) for x, y in corners.tolist()]

    def read(self, window: Window) -> np.ndarray:
        """The values, averaged over each pixel's area; zero outside the rasters."""
        image = np.zeros((*self._layers[0].bands, window.height, window.width), np.float32)
        (top, bottom), (left, right) = window.toranges()
        touched = shapely.intersects(self.footprints, shapely.box(left, top, right, bottom))
        for index in np.flatnonzero(touched).tolist():
            np.maximum(image, self._read_one(self._layers[index], window), out=image)
        return image

    def _read_one(self, layer: Layer, window: Window) -> np.ndarray:
        raster = layer.raster
        image = np.zeros((*layer.bands, window.height, window.width), np.float32)
        transform = rasterio.windows.transform(window, self.transform)
        wanted = apply_affine(transform, shapely.box(-1, -1, window.width + 1, window.height + 1))
        native = apply_affine(~raster.transform, reproject(wanted, self.crs, crs_of(layer)))
        low = np.floor(shapely.bounds(native)[:2] - 2).clip(0).astype(int)
        high = np.ceil(shapely.bounds(native)[2:] + 2).clip(max=raster.shape[::-1]).astype(int)
        if (high <= low).any():
            return image
        if (high - low).prod() > _READ_PIXELS and window.height > 1:
            halves = rasterio.windows.subdivide(window, math.ceil(window.height / 2), window.width)
            return np.concatenate([self._read_one(layer, half) for half in halves], axis=-2)
        source = Window(*low, *(high - low))
        values = layer.read(source)
        if not values.any():
            return image
        offset = ~transform @ raster.window_transform(source)
        column, row = round(offset.c), round(offset.f)
        if crs_of(layer) == self.crs and offset.almost_equals(Affine.translation(column, row)):
            paste(values, image, column, row)
            return image
        is_finer = shapely.area(native) > (window.width + 2) * (window.height + 2)
        # GDAL takes an identity transform for none at all, so both planes are moved off it.
        shift = Affine.identity() if self.crs else Affine.translation(0.25, 0.25)
        rasterio.warp.reproject(
            values,
            image,
            src_transform=shift @ raster.window_transform(source),
            src_crs=crs_of(layer) or _PLANE,
            dst_transform=shift @ transform,
            dst_crs=self.crs or _PLANE,
            resampling=Resampling.average if is_finer else Resampling.bilinear,
        )
        return image
