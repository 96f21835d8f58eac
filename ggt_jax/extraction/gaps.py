"""Tells a segmenter's mask, whose gaps are mostly faults, from a clean one, and closes them."""

import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial import KDTree

from ggt_jax.extraction.mosaic import Mosaic
from ggt_jax.roads.geometry import is_dead_end, line_ends, merge_lines, split_lines, unique_rows

# Lengths and areas are in the mosaic's pixels, which are a metre wide for the shipped model.
_SAMPLE_PIXELS, _SAMPLES = 768, 6
_ROAD_LEVEL = 0.3
_FRAGMENT_AREA, _MIN_FRAGMENTS, _ROAD_AREA_PER_FRAGMENT = 160, 3, 25_000
_HEADING_LENGTH = 16
_MIN_AHEAD, _MIN_FACING = 0.8, 0.6
_UNANSWERED_REACH = 0.6


def has_stray_fragments(mosaic: Mosaic, inland: shapely.Geometry) -> bool:
    """Whether a sample of the mosaic has as many specks of road as segmenters leave."""
    blocks, fragments, road_areas = mosaic.blocks(_SAMPLE_PIXELS), 0, []
    for index in np.random.default_rng(0).permutation(len(blocks)):
        block = blocks[index]
        labels, count = ndimage.label(mosaic.read(block) >= _ROAD_LEVEL, np.ones((3, 3)))
        if not count:
            continue
        rows, columns = np.nonzero(labels)
        shapes = labels[rows, columns]
        road_areas.append(len(shapes))
        is_small = np.bincount(shapes)[shapes] <= _FRAGMENT_AREA
        rows, columns, shapes = rows[is_small], columns[is_small], shapes[is_small]
        # A road that the block's or the map's border cuts off is no speck.
        is_cut = np.isin([rows, columns], (0, _SAMPLE_PIXELS - 1)).any(axis=0)
        is_cut |= ~shapely.intersects_xy(inland, columns + block.col_off, rows + block.row_off)
        fragments += len(np.setdiff1d(shapes, shapes[is_cut]))
        if len(road_areas) == _SAMPLES:
            break
    return bool(fragments >= max(_MIN_FRAGMENTS, sum(road_areas) / _ROAD_AREA_PER_FRAGMENT))


def close_gaps(lines: np.ndarray, reach: float, inland: shapely.Geometry) -> np.ndarray:
    """Leads each dead end on to the road ahead: up to `reach` if that is one facing it, else less.

    Links end at vertices, so those of `lines` must be closely spaced.
    """
    if not reach:
        return lines
    points, owner = shapely.get_coordinates(lines, include_z=True, return_index=True)
    places, (nodes, ends) = points[:, :2], line_ends(lines)
    line, side = np.nonzero(is_dead_end(ends))
    tips = np.searchsorted(owner, line + side) - side
    if not len(tips):
        return lines
    lengths, headings = shapely.length(lines[line]), np.zeros_like(places)
    back = np.minimum(lengths, _HEADING_LENGTH)
    behind = shapely.line_interpolate_point(lines[line], np.where(side, lengths - back, back))
    headings[tips] = _unit(places[tips] - shapely.get_coordinates(behind))
    headings[tips] *= shapely.intersects_xy(inland, *places[tips].T)[:, None]

    near = KDTree(places[tips]).sparse_distance_matrix(KDTree(places), reach, output_type="ndarray")
    tip, target, gap = near["i"], near["j"], near["v"]
    direction = _unit(places[target] - places[tips[tip]])
    ahead = (direction * headings[tips[tip]]).sum(axis=1)
    is_faced = -(direction * headings[target]).sum(axis=1) > _MIN_FACING
    cost = gap * (3 - 2 * ahead) / np.where(is_faced, 1, _UNANSWERED_REACH)
    # A link to a road that is already close at hand would only close a sliver of a loop.
    root = ends[line, 1 - side][tip]
    way_round = lengths[tip] + np.linalg.norm(places[target] - nodes[root], axis=1)
    is_sliver = (ends[owner[target]] == root[:, None]).any(axis=1) & (way_round < 4 * gap + 30)
    good = np.flatnonzero((ahead > _MIN_AHEAD) & (cost <= reach) & ~is_sliver)
    pairs = _cheapest(tips[tip[good]], target[good], cost[good])
    links = shapely.linestrings(points[pairs])
    joined = np.concatenate([lines, links])
    kept = np.delete(np.arange(len(links)), shapely.STRtree(joined).query(links, "crosses")[0])
    return merge_lines(np.concatenate([split_lines(lines, pairs[kept, 1]), links[kept]]))


def _cheapest(tips: np.ndarray, targets: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """[links, 2] points. A tip that a cheaper link has reached starts none of its own."""
    order = np.argsort(costs, kind="stable")
    best = order[np.sort(unique_rows(tips[order, None])[0])]
    pairs, linked = [], set()
    for tip, target in zip(tips[best].tolist(), targets[best].tolist(), strict=True):
        if tip not in linked:
            pairs.append((tip, target))
            linked.add(target)
    return np.array(pairs, int).reshape(-1, 2)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
