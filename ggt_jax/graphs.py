"""Tile graphs as fixed-shape arrays: the type that tiles, models and metrics exchange."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from streetgraph.errors import UserError

LINK_THRESHOLD = 0.5
_SIZES = (8, 14, 24, 48, 96)


class TileGraphs(NamedTuple):
    """One graph or a batch of them, padded with zeros to a common capacity.

    Attributes:
      nodes: [..., capacity, 2] positions in [-1, 1]; x points east and y north.
      adjacency: [..., capacity, capacity], symmetric: booleans, or a model's probabilities.
      node_count: [...]; the real nodes come first.
    """

    nodes: Any
    adjacency: Any
    node_count: Any

    @property
    def capacity(self) -> int:
        return self.nodes.shape[-2]

    @property
    def is_node(self) -> Bool[Array, "*batch capacity"]:
        return np.arange(self.capacity) < self.node_count[..., None]

    @property
    def links(self) -> Bool[Array, "*batch capacity capacity"]:
        return self.adjacency > LINK_THRESHOLD

    @property
    def edge_count(self) -> Array:
        return self.links.sum(axis=(-2, -1)) // 2

    def take(self, rows: Any) -> "TileGraphs":
        """The graphs at `rows`: an index, a slice or a mask."""
        return TileGraphs(*(array[rows] for array in self))

    def sample(self, count: int | None) -> "TileGraphs":
        """At most `count` of the graphs, the same ones on every call."""
        return self.take(np.random.default_rng(0).permutation(len(self.nodes))[:count])

    def with_capacity(self, capacity: int) -> "TileGraphs":
        """The same graphs with more padding or less. Every graph must fit."""
        xp = jnp if isinstance(self.nodes, jax.Array) else np
        batch = [(0, 0)] * self.node_count.ndim
        more = (0, max(0, capacity - self.capacity))
        return TileGraphs(
            xp.pad(self.nodes[..., :capacity, :], [*batch, more, (0, 0)]),
            xp.pad(self.adjacency[..., :capacity, :capacity], [*batch, more, more]),
            self.node_count,
        )

    def by_size(self) -> list[tuple[np.ndarray, "TileGraphs"]]:
        """The batch as (rows, graphs) groups with little padding: cost grows with capacity."""
        needed = np.maximum(self.node_count, (self.edge_count + 1) // 2)
        sizes = np.array([*(size for size in _SIZES if 1.5 * size <= self.capacity), self.capacity])
        groups = np.searchsorted(sizes, needed).clip(max=len(sizes) - 1)
        rows = {int(sizes[group]): np.flatnonzero(groups == group) for group in np.unique(groups)}
        return [(one, self.take(one).with_capacity(size)) for size, one in rows.items()]


def empty_graphs(count: int, capacity: int) -> TileGraphs:
    """A batch of graphs with no nodes, to be filled in."""
    return TileGraphs(
        np.zeros((count, capacity, 2), np.float32),
        np.zeros((count, capacity, capacity), bool),
        np.zeros(count, np.int32),
    )


def stack_graphs(graphs: Iterable[tuple[Any, Any]], capacity: int = 2) -> TileGraphs:
    """A batch, of at least `capacity`, from (node positions, pairs of node indices) lists."""
    lists = [(np.reshape(nodes, (-1, 2)), np.reshape(edges, (-1, 2))) for nodes, edges in graphs]
    batch = empty_graphs(len(lists), max([capacity, *(len(nodes) for nodes, _ in lists)]))
    for row, (nodes, edges) in enumerate(lists):
        if not np.isfinite(nodes).all() or ((edges < 0) | (edges >= len(nodes))).any():
            raise UserError(f"graph {row} needs finite nodes, and edges that index them from 0")
        first, second = edges.astype(int).T
        batch.nodes[row, : len(nodes)] = nodes
        batch.adjacency[row, first, second] = batch.adjacency[row, second, first] = first != second
        batch.node_count[row] = len(nodes)
    return batch


def node_pairs(capacity: int) -> tuple[np.ndarray, np.ndarray]:
    """(later, earlier) indices of every pair of nodes, by later node and then earlier node."""
    later, earlier = np.tril_indices(capacity, -1)
    return later, earlier


class Segments(NamedTuple):
    """One graph's edges as line segments, padded."""

    starts: Float[Array, "edges 2"]
    ends: Float[Array, "edges 2"]
    is_edge: Bool[Array, " edges"]


def edge_segments(graph: TileGraphs) -> Segments:
    """The edges of one true graph. No tile has more than two edges for each node slot."""
    later, earlier = jnp.asarray(node_pairs(graph.capacity))
    size = min(len(later), 2 * graph.capacity)
    is_edge, pairs = jax.lax.top_k(jnp.float32(graph.links)[later, earlier], size)
    return Segments(graph.nodes[earlier[pairs]], graph.nodes[later[pairs]], is_edge > 0)
