"""Road lines as graphs to route on, for APLS and TOPO. Coordinates are in metres."""

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse import csgraph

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


class Routes:
    """Shortest paths between stops, which are `distance` along `lines[line]`.

    The search visits only junctions, and a stop is then reached from either end of its line.
    """

    def __init__(self, lines: np.ndarray, line: np.ndarray, distance: np.ndarray) -> None:
        junctions = graph_with_stops(lines, line[:0], distance[:0])
        self._line, self._along = line, distance
        self._ends = line_ends(lines)[1][line].T
        self._to_ends = np.stack([distance, shapely.length(lines)[line] - distance])
        # Each stop is a node that paths only leave. On a ring both ways lead to one junction.
        is_ring = self._ends[0] == self._ends[1]
        lengths = np.where(is_ring, self._to_ends.min(axis=0), self._to_ends).clip(_SHORTEST_STEP)
        side, stop = np.nonzero([np.ones_like(is_ring), ~is_ring])
        self._junctions, self.size = junctions.shape[0], junctions.shape[0] + len(line)
        shape = len(line), self._junctions
        leaving = sparse.csr_array((lengths[side, stop], (stop, self._ends[side, stop])), shape)
        self._graph = sparse.vstack([junctions, leaving], "csr")
        self._graph.resize(self.size, self.size)

    def lengths(self, origins: np.ndarray) -> np.ndarray:
        """[origins, stops], infinite where there is no path."""
        reached = csgraph.dijkstra(self._graph, indices=self._junctions + origins)
        by_first, by_last = (reached.take(ends, axis=1) for ends in self._ends)
        lengths = np.minimum(by_first + self._to_ends[0], by_last + self._to_ends[1])
        row, stop = np.nonzero(self._line[origins, None] == self._line)
        direct = np.abs(self._along[origins[row]] - self._along[stop])
        lengths[row, stop] = np.minimum(lengths[row, stop], direct)
        return lengths
