"""Reads a square of the map as overlapping tiles."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ggt_jax.graphs import TileGraphs
from ggt_jax.tiles.spec import IMAGE_SIZE

if TYPE_CHECKING:
    from ggt_jax.models.catalogue import TileReader

OVERLAP = 16
STRIDE = IMAGE_SIZE - OVERLAP
_MIN_ROAD_PIXEL = 0.1


class DecodedMap(NamedTuple):
    """Attributes:
    corners: each tile's (column, row) in the square.
    centrelines: near 1 along the middle of roads, if the model draws that.
    """

    corners: np.ndarray
    graphs: TileGraphs
    centrelines: np.ndarray | None


def decode_map(image: np.ndarray, reader: "TileReader") -> DecodedMap | None:
    """Decodes every tile that shows any road; None if there is none."""
    if image.max() < _MIN_ROAD_PIXEL:
        return None
    grid, centrelines = reader.survey(image)
    roads = _tiles(image if centrelines is None else centrelines, 1)
    shows_road = roads.max(axis=(2, 3)) >= _MIN_ROAD_PIXEL
    if not shows_road.any():
        return None
    inputs = _tiles(grid, len(image) // len(grid))[shows_road]
    graphs = reader.decode(inputs, roads[shows_road].sum(axis=(1, 2)))
    return DecodedMap(np.argwhere(shows_road)[:, ::-1] * STRIDE, graphs, centrelines)


def _tiles(grid: np.ndarray, cell_pixels: int) -> np.ndarray:
    side, stride = IMAGE_SIZE // cell_pixels, STRIDE // cell_pixels
    tiles = sliding_window_view(grid, (side, side), axis=(0, 1))[::stride, ::stride]
    return np.moveaxis(tiles, (-2, -1), (2, 3))
