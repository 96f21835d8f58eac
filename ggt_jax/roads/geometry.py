"""Array operations on lines that several steps share."""

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse import csgraph

LON_LAT = "EPSG:4326"


def line_segments(lines: np.ndarray) -> np.ndarray:
    """The straight pieces of LineStrings, as [count, 2 ends, 2]."""
    points, owner = shapely.get_coordinates(lines, return_index=True)
    return np.stack([points[:-1], points[1:]], axis=1)[owner[:-1] == owner[1:]]


def repeat_with_rank(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Index i repeated `counts[i]` times, and each repeat's rank from 0."""
    index = np.repeat(np.arange(len(counts)), counts)
    return index, np.arange(len(index)) - (np.cumsum(counts) - counts)[index]


def overlapped_cells(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every (box index, integer cell) of boxes given by inclusive [count, 2] corners."""
    extent = high - low + 1
    box, rank = repeat_with_rank(extent.prod(axis=1))
    return box, low[box] + np.stack(np.divmod(rank, extent[box, 1]), axis=1)


def unique_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first index of each distinct row, sorted, and each row's group."""
    order = np.lexsort(rows.T[::-1])
    starts = np.ones(len(rows), bool)
    starts[1:] = (rows[order[1:]] != rows[order[:-1]]).any(axis=1)
    group = np.empty(len(rows), np.int64)
    group[order] = np.cumsum(starts) - 1
    return order[starts], group


def group_by_cell(index: np.ndarray, cells: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each distinct cell with the entries of `index` that fall in it."""
    first, group = unique_rows(cells)
    members = np.split(index[np.argsort(group, kind="stable")], np.cumsum(np.bincount(group))[:-1])
    return list(zip(cells[first], members, strict=False))


def line_ends(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(the distinct end points, each line's two indices into them)."""
    counts = shapely.get_num_coordinates(lines)
    last = np.cumsum(counts) - 1
    ends = shapely.get_coordinates(lines)[np.stack([last - counts + 1, last], axis=1).ravel()]
    first, node = unique_rows(ends)
    return ends[first], node.reshape(-1, 2)


def is_dead_end(ends: np.ndarray) -> np.ndarray:
    """For the indices of `line_ends`, whether no other end is at the same node."""
    return np.bincount(ends.ravel())[ends] == 1


def merge_lines(lines: np.ndarray) -> np.ndarray:
    """Joins lines wherever exactly two meet."""
    if not len(lines):
        return np.empty(0, object)
    return shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines)))


def split_lines(lines: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Cuts 3-D lines at `vertices`, which count through all their points. Ends are passed over."""
    points, owner = shapely.get_coordinates(lines, include_z=True, return_index=True)
    is_cut = np.zeros(len(points), bool)
    is_cut[vertices] = True
    is_cut &= np.pad(owner[:-2] == owner[2:], 1)
    point, rank = repeat_with_rank(1 + is_cut)
    return shapely.linestrings(points[point], indices=owner[point] + np.cumsum(rank))


def link_matrix(pairs: np.ndarray, node_count: int) -> sparse.coo_array:
    """Pairs of node indices as a matrix for `scipy.sparse.csgraph`."""
    return sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(node_count, node_count))


def touching_groups(shapes: np.ndarray, reach: float) -> list[np.ndarray]:
    """The indices of each set of shapes that are joined by gaps of at most `reach`."""
    pairs = shapely.STRtree(shapes).query(shapes, "dwithin", reach).T
    count, labels = csgraph.connected_components(link_matrix(pairs, len(shapes)), directed=False)
    return [np.flatnonzero(labels == label) for label in range(count)]
