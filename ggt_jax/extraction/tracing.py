"""Traces the middle of thin shapes, one block at a time."""

import numpy as np
import shapely
from scipy import ndimage
from scipy.sparse import csgraph
from skimage.morphology import skeletonize

from ggt_jax.roads.geometry import link_matrix

# Thinning looks no further than a shape's width, so with this margin blocks agree at their seams.
MARGIN = 32


def trace_block(
    shapes: np.ndarray,
    strength: np.ndarray,
    corner: np.ndarray,
    pinhole_area: int = 0,
    thinning: str = "zhang",
) -> np.ndarray:
    """LineStrings through the pixel centres of the block's skeleton, with `strength` as z.

    Both images hold the block, whose top-left is `corner`, with `MARGIN` pixels all round.
    `thinning` is scikit-image's method: "lee" is slower, but does not eat into diagonal dead ends.
    """
    if pinhole_area:
        holes, _ = ndimage.label(~shapes)
        shapes = shapes | (np.bincount(holes.ravel()) <= pinhole_area)[holes]
    skeleton = skeletonize(shapes, method=thinning)
    pixels = np.argwhere(skeleton[1:-1, 1:-1]) + 1
    rows, columns = pixels.T
    links = []
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        linked = skeleton[rows + down, columns + right]
        if down and right:  # A diagonal beside two straight steps would close a triangle.
            linked &= ~skeleton[rows + down, columns] & ~skeleton[rows, columns + right]
        links.append(np.stack([pixels[linked], pixels[linked] + (down, right)], axis=1))
    ends = np.concatenate(links)
    _, node, degree = np.unique(
        ends @ (shapes.shape[1], 1), return_inverse=True, return_counts=True
    )
    is_own = ((ends[:, 0] >= MARGIN) & (ends[:, 0] < np.subtract(shapes.shape, MARGIN))).all(axis=1)
    if not is_own.any():
        return np.empty(0, object)
    # Every step at a junction gets a node of its own there, which leaves only paths and rings.
    node = np.where(degree[node] > 2, len(degree) + np.arange(node.size).reshape(-1, 2), node)
    _, first, pairs = np.unique(node[is_own], return_index=True, return_inverse=True)
    order, line = _walk(pairs)
    pixel = ends[is_own].reshape(-1, 2)[first[order]]
    points = pixel[:, ::-1] + (corner - MARGIN + 0.5)
    return shapely.linestrings(np.column_stack([points, strength[*pixel.T]]), indices=line)


def _walk(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(the nodes in order along each path or ring, which one each is on). Rings are closed."""
    degree = np.bincount(pairs.ravel())
    root = len(degree)
    _, line = csgraph.connected_components(link_matrix(pairs, root), directed=False)
    by_degree = np.lexsort([degree, line])
    starts = by_degree[np.diff(line[by_degree], prepend=-1) > 0]
    from_root = np.column_stack([np.full_like(starts, root), starts])
    joined = link_matrix(np.concatenate([pairs, from_root]), root + 1)
    order = csgraph.depth_first_order(joined, root, directed=False, return_predecessors=False)[1:]
    order = np.concatenate([order, starts[degree[starts] == 2]])
    order = order[np.argsort(line[order], kind="stable")]
    return order, line[order]
