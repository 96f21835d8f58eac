"""The ways to get from a mosaic to lines: a trained model, or the skeleton baseline."""

import dataclasses
import functools
import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

import numpy as np
import PIL.Image
import shapely
import tqdm
from rasterio.windows import Window
from scipy import ndimage
from scipy.spatial import KDTree

from ggt_jax.extraction import tidying
from ggt_jax.extraction.blockwise import Blockwise
from ggt_jax.extraction.gaps import close_gaps, has_stray_fragments
from ggt_jax.extraction.mosaic import Mosaic, grown
from ggt_jax.extraction.pruning import prune
from ggt_jax.extraction.settings import SEGMENTER_GAP
from ggt_jax.extraction.tiling import STRIDE, decode_map
from ggt_jax.extraction.tracing import MARGIN, trace_block
from ggt_jax.extraction.voting import CELLS_PER_PIXEL, tally
from ggt_jax.roads.geometry import is_dead_end, line_ends, merge_lines, unique_rows
from ggt_jax.tiles.spec import IMAGE_SIZE
from streetgraph.threads import map_in_threads

if TYPE_CHECKING:
    from ggt_jax.models.catalogue import TileReader

_log = logging.getLogger(__name__)
_BLOCK_PIXELS = 1024
# With its margins, a block of the vote is a whole number of tiles.
_VOTE_TILES, _VOTE_MARGIN = 11, 32 * CELLS_PER_PIXEL
_VOTERS = 3
_FAINTEST_TRACE = 0.03
# The share of `min_confidence` that is enough for a stretch between two sure roads.
_DOUBTFUL_SHARE = 0.6
_PINHOLE_CELLS = 16
_SPUR_CELLS = 3
_JUNCTION_CELLS = 4.5
_BORDER_CELLS, _WEDGE_CELLS = 10, 3
_SMOOTHING_ROUNDS, _POINT_SPACING = 4, 3


class Tracer(Protocol):
    @property
    def metres_per_pixel(self) -> float:
        """The scale at which it wants the mosaic."""

    def trace(self, mosaic: Mosaic) -> np.ndarray:
        """LineStrings in the mosaic's pixels that meet only at their ends; z is a confidence."""


@dataclasses.dataclass(frozen=True)
class ModelTracer:
    """Any function from tile images to graphs, applied to a whole map.

    With no `max_gap`, the mosaic's own look settles it.
    """

    reader: "TileReader"
    min_confidence: float
    max_gap: float | None

    @property
    def metres_per_pixel(self) -> float:
        # Finer than the model sees, so that narrow gaps between roads are still known.
        return self.reader.tile_metres / IMAGE_SIZE / CELLS_PER_PIXEL

    def trace(self, mosaic: Mosaic) -> np.ndarray:
        # The buffer closes the hairline cracks that rounding leaves between adjoining files.
        outlines = shapely.buffer(mosaic.footprints, 0.01, join_style="mitre")
        ground = shapely.union_all(outlines).buffer(-0.01, join_style="mitre")
        inland = ground.buffer(-_WEDGE_CELLS, join_style="mitre")
        shapely.prepare([ground, inland])
        gap = self._max_gap(mosaic, inland) / self.metres_per_pixel
        lines = tidying.drop_spurs(self._ridges(mosaic, gap), _SPUR_CELLS)
        lines = tidying.join_close_junctions(lines, _JUNCTION_CELLS)
        lines = tidying.fit_to_border(lines, ground, inland, _BORDER_CELLS)
        return close_gaps(prune(lines, self.min_confidence), gap, inland)

    def _max_gap(self, mosaic: Mosaic, inland: shapely.Geometry) -> float:
        if self.max_gap is not None:
            return self.max_gap
        if not has_stray_fragments(mosaic, inland):
            return 0
        _log.info("this looks like a segmenter's output, so --max_gap is %g", SEGMENTER_GAP)
        return SEGMENTER_GAP

    def _ridges(self, mosaic: Mosaic, gap: float) -> np.ndarray:
        blocks = mosaic.blocks(_VOTE_TILES * STRIDE * CELLS_PER_PIXEL)
        # Rasters are read here, for they serve one thread at a time.
        squares = (mosaic.read(grown(block, _VOTE_MARGIN)) for block in blocks)
        vote = functools.partial(self._vote, gap=gap)
        votes, parts = Blockwise(blocks, map_in_threads(vote, squares, _VOTERS)), []
        for block in _with_progress(blocks, mosaic):
            image, corner = votes.read(grown(block, MARGIN)), np.array(block.flatten()[:2])
            ridges = image >= _DOUBTFUL_SHARE * self.min_confidence
            lines = trace_block(ridges, image, corner, _PINHOLE_CELLS, "lee")
            parts.append(tidying.smooth(lines, _SMOOTHING_ROUNDS, _POINT_SPACING))
        return merge_lines(np.concatenate(parts))

    def _vote(self, cells: np.ndarray, gap: float) -> np.ndarray:
        image = np.asarray(PIL.Image.fromarray(cells).reduce(CELLS_PER_PIXEL))
        decoded = decode_map(image, self.reader)
        inner = np.s_[_VOTE_MARGIN:-_VOTE_MARGIN, _VOTE_MARGIN:-_VOTE_MARGIN]
        if decoded is None:
            return np.zeros_like(cells[inner])
        votes = tally(decoded, image.shape)
        # The model may not invent a road across more bare ground than `gap`.
        votes *= ndimage.maximum_filter(cells >= _FAINTEST_TRACE, 2 * round(gap / 2) + 1)
        return votes[inner]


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
        for block in _with_progress(mosaic.blocks(_BLOCK_PIXELS), mosaic):
            image = ndimage.gaussian_filter(mosaic.read(grown(block, MARGIN)), self.blur)
            corner = np.array([block.col_off, block.row_off])
            parts.append(trace_block(image >= self.threshold, image, corner))
        lines = tidying.join_close_junctions(merge_lines(np.concatenate(parts)), 2)
        return self._join_dead_ends(tidying.drop_spurs(lines, self.spur_length))

    def _join_dead_ends(self, lines: np.ndarray) -> np.ndarray:
        """Links each dead end to the nearest one of another line, if that is near enough."""
        nodes, ends = line_ends(lines)
        line, side = np.nonzero(is_dead_end(ends))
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


def _with_progress(blocks: list[Window], mosaic: Mosaic) -> Iterator[Window]:
    """The blocks, cut to the mosaic."""
    for block in tqdm.tqdm(blocks, unit="block", disable=None, delay=2):
        yield block.crop(mosaic.height, mosaic.width)


SKELETONS = {
    "skeleton": SkeletonTracer(),
    "tuned_skeleton": SkeletonTracer(blur=1.0, threshold=0.35, spur_length=20, gap_length=45),
}
