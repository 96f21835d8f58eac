"""Average Path Length Similarity, as SpaceNet defines it (Van Etten et al., 2018)."""

from typing import NamedTuple

import numpy as np
import shapely

from ggt_jax.metrics.routing import Routes
from ggt_jax.roads.geometry import line_ends, repeat_with_rank

CONTROL_SPACING = 50.0
SNAP_DISTANCE = 4.0
MAX_ORIGINS = 5000
_MIN_PATH = 0.001
_DISTANCES_AT_ONCE = 2**19


class Apls(NamedTuple):
    apls: float
    truth_onto_proposal: float
    proposal_onto_truth: float


def apls(truth: np.ndarray, proposal: np.ndarray) -> Apls:
    """The harmonic mean of both directions, for LineStrings in metres that meet at their ends."""
    if not len(truth) or not len(proposal):
        score = float(len(truth) == len(proposal))
        return Apls(score, score, score)
    there, back = _one_way(truth, proposal), _one_way(proposal, truth)
    return Apls(2 * there * back / (there + back) if there + back else 0.0, there, back)


def _control_points(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(line, distance along it) of each node, and of evenly spaced points on the longer lines."""
    lengths = shapely.length(lines)
    line, side = np.divmod(np.unique(line_ends(lines)[1], return_index=True)[1], 2)
    pieces = np.maximum(np.ceil(lengths / CONTROL_SPACING), 1 + (lengths >= 0.75 * CONTROL_SPACING))
    inner, rank = repeat_with_rank(pieces.astype(int) - 1)
    distances = [side * lengths[line], (rank + 1) * (lengths / pieces)[inner]]
    return np.concatenate([line, inner]), np.concatenate(distances)


def _one_way(source: np.ndarray, target: np.ndarray) -> float:
    """One minus the mean penalty, over the pairs of control points that `source` connects."""
    line, distance = _control_points(source)
    points = shapely.line_interpolate_point(source[line], distance)
    snapped, onto = shapely.STRtree(target).query_nearest(points, SNAP_DISTANCE, all_matches=False)
    source_routes = Routes(source, line, distance)
    along = shapely.line_locate_point(target[onto], points[snapped])
    target_routes = Routes(target, onto, along)
    twin = np.full(len(points), -1)
    twin[snapped] = np.arange(len(snapped))

    # All pairs grow as the square of the map, so a large map is scored from a sample of origins.
    origins = np.random.default_rng(0).permutation(len(points))[:MAX_ORIGINS]
    at_once = max(1, _DISTANCES_AT_ONCE // max(source_routes.size, target_routes.size))
    credit, pairs = 0.0, 0
    for batch in np.split(origins, range(at_once, len(origins), at_once)):
        true = source_routes.lengths(batch)
        counts = np.isfinite(true) & (true >= _MIN_PATH)
        pairs += int(np.count_nonzero(counts))
        rows = np.flatnonzero(twin[batch] >= 0)
        found = target_routes.lengths(twin[batch[rows]])
        true, counts = (table[rows].take(snapped, axis=1) for table in (true, counts))
        credit += (1 - np.abs(found[counts] / true[counts] - 1)).clip(0).sum()
    return float(credit / pairs) if pairs else 0.0
