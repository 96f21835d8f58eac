"""Works out what a raster's values mean, and reads them as road probabilities."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import rasterio
from rasterio.enums import ColorInterp
from rasterio.windows import Window
from scipy import ndimage, special

from ggt_jax.extraction.placement import name_of
from ggt_jax.extraction.rasters import read_bands, survey_windows
from streetgraph.errors import UserError

_MAX_CLASS = 32
_FEW_LEVELS = 12
_THIN_PIXELS = 40
_LUMINANCE = np.array([0.3, 0.59, 0.11], np.float32)


@dataclasses.dataclass(frozen=True)
class MaskOptions:
    """Settles what the values mean, where the raster alone cannot.

    Attributes:
      invert: True if roads are dark. None refuses a raster that is mostly bright.
      band: which band holds the roads, from 1.
      road_values: the class indices that are roads.
      logits: the values are log-odds.
      full_scale: the value that stands for a certain road.
    """

    invert: bool | None = None
    band: int | None = None
    road_values: tuple[float, ...] = ()
    logits: bool = False
    full_scale: float | None = None


class Mask:
    """A raster as probabilities in [0, 1]. Where it has no data, there is no road."""

    bands = ()

    def __init__(self, raster: rasterio.DatasetReader, options: MaskOptions) -> None:
        self.raster = raster
        self._options = options
        self._name = name_of(raster)
        kinds = dict(zip(raster.indexes, raster.colorinterp, strict=True))
        if options.band is not None and options.band not in kinds:
            raise UserError(f"{self._name} has {raster.count} bands: --band must be one of them")
        colours = [band for band, kind in kinds.items() if kind != ColorInterp.alpha]
        self._bands = [options.band] if options.band else colours
        self._palette = None
        if kinds[self._bands[0]] == ColorInterp.palette and not options.road_values:
            self._palette = self._palette_brightness()
        sample = self._survey()
        least, most = np.fmin.reduce(sample), np.fmax.reduce(sample)
        if least == most and not (options.invert or options.road_values):
            alpha = [band for band in kinds if band not in colours]
            if most > 0 and alpha:  # One colour, painted on glass.
                self._bands = alpha[:1]
                sample = self._survey()
            elif most == 0 and options.invert is None:
                self._check_nothing_is_hidden()
        self._ground, self._road = self._levels(sample)

    def read(self, window: Window) -> np.ndarray:
        values = self._values(window)
        # Unlike clipping, fmax also turns NaN into 0.
        return np.fmax((values - self._ground) / (self._road - self._ground), 0).clip(max=1)

    def _palette_brightness(self) -> np.ndarray:
        """Of each index. It tells of roads only in two colours, or in a long ramp of greys."""
        colours = np.array(list(self.raster.colormap(self._bands[0]).values()), np.float32)[:, :3]
        indices = np.unique(np.concatenate([np.unique(strip) for strip in self._strips()]))
        indices = indices[indices < len(colours)].astype(int)
        used = np.unique(colours[indices], axis=0)
        if len(used) > 2 and (len(used) <= _FEW_LEVELS or np.ptp(used, axis=1).any()):
            listed = ", ".join(
                "{} is #{:02x}{:02x}{:02x}".format(x, *map(int, colours[x]))
                for x in indices[:_FEW_LEVELS]
            )
            raise UserError(
                f"{self._name} has a palette of classes ({listed}): name the roads' in "
                "--road_values, or save probabilities in grey"
            )
        return (colours @ _LUMINANCE).round()

    def _check_nothing_is_hidden(self) -> None:
        """A mask of zeros may be empty, or have its roads drawn by what counts as no data."""
        missing = edges = 0
        for strip in map(np.isnan, self._strips()):
            missing += strip.sum()
            edges += np.diff(strip, axis=0).sum() + np.diff(strip, axis=1).sum()
        known = self.raster.width * self.raster.height - missing
        if 2 * min(known, missing) >= _THIN_PIXELS * edges:
            return
        nodata = self.raster.nodata
        if known < missing:
            fix = "give --invert if the zeros are roads"
        elif nodata is not None and nodata > 0:
            fix = f"give --road_values={nodata:g} if its nodata value marks roads"
        else:
            return
        raise UserError(
            f"{self._name} has only zeros and no data: {fix}, or --noinvert if it shows none"
        )

    def _has_flat_middle_levels(self, least: float, most: float) -> bool:
        """Whether values between these fill areas, as classes do, and not just roads' edges."""
        flat = top = 0
        for strip in self._strips():
            is_flat = ndimage.maximum_filter(strip, 3) == ndimage.minimum_filter(strip, 3)
            flat += (is_flat & (strip > least) & (strip < most)).sum()
            top += (strip == most).sum()
        return flat > 0.25 * top

    def _strips(self) -> Iterator[np.ndarray]:
        return (self._values(window) for window, _ in survey_windows(self.raster))

    def _values(self, window: Window) -> np.ndarray:
        """One float for each pixel; NaN where there is no data."""
        bands, valid = read_bands(self.raster, self._bands, window)
        with np.errstate(over="ignore"):  # The usual nodata of float64 is its lowest value.
            values = bands[0].astype(np.float32)
        if len(bands) > 1 and np.ptp(bands[:, ::2, ::2], axis=0).max() > 0.2 * max(bands.max(), 1):
            raise UserError(
                f"{self._name} is in colour or has unlike bands: give --imagery if it is an aerial "
                "photo, or pick the roads' band with --band"
            )
        if self._options.road_values:
            is_road = np.isin(values, self._options.road_values)
            values = is_road.astype(np.float32)
            if self.raster.nodata in self._options.road_values:
                valid = valid | is_road
        elif self._options.logits:
            values = special.expit(values)
        elif self._palette is not None:
            values = self._palette.take(bands[0], mode="clip")
        values[~(valid & np.isfinite(values))] = np.nan
        return values

    def _survey(self) -> np.ndarray:
        """An even sample of the values, with the least and the greatest among them."""
        parts = []
        for window, step in survey_windows(self.raster):
            values = self._values(window)
            extremes = [np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)]
            parts += [values[::step, ::step].ravel().copy(), np.array(extremes)]
        return np.concatenate(parts)

    def _levels(self, sample: np.ndarray) -> tuple[float, float]:
        """The values that stand for bare ground and for a certain road."""
        options = self._options
        known = sample[~np.isnan(sample)]
        distinct = np.unique(known)
        if options.road_values or not len(distinct):
            return (1.0, 0.0) if options.invert else (0.0, 1.0)
        is_binary = len(distinct) == 2 and distinct[1] >= 0.5
        if is_binary and not (options.logits or options.full_scale):
            low, high = float(distinct[0]), float(distinct[1])
        else:
            low, high = 0.0, options.full_scale or self._full_scale(distinct)
        scaled = (known - low) / (high - low)
        if options.invert:
            low, high, scaled = high, low, 1 - scaled
        # Where the ground itself is marked as no data, all that is left is road.
        only_roads = len(known) < 0.5 * len(sample) and scaled.min() > 0
        if options.invert is None and not only_roads and (scaled > 0.5).mean() > 0.5:
            raise UserError(
                f"{self._name} is mostly bright: give --invert if its roads are dark, or "
                "--noinvert if it really is mostly road"
            )
        if ((scaled > 0.2) & (scaled < 0.7)).mean() > 0.5 and not only_roads:
            raise UserError(
                f"{self._name} is mostly grey, like a photo: --imagery needs one in colour"
            )
        # Some segmenters never reach zero.
        floor = 0.0 if only_roads else float(np.quantile(scaled, 0.25))
        return low + (high - low) * (floor if 0 < floor <= 0.2 else 0), high

    def _full_scale(self, distinct: np.ndarray) -> float:
        least, most = float(distinct[0]), float(distinct[-1])
        if least < -0.25 * max(most, 1):
            raise UserError(
                f"{self._name} has values down to {least:g}: give --logits if they are log-odds, "
                "or mark them as nodata"
            )
        if most <= 1.25 or len(distinct) == 1:
            return most if most > 1.25 else 1.0
        is_whole = (distinct % 1 == 0).all() and self.raster.driver != "JPEG"
        if is_whole and (
            distinct[-2] <= _MAX_CLASS
            or (len(distinct) <= _FEW_LEVELS and self._has_flat_middle_levels(least, most))
        ):
            listed = ", ".join(f"{value:g}" for value in distinct[:8])
            raise UserError(
                f"{self._name} looks like class indices ({listed}): name the roads' in "
                "--road_values, or give --full_scale if they are probabilities"
            )
        if most in (100, 1000, 10_000):
            return most
        may_be_percent = is_whole and 90 <= most < 100
        if 128 <= most <= 300 or (self.raster.dtypes[0] == "uint8" and not may_be_percent):
            return 255.0
        if 2**15 <= most < 2**16:
            return 65_535.0
        raise UserError(
            f"{self._name} has values up to {most:g}: if it is a road mask, not a photo, give "
            "the value of a certain road in --full_scale"
        )
