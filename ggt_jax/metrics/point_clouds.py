"""Graphs as evenly spaced points, the form in which StreetMover compares them."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ggt_jax.graphs import TileGraphs, node_pairs

POINTS = 100
Cloud = Float[Array, "points 2"]
Costs = Float[Array, "points points"]


def point_cloud(graph: TileGraphs) -> Cloud:
    """One graph's points, along its edges in `node_pairs` order. With no length, the origin."""
    later, earlier = node_pairs(graph.capacity)
    starts = graph.nodes[earlier]
    steps = graph.nodes[later] - starts
    squared = jnp.where(graph.links[later, earlier], (steps**2).sum(axis=-1), 0)
    # The root of zero has no gradient.
    lengths = jnp.where(squared > 0, jnp.sqrt(jnp.where(squared > 0, squared, 1)), 0)
    ends = jnp.cumsum(lengths)
    arcs = jnp.arange(POINTS) * ends[-1] / (POINTS - 0.99)
    # A parallel sum can wobble between edges, so only real edges may be chosen.
    edge = jnp.argmax((ends > arcs[:, None]) & (lengths > 0), axis=1)
    along = 1 - (ends[edge] - arcs) / jnp.where(lengths[edge] > 0, lengths[edge], 1)
    return jnp.where(ends[-1] > 0, starts[edge] + along[:, None] * steps[edge], 0)


def squared_distances(truth: Cloud, proposal: Cloud) -> Costs:
    """Taken from differences, which keeps float32 precision on every device."""
    x, y = (truth[:, None, axis] - proposal[None, :, axis] for axis in range(2))
    return x**2 + y**2


point_clouds = jax.jit(jax.vmap(point_cloud))
