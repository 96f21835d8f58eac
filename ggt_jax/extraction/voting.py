"""Joins overlapping tiles by vote.

Each tile's links are drawn as thin strokes and added up, along with the model's centreline map if
it has one. Seams need no matching, and one tile's mistake is outvoted by its neighbours.
"""

import numpy as np
import PIL.Image
from scipy import ndimage

from ggt_jax.extraction.tiling import OVERLAP, DecodedMap
from ggt_jax.graphs import TileGraphs
from ggt_jax.roads.geometry import repeat_with_rank
from ggt_jax.tiles.rendering import to_pixels
from ggt_jax.tiles.spec import IMAGE_SIZE

CELLS_PER_PIXEL = 2
LINK_SHARE = 0.3
_MIN_LINK_PROBABILITY = 0.1
_STROKE_CELLS = 1.1
_VALLEY_CELLS, _VALLEY_DEPTH = 2.0, 2.5


def tally(decoded: DecodedMap, shape: tuple[int, ...]) -> np.ndarray:
    """The vote over a square of `shape` pixels, in finer cells. A sure road peaks near 1."""
    links = _draw_links(decoded.corners, decoded.graphs, shape)
    if decoded.centrelines is None:
        return links
    picture = PIL.Image.fromarray(decoded.centrelines)
    centrelines = np.asarray(picture.resize(links.shape[::-1], PIL.Image.Resampling.BICUBIC))
    votes = LINK_SHARE * links + (1 - LINK_SHARE) * centrelines
    # Deepening the valleys keeps the two ridges of a dual carriageway apart.
    around = ndimage.gaussian_filter(votes, _VALLEY_CELLS, truncate=2.5)
    return votes + _VALLEY_DEPTH * np.minimum(votes - around, 0)


def _share_of_vote(pixels: np.ndarray) -> np.ndarray:
    """A tile's say at [..., 2] positions in it: none at its border, and 1 summed over all tiles."""
    return (np.minimum(pixels, IMAGE_SIZE - pixels) / OVERLAP).clip(0, 1).prod(axis=-1)


def _draw_links(corners: np.ndarray, graphs: TileGraphs, shape: tuple[int, ...]) -> np.ndarray:
    tile, later, earlier = np.nonzero(np.tril(graphs.adjacency >= _MIN_LINK_PROBABILITY))
    pixels = np.asarray(to_pixels(graphs.nodes))
    starts, steps = pixels[tile, earlier], pixels[tile, later] - pixels[tile, earlier]
    lengths = np.linalg.norm(steps, axis=1) * CELLS_PER_PIXEL
    counts = np.ceil(lengths).astype(int)
    link, rank = repeat_with_rank(counts)
    points = starts[link] + ((rank + 0.5) / counts[link])[:, None] * steps[link]
    ink = (graphs.adjacency[tile, later, earlier] * lengths)[link] / counts[link]
    ink *= _share_of_vote(points)

    rows, columns = shape[0] * CELLS_PER_PIXEL, shape[1] * CELLS_PER_PIXEL
    cells = (points + corners[tile[link]]) * CELLS_PER_PIXEL - 0.5
    whole, fraction = np.divmod(cells.clip(0, (columns - 1.001, rows - 1.001)), 1)
    dots = np.zeros(rows * columns, np.float32)
    for step in ((0, 0), (0, 1), (1, 0), (1, 1)):
        share = np.where(step, fraction, 1 - fraction).prod(axis=1)
        np.add.at(dots, ((whole + step) @ (1, columns)).astype(int), np.float32(ink * share))
    strokes = ndimage.gaussian_filter(dots.reshape(rows, columns), _STROKE_CELLS, truncate=3)
    # Sharing a point between four cells adds 1/6 to the stroke's variance.
    return strokes * float(np.sqrt(2 * np.pi * (_STROKE_CELLS**2 + 1 / 6)))
