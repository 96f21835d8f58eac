"""Turns traced pixel paths into roads. Lines are LineStrings whose z is a confidence."""

import numpy as np
import shapely
from scipy.sparse import csgraph

from ggt_jax.roads.geometry import is_dead_end, line_ends, link_matrix, merge_lines


def drop_spurs(lines: np.ndarray, length: float) -> np.ndarray:
    """Without dead ends and loops shorter than `length`."""
    _, ends = line_ends(lines)
    leads_nowhere = is_dead_end(ends).any(axis=1) | (ends[:, 0] == ends[:, 1])
    return merge_lines(lines[~(leads_nowhere & (shapely.length(lines) < length))])


def join_close_junctions(lines: np.ndarray, length: float) -> np.ndarray:
    """Makes one node of junctions less than `length` apart: thinning splits crossings in two."""
    nodes, ends = line_ends(lines)
    short = (np.bincount(ends.ravel())[ends] > 2).all(axis=1) & (shapely.length(lines) < length)
    if short.all() or not short.any():
        return lines
    _, group = csgraph.connected_components(link_matrix(ends[short], len(nodes)), directed=False)
    sums = np.stack([np.bincount(group, axis) for axis in nodes.T], axis=1)
    centres = sums / np.bincount(group)[:, None]
    return merge_lines(_with_ends(lines[~short], centres[group[ends[~short]]]))


def smooth(lines: np.ndarray, rounds: int, spacing: int = 1) -> np.ndarray:
    """Evens out the pixel staircase, and keeps every `spacing`-th point. Ends stay put."""
    if not len(lines):
        return lines
    points, owner = shapely.get_coordinates(lines, include_z=True, return_index=True)
    inner = np.flatnonzero(owner[:-2] == owner[2:]) + 1
    for _ in range(rounds):
        points[inner] = (points[inner - 1] + points[inner] + points[inner + 1]) / 3
    dropped = inner[inner % spacing > 0]
    return shapely.linestrings(np.delete(points, dropped, 0), indices=np.delete(owner, dropped))


def fit_to_border(
    lines: np.ndarray, ground: shapely.Geometry, inland: shapely.Geometry, reach: float
) -> np.ndarray:
    """Runs dead ends that head off the map on to its border, and cuts what lies beyond it.

    The border cuts a slanting road to a wedge, whose middle is not the road's. So once out of
    `inland`, a line keeps the course that it had before.
    """
    nodes, ends = line_ends(lines)
    tips, is_dead = nodes[ends], is_dead_end(ends)
    is_near = is_dead & ~shapely.intersects_xy(ground.buffer(-reach), *np.moveaxis(tips, -1, 0))
    lines = lines.copy()
    for line, side in np.argwhere(is_near):
        step = 1 if side else -1
        points = shapely.get_coordinates(lines[line], include_z=True)[::step]
        lines[line] = shapely.linestrings(_run_out(points, ground, inland, reach)[::step])
    inside = shapely.covers(ground, lines)
    cut = shapely.get_parts(shapely.intersection(lines[~inside], ground))
    return merge_lines(np.concatenate([lines[inside], cut[shapely.length(cut) > 0]]))


def _run_out(
    points: np.ndarray, ground: shapely.Geometry, inland: shapely.Geometry, reach: float
) -> np.ndarray:
    """The line, with its last stretch led straight off the ground if it is heading that way."""
    to_tip = np.append(np.linalg.norm(np.diff(points[::-1, :2], axis=0), axis=1).cumsum()[::-1], 0)
    sound = np.flatnonzero(shapely.intersects_xy(inland, *points[:, :2].T))
    for last in (*sound[-1:], len(points) - 1):
        behind = max(int((to_tip >= to_tip[last] + reach).sum()) - 1, 0)
        heading = points[last, :2] - points[behind, :2]
        length = np.linalg.norm(heading)
        ahead = points[last, :2] + heading * (to_tip[last] + reach) / max(length, 1e-9)
        if to_tip[last] <= 4 * reach and not shapely.intersects_xy(ground, *ahead):
            return np.vstack([points[: last + 1], [*ahead, points[last, 2]]])
    return points


def mean_heights(lines: np.ndarray) -> np.ndarray:
    points, owner = shapely.get_coordinates(lines, include_z=True, return_index=True)
    return np.bincount(owner, points[:, 2].clip(0, 1)) / np.bincount(owner)


def _with_ends(lines: np.ndarray, ends: np.ndarray) -> np.ndarray:
    points = shapely.get_coordinates(lines, include_z=True)
    counts = shapely.get_num_coordinates(lines)
    last = np.cumsum(counts) - 1
    points[last - counts + 1, :2], points[last, :2] = ends[:, 0], ends[:, 1]
    return shapely.set_coordinates(lines.copy(), points)
