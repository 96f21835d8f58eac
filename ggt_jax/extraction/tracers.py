"""The ways to get from a mosaic to lines: a trained model, or the skeleton baseline."""

import dataclasses
from typing import Protocol

import numpy as np
import PIL.Image
import shapely
from rasterio.windows import Window
from scipy import ndimage
from scipy.spatial import KDTree

from ggt_jax.extraction import tidying
from ggt_jax.extraction.mosaic import Mosaic
from ggt_jax.extraction.tiling import STRIDE, Read, decode_tiles
from ggt_jax.extraction.tracing import MARGIN, trace_block
from ggt_jax.extraction.voting import CELLS_PER_PIXEL, tally
from ggt_jax.roads.geometry import line_ends, merge_lines, unique_rows
from ggt_jax.tiles.spec import IMAGE_SIZE

_BLOCK_PIXELS = 1024
_FAINTEST_TRACE = 0.03
_PINHOLE_CELLS = 16
_SPUR_CELLS = 3
_JUNCTION_CELLS = 4.5
_BORDER_CELLS = 10
_SMOOTHING_ROUNDS = 4


class Tracer(Protocol):
    @property
    def metres_per_pixel(self) -> float:
        """The scale at which it wants the mosaic."""

    def trace(self, mosaic: Mosaic) -> np.ndarray:
        """LineStrings in the mosaic's pixels that meet only at their ends; z is a confidence."""


@dataclasses.dataclass(frozen=True)
class ModelTracer:
    """Any function from tile images to graphs, applied to a whole map."""

    read: Read
    tile_metres: float
    min_confidence: float
    max_gap: float

    @property
    def metres_per_pixel(self) -> float:
        # Finer than the model sees, so that narrow gaps between roads are still known.
        return self.tile_metres / IMAGE_SIZE / CELLS_PER_PIXEL

    def trace(self, mosaic: Mosaic) -> np.ndarray:
        blocks = mosaic.blocks(_BLOCK_PIXELS * CELLS_PER_PIXEL)
        lines = merge_lines(np.concatenate([self._trace_block(mosaic, block) for block in blocks]))
        lines = tidying.drop_spurs(lines, _SPUR_CELLS)
        lines = tidying.join_close_junctions(lines, _JUNCTION_CELLS)
        lines = tidying.smooth(lines, _SMOOTHING_ROUNDS)
        # The buffer closes the hairline cracks that rounding leaves between adjoining files.
        outlines = shapely.buffer(mosaic.footprints, 0.01, join_style="mitre")
        ground = shapely.union_all(outlines).buffer(-0.01, join_style="mitre")
        return tidying.fit_to_border(lines, ground, _BORDER_CELLS)

    def _trace_block(self, mosaic: Mosaic, block: Window) -> np.ndarray:
        stride = STRIDE * CELLS_PER_PIXEL
        whole_tiles = (-(-side // stride) * stride for side in (block.width, block.height))
        # The outermost half-tile has only some of its voters, so it lies beyond the margin.
        cells = mosaic.read(
            _grown(Window(block.col_off, block.row_off, *whole_tiles), stride + MARGIN)
        )
        image = np.asarray(PIL.Image.fromarray(cells).reduce(CELLS_PER_PIXEL))
        tiles = decode_tiles(image, self.read)
        if tiles is None:
            return np.empty(0, object)
        votes = (tally(tiles, image.shape) * self._near_road(cells))[stride:-stride, stride:-stride]
        corner = np.array([block.col_off, block.row_off])
        return trace_block(votes >= self.min_confidence, votes, corner, _PINHOLE_CELLS)

    def _near_road(self, cells: np.ndarray) -> np.ndarray:
        """Cells close to any trace of road. The model may not invent one across bare ground."""
        reach = round(self.max_gap / 2 / self.metres_per_pixel)
        return ndimage.maximum_filter(cells >= _FAINTEST_TRACE, 2 * reach + 1)


@dataclasses.dataclass(frozen=True)
class SkeletonTracer:
    """Threshold and thin, as mappers do without a model. Lengths are in pixels of 1 m."""

    blur: float = 0.0
    threshold: float = 0.5
    spur_length: float = 0.0
    gap_length: float = 0.0
    metres_per_pixel: float = 1.0

    def trace(self, mosaic: Mosaic) -> np.ndarray:
        parts = []
        for block in mosaic.blocks(_BLOCK_PIXELS):
            image = ndimage.gaussian_filter(mosaic.read(_grown(block, MARGIN)), self.blur)
            corner = np.array([block.col_off, block.row_off])
            parts.append(trace_block(image >= self.threshold, image, corner))
        lines = tidying.join_close_junctions(merge_lines(np.concatenate(parts)), 2)
        return self._join_dead_ends(tidying.drop_spurs(lines, self.spur_length))

    def _join_dead_ends(self, lines: np.ndarray) -> np.ndarray:
        """Links each dead end to the nearest one of another line, if that is near enough."""
        nodes, ends = line_ends(lines)
        line, side = np.nonzero(np.bincount(ends.ravel())[ends] == 1)
        tips = nodes[ends[line, side]]
        if not self.gap_length or len(tips) < 3:
            return lines
        gaps, near = KDTree(tips).query(tips, k=[2, 3])
        own = np.arange(len(tips))
        choice = (line[near[:, 0]] == line).astype(int)
        pairs = np.sort(np.stack([own, near[own, choice]], axis=1), axis=1)
        pairs = pairs[gaps[own, choice] <= self.gap_length]
        links = np.pad(tips[pairs[unique_rows(pairs)[0]]], ((0, 0), (0, 0), (0, 1)))
        return merge_lines(np.concatenate([lines, shapely.linestrings(links)]))


def _grown(window: Window, margin: int) -> Window:
    column, row, width, height = window.flatten()
    return Window(column - margin, row - margin, width + 2 * margin, height + 2 * margin)


SKELETONS = {
    "skeleton": SkeletonTracer(),
    "tuned_skeleton": SkeletonTracer(blur=1.0, threshold=0.3, spur_length=10, gap_length=30),
}
