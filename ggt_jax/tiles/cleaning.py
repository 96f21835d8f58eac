"""Steps ii and iii of appendix A.1, done for thousands of tiles at once on their joint graph."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

# A node on the tile's border outweighs the nodes it absorbs, so that roads still reach the border.
_BORDER_WEIGHT = 1e9


class JointGraph(NamedTuple):
    """Many tiles' graphs as one: each node has a tile and a position in [-1, 1]."""

    tile: np.ndarray
    positions: np.ndarray
    edges: np.ndarray

    def tidied(self) -> "JointGraph":
        """Without self-loops, repeated edges and nodes that have no edge."""
        count = len(self.tile)
        low, high = np.sort(self.edges, axis=1).T
        keys = np.sort((low * count + high)[low != high])
        edges = np.stack(np.divmod(keys[np.diff(keys, prepend=-1) != 0], count), axis=1)
        used = np.bincount(edges.ravel(), minlength=count) > 0
        return JointGraph(self.tile[used], self.positions[used], (np.cumsum(used) - 1)[edges])


def merge_close_nodes(graph: JointGraph, distance: float) -> JointGraph:
    """Merges nodes, closest first, until no two of a tile are within `distance`.

    Merging pairs, not whole clusters, keeps a finely drawn curve from collapsing to a point.
    """
    positions = graph.positions.copy()
    weights = np.where(np.abs(positions).max(axis=1, initial=0) >= 1, _BORDER_WEIGHT, 1.0)
    successor = np.arange(len(positions))
    active = np.arange(len(positions))
    while True:
        apart = positions[active] + graph.tile[active, None] * (4.0, 0.0)
        tree = KDTree(apart, balanced_tree=False, compact_nodes=False)
        pairs = active[tree.query_pairs(distance, output_type="ndarray")]
        if not len(pairs):
            break
        gaps = np.linalg.norm(positions[pairs[:, 0]] - positions[pairs[:, 1]], axis=1)
        kept, gone = pairs[_best_locally(pairs, gaps, len(positions))].T
        share = weights[gone] / (weights[kept] + weights[gone])
        positions[kept] += share[:, None] * (positions[gone] - positions[kept])
        weights[kept] += weights[gone]
        successor[gone] = kept
        changed = np.isin(graph.tile[active], graph.tile[kept], kind="table")
        active = active[changed & (successor[active] == active)]
    while (successor[successor] != successor).any():
        successor = successor[successor]
    return JointGraph(graph.tile, positions, successor[graph.edges]).tidied()


def merge_straight_roads(graph: JointGraph, degrees: float) -> JointGraph:
    """Removes nodes of degree 2 that turn less than `degrees`, straightest first."""
    while True:
        ends, others = graph.edges.ravel(), graph.edges[:, ::-1].ravel()
        passing = np.flatnonzero(np.bincount(ends)[ends] == 2)
        passing = passing[np.argsort(ends[passing], kind="stable")]
        middle, sides = ends[passing[::2]], others[passing].reshape(-1, 2)
        points = graph.positions[:, 0] + 1j * graph.positions[:, 1]
        arriving = points[middle] - points[sides[:, 0]]
        turns = np.abs(np.angle((points[sides[:, 1]] - points[middle]) * arriving.conj(), deg=True))
        straight = turns < degrees
        if not straight.any():
            return graph
        middle, sides = middle[straight], sides[straight]
        # Removing a node changes its neighbours' turns, so they wait for the next round.
        rank = np.full(len(points), np.inf)
        rank[middle] = _ranks(turns[straight])
        chosen = rank[middle] < rank[sides].min(axis=1)
        removed = np.zeros(len(points), bool)
        removed[middle[chosen]] = True
        edges = np.concatenate([graph.edges[~removed[graph.edges].any(axis=1)], sides[chosen]])
        graph = graph._replace(edges=edges).tidied()


def _best_locally(pairs: np.ndarray, costs: np.ndarray, node_count: int) -> np.ndarray:
    """Which pairs are the cheapest at both of their nodes. No two of those share a node."""
    rank = _ranks(costs)
    best = np.full(node_count, len(pairs))
    np.minimum.at(best, pairs.ravel(), rank.repeat(2))
    return (best[pairs] == rank[:, None]).all(axis=1)


def _ranks(values: np.ndarray) -> np.ndarray:
    ranks = np.empty(len(values), np.int64)
    ranks[np.argsort(values, kind="stable")] = np.arange(len(values))
    return ranks
