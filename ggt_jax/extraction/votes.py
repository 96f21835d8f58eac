"""Decodes overlapping tiles of a mosaic. Each link that the model draws is one vote for a road."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import tqdm
from numpy.lib.stride_tricks import sliding_window_view
from rasterio.windows import Window

from ggt_jax.extraction.mosaic import Mosaic
from ggt_jax.graphs import TileGraphs
from ggt_jax.tiles.rendering import to_pixels
from ggt_jax.tiles.spec import IMAGE_SIZE

STRIDE = 32
_BLOCK_TILES = 16
_TILES_AT_ONCE = 1024
_MIN_ROAD_PIXEL = 0.15
_MIN_LINK_PROBABILITY = 0.1
_TAPER_PIXELS = 10


class Votes(NamedTuple):
    """Decoded links, in the mosaic's pixels.

    Attributes:
      corners: [count, 2], the (column, row) of the tile that each came from.
      segments: [count, 2 ends, 2], relative to that corner.
    """

    corners: np.ndarray
    segments: np.ndarray
    probabilities: np.ndarray


def collect_votes(mosaic: Mosaic, read: Callable[[np.ndarray], TileGraphs]) -> Votes:
    """Decodes every tile that shows any road."""
    parts = [Votes(np.zeros((0, 2), np.int64), np.zeros((0, 2, 2)), np.zeros(0))]
    parts += [_decode(corners, images, read) for corners, images in _tile_batches(mosaic)]
    return Votes(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def share_of_vote(pixels: np.ndarray) -> np.ndarray:
    """A tile's say at [..., 2] positions in it: none at its border, and 1 summed over all tiles."""

    def taper(position: np.ndarray) -> np.ndarray:
        return (np.minimum(position, IMAGE_SIZE - position) / _TAPER_PIXELS).clip(0, 1)

    everyone = sum(taper(pixels % STRIDE + shift) for shift in range(0, IMAGE_SIZE, STRIDE))
    return (taper(pixels) / everyone).prod(axis=-1)


def _tile_batches(mosaic: Mosaic) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    size, overhang = _BLOCK_TILES * STRIDE, IMAGE_SIZE - STRIDE
    blocks = list(mosaic.blocks(size, overhang))
    corners, images = [], []
    for column, row in tqdm.tqdm(blocks, "decoding", unit="block", disable=None, delay=2):
        block = mosaic.read(Window(column, row, size + overhang, size + overhang))
        tiles = sliding_window_view(block, (IMAGE_SIZE, IMAGE_SIZE))[::STRIDE, ::STRIDE]
        shows_road = tiles.max(axis=(2, 3)) >= _MIN_ROAD_PIXEL
        corners.append(np.argwhere(shows_road)[:, ::-1] * STRIDE + (column, row))
        images.append(tiles[shows_road])
        waiting = sum(map(len, images))
        if waiting >= _TILES_AT_ONCE or (waiting and (column, row) == blocks[-1]):
            yield np.concatenate(corners), np.concatenate(images)
            corners, images = [], []


def _decode(
    corners: np.ndarray, images: np.ndarray, read: Callable[[np.ndarray], TileGraphs]
) -> Votes:
    # Neighbours see the same ground mirrored, so that they do not all make the same mistake.
    mirrored = corners // STRIDE % 2 == 1
    images[mirrored[:, 0]] = images[mirrored[:, 0], :, ::-1]
    images[mirrored[:, 1]] = images[mirrored[:, 1], ::-1]
    graphs = read(images)
    pixels = to_pixels(graphs.nodes * np.where(mirrored, -1, 1)[:, None])
    tile, later, earlier = np.nonzero(np.tril(graphs.adjacency >= _MIN_LINK_PROBABILITY))
    segments = np.stack([pixels[tile, earlier], pixels[tile, later]], axis=1)
    return Votes(corners[tile], segments, graphs.adjacency[tile, later, earlier])
