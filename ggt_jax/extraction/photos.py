"""Reads aerial imagery of any bit depth as the segmenter wants it."""

import numpy as np
import rasterio
from rasterio.enums import ColorInterp
from rasterio.windows import Window

from ggt_jax.extraction.placement import name_of
from ggt_jax.extraction.rasters import read_bands, survey_windows
from streetgraph.errors import UserError

_COLOURS = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_CLIPPED_SHARE = 0.005
_BLANK_SHARE = 0.02
_MIN_LEVELS = 8


class Photo:
    """A raster as red, green and blue in [0, 1], then 1 where it has data and 0 where not.

    Each colour is stretched over its own range, so 8, 11 and 16 bits look alike and haze is cut.
    """

    bands = (4,)

    def __init__(self, raster: rasterio.DatasetReader) -> None:
        self.raster = raster
        kinds = dict(zip(raster.colorinterp, raster.indexes, strict=True))
        named = [kinds[colour] for colour in _COLOURS if colour in kinds]
        if raster.count < 3:
            raise UserError(
                f"{name_of(raster)} is not in colour: --imagery needs red, green and blue bands; "
                "leave it out for a road mask"
            )
        self._indexes = named if len(named) == 3 else [1, 2, 3]
        self._low, self._high = self._levels()

    def read(self, window: Window) -> np.ndarray:
        values, valid = self._values(window)
        colours = ((values - self._low) / (self._high - self._low)).clip(0, 1)
        return np.concatenate([np.where(valid, colours, 0), valid[None]], dtype=np.float32)

    def _values(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        values, valid = read_bands(self.raster, self._indexes, window)
        return values.astype(np.float32), valid & np.isfinite(values).all(axis=0)

    def _levels(self) -> np.ndarray:
        parts = []
        for window, step in survey_windows(self.raster):
            values, valid = self._values(window)
            parts.append(values[:, ::step, ::step][:, valid[::step, ::step]])
        sample = np.concatenate(parts, axis=1)
        if not sample.size or sample.min() == sample.max():
            return np.array([0, 1], np.float32).reshape(2, 1, 1, 1)
        if (sample == sample[0]).all() and len(np.unique(sample)) < _MIN_LEVELS:
            raise UserError(f"{name_of(self.raster)} looks like a mask: leave out --imagery")
        # Margins of plain black or white are often not marked as no data.
        scaled = (sample - sample.min()) / np.ptp(sample)
        is_blank = (scaled.min(axis=0) > 1 - _BLANK_SHARE) | (scaled.max(axis=0) < _BLANK_SHARE)
        ground = sample if is_blank.all() else sample[:, ~is_blank]
        low, high = np.quantile(ground, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE], axis=1)
        high = np.maximum(high, low + np.ptp(sample) / 255)
        return np.array([low, high], np.float32)[..., None, None]
