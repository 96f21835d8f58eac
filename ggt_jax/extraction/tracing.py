"""Traces the middle of thin shapes, one block at a time."""

import numpy as np
import shapely
from scipy import ndimage
from skimage.morphology import skeletonize

from ggt_jax.roads.geometry import merge_lines, unique_rows

# Thinning looks no further than a shape's width, so with this margin blocks agree at their seams.
MARGIN = 32


def trace_block(
    shapes: np.ndarray, strength: np.ndarray, corner: np.ndarray, pinhole_area: int = 0
) -> np.ndarray:
    """LineStrings through the pixel centres of the block's skeleton, with `strength` as z.

    Both images hold the block, whose top-left is `corner`, with `MARGIN` pixels all round.
    """
    if pinhole_area:
        holes, _ = ndimage.label(~shapes)
        shapes = shapes | (np.bincount(holes.ravel()) <= pinhole_area)[holes]
    skeleton = skeletonize(shapes)
    pixels = np.argwhere(skeleton[1:-1, 1:-1]) + 1
    rows, columns = pixels.T
    links = []
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        linked = skeleton[rows + down, columns + right]
        if down and right:  # A diagonal beside two straight steps would close a triangle.
            linked &= ~skeleton[rows + down, columns] & ~skeleton[rows, columns + right]
        links.append(np.stack([pixels[linked], pixels[linked] + (down, right)], axis=1))
    ends = np.concatenate(links)
    _, node = unique_rows(ends.reshape(-1, 2))
    at_junction = (np.bincount(node)[node] > 2).reshape(-1, 2).any(axis=1)
    is_own = ((ends[:, 0] >= MARGIN) & (ends[:, 0] < np.subtract(shapes.shape, MARGIN))).all(axis=1)
    points = ends[..., ::-1] + (corner - MARGIN + 0.5)
    heights = strength[ends[..., :1], ends[..., 1:]]
    steps = shapely.linestrings(np.concatenate([points, heights], axis=-1))
    # A junction's third branch may belong to the next block, so its steps are not merged yet.
    return np.concatenate([merge_lines(steps[is_own & ~at_junction]), steps[is_own & at_junction]])
