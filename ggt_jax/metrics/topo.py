"""TOPO, as Sat2Graph defines it (He et al., 2020): do the same roads lie within reach of a seed?"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from ggt_jax.metrics.routing import graph_with_stops
from ggt_jax.roads.geometry import repeat_with_rank

SAMPLE_SPACING = 5.556
MATCH_DISTANCE = 11.11
MAX_SEEDS = 5000
_ORIGINS_AT_ONCE = 128
_SAMPLES_PER_SEED = 10
_SAME_ROAD = 3 * MATCH_DISTANCE
_SEED_MARGIN = 0.07
_SEED_DEGREES, _SAMPLE_DEGREES = 16, 45
_REACH, _SMALL_MAP_REACH, _SMALL_MAP = 333.3, 166.7, 1111.0


class Topo(NamedTuple):
    precision: float
    recall: float
    f1: float


class _Samples(NamedTuple):
    points: np.ndarray
    directions: np.ndarray
    line: np.ndarray
    graph: sparse.csr_array

    def within(self, reach: float, origins: Sequence[int]) -> Iterator[np.ndarray]:
        """The samples near each origin. A search costs its graph's size, so that is cut down."""
        for start in range(0, len(origins), _ORIGINS_AT_ONCE):
            batch = origins[start : start + _ORIGINS_AT_ONCE]
            to_any = csgraph.dijkstra(self.graph, indices=batch, limit=reach, min_only=True)
            near = np.flatnonzero(np.isfinite(to_any))
            part, own = self.graph[near][:, near], np.searchsorted(near, batch)
            for distances in csgraph.dijkstra(part, indices=own, limit=reach):
                yield near[np.isfinite(distances) & (near < len(self.points))]


def topo(truth: np.ndarray, proposal: np.ndarray) -> Topo:
    """TOPO for LineStrings in metres that meet at their ends."""
    if not len(truth) or not len(proposal):
        return Topo(*[float(len(truth) == len(proposal))] * 3)
    true, proposed = _sample(truth), _sample(proposal)
    near = KDTree(true.points).sparse_distance_matrix(
        KDTree(proposed.points), MATCH_DISTANCE, output_type="ndarray"
    )
    cosines = np.abs((true.directions[near["i"]] * proposed.directions[near["j"]]).sum(axis=1))
    aligned = near[cosines >= np.cos(np.radians(_SAMPLE_DEGREES))]
    may_match = sparse.csr_array(
        (np.ones(len(aligned), bool), (aligned["i"], aligned["j"])),
        shape=(len(true.points), len(proposed.points)),
    )
    parallel = np.sort(near[cosines >= np.cos(np.radians(_SEED_DEGREES))], order="v")[::-1]
    nearest = dict(zip(parallel["i"], parallel["j"], strict=True))
    owner = dict(zip(parallel["j"], parallel["i"], strict=True))

    low, high = shapely.total_bounds(truth).reshape(2, 2)
    reach = _SMALL_MAP_REACH if (high - low).max() < _SMALL_MAP else _REACH
    seeds = _seeds(true, low, high)
    found = [seed for seed in seeds if seed in nearest]
    # Seeds match one to one: a single line stands for only one side of a dual carriageway.
    same_roads = zip(found, true.within(_SAME_ROAD, found), strict=True)
    kept = [seed for seed, road in same_roads if owner[nearest[seed]] in road]
    twins, scores = [nearest[seed] for seed in kept], []
    for holes, marbles in zip(true.within(reach, kept), proposed.within(reach, twins), strict=True):
        matched = (csgraph.maximum_bipartite_matching(may_match[holes][:, marbles]) >= 0).sum()
        scores.append((matched / len(marbles), matched / len(holes)))
    if not scores:
        return Topo(0.0, 0.0, 0.0)
    precision, recall = (np.mean(scores, axis=0) * (1, len(scores) / len(seeds))).tolist()
    return Topo(precision, recall, 2 * precision * recall / (precision + recall))


def _sample(lines: np.ndarray) -> _Samples:
    lengths = shapely.length(lines)
    counts = np.maximum(np.round(lengths / SAMPLE_SPACING), 1).astype(int)
    line, rank = repeat_with_rank(counts)
    step = (lengths / counts)[line]
    before, points, after = (
        shapely.get_coordinates(shapely.line_interpolate_point(lines[line], (rank + part) * step))
        for part in (0.25, 0.5, 0.75)
    )
    directions = (after - before) / np.linalg.norm(after - before, axis=1, keepdims=True).clip(1e-9)
    return _Samples(points, directions, line, graph_with_stops(lines, line, (rank + 0.5) * step))


def _seeds(samples: _Samples, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Samples spread evenly along each line, away from the map's edge unless that leaves none."""
    counts = np.bincount(samples.line)
    per_line = np.maximum(
        counts // _SAMPLES_PER_SEED, 2 * counts >= min(_SAMPLES_PER_SEED, counts.max())
    )
    line, rank = repeat_with_rank(per_line)
    seeds = (np.cumsum(counts) - counts)[line] + (rank + 1) * counts[line] // (per_line[line] + 1)
    margin, points = _SEED_MARGIN * (high - low), samples.points[seeds]
    inner = ((points >= low + margin) & (points <= high - margin)).all(axis=1)
    return np.random.default_rng(0).permutation(seeds[inner] if inner.any() else seeds)[:MAX_SEEDS]
