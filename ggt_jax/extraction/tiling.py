"""Reads a block of the map as overlapping tiles."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ggt_jax.graphs import Decoded
from ggt_jax.tiles.spec import IMAGE_SIZE

STRIDE = IMAGE_SIZE // 2
_MIN_ROAD_PIXEL = 0.1
Read = Callable[[np.ndarray], Decoded]


class DecodedTiles(NamedTuple):
    """`corners` holds each tile's (column, row) in the block."""

    corners: np.ndarray
    decoded: Decoded


def decode_tiles(block: np.ndarray, read: Read) -> DecodedTiles | None:
    """Decodes every tile that shows any road; None if there is none."""
    tiles = sliding_window_view(block, (IMAGE_SIZE, IMAGE_SIZE))[::STRIDE, ::STRIDE]
    shows_road = tiles.max(axis=(2, 3)) >= _MIN_ROAD_PIXEL
    if not shows_road.any():
        return None
    places = np.argwhere(shows_road)[:, ::-1]
    # Neighbours see the same ground mirrored, so that they do not all make the same mistake.
    mirrored = places % 2 == 1
    graphs, centrelines = read(_mirror(tiles[shows_road], mirrored))
    graphs = graphs._replace(nodes=graphs.nodes * np.where(mirrored, -1, 1)[:, None])
    centrelines = None if centrelines is None else _mirror(centrelines, mirrored)
    return DecodedTiles(places * STRIDE, Decoded(graphs, centrelines))


def _mirror(images: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
    images[mirrored[:, 0]] = images[mirrored[:, 0], :, ::-1]
    images[mirrored[:, 1]] = images[mirrored[:, 1], ::-1]
    return images
