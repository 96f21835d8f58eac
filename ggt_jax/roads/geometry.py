"""Array operations on lines that several steps share."""

import numpy as np
import shapely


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
    """For integer rows: the first index of each distinct row, sorted, and each row's group."""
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
