"""Road lines as graphs to route on, for APLS and TOPO. Coordinates are in metres."""

import numpy as np
import shapely
from scipy import sparse

from ggt_jax.roads.geometry import line_ends, line_segments, merge_lines, unique_rows

_SHORTEST_STEP = 1e-9


def junction_to_junction(lines: np.ndarray) -> np.ndarray:
    """The same roads, once each, split where they share a vertex and joined everywhere else.

    Lines that cross without a common vertex stay apart, as an overpass does.
    """
    points = line_segments(lines).round(3).reshape(-1, 2)
    first, node = unique_rows(points)
    pairs = np.sort(node.reshape(-1, 2), axis=1)
    pairs = pairs[unique_rows(pairs)[0]]
    return merge_lines(shapely.linestrings(points[first][pairs[pairs[:, 0] != pairs[:, 1]]]))


def graph_with_stops(lines: np.ndarray, line: np.ndarray, distance: np.ndarray) -> sparse.csr_array:
    """A symmetric matrix of lengths whose first nodes are stops, `distance` along `lines[line]`."""
    nodes, ends = line_ends(lines)
    every = np.arange(len(lines))
    node = np.concatenate([len(line) + ends[:, 0], np.arange(len(line)), len(line) + ends[:, 1]])
    on_line = np.concatenate([every, line, every])
    along = np.concatenate([np.zeros(len(lines)), distance, shapely.length(lines)])
    order = np.lexsort([along, on_line])
    same_line = np.diff(on_line[order]) == 0
    pairs = np.sort(np.stack([node[order][:-1], node[order][1:]], axis=1)[same_line], axis=1)
    lengths = np.diff(along[order])[same_line].clip(_SHORTEST_STEP)
    # Of parallel roads keep the shortest: the matrix would add them up.
    by_length = np.argsort(lengths)
    kept = by_length[unique_rows(pairs[by_length])[0]]
    size = len(line) + len(nodes)
    upper = sparse.csr_array((lengths[kept], tuple(pairs[kept].T)), shape=(size, size))
    return upper + upper.T
