"""Graphs as the paper's sequences. Row t is [a_t, x_t]: links to the M nodes before, and position.

A node with no links starts a new component, and two such rows in a row end the graph.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from ggt_jax.graphs import LINK_THRESHOLD, TileGraphs

END_TOKENS = 2
Rows = Float[Array, "batch steps row"]


def to_rows(graphs: TileGraphs, frontier: int) -> Rows:
    """The nodes' rows, then zeros. Links more than `frontier` nodes back cannot be written."""
    node = np.arange(graphs.capacity)[:, None]
    earlier = node - 1 - np.arange(frontier)
    links = graphs.links[:, node, earlier.clip(0)] & (earlier >= 0)
    rows = jnp.concatenate([links, graphs.nodes * graphs.is_node[..., None]], axis=-1)
    return jnp.pad(rows, ((0, 0), (0, END_TOKENS), (0, 0)))


def to_graphs(rows: Rows) -> TileGraphs:
    """The inverse of `to_rows`, for links given as probabilities too."""
    links, nodes = rows[..., :-2], rows[..., -2:]
    steps, frontier = links.shape[1:]
    back = np.arange(steps)[:, None] - 1 - np.arange(steps)
    lower = links[:, np.arange(steps)[:, None], back.clip(0, frontier - 1)]
    lower *= (back >= 0) & (back < frontier)
    unlinked = jnp.pad(
        (lower <= LINK_THRESHOLD).all(axis=-1), ((0, 0), (0, END_TOKENS)), constant_values=True
    )
    node_count = jnp.argmax(unlinked[:, :-1] & unlinked[:, 1:], axis=1)
    is_node = (np.arange(steps) < node_count[:, None])[..., None]
    lower *= is_node
    return TileGraphs(nodes * is_node, lower + lower.swapaxes(1, 2), node_count)


def has_ended(rows: Rows, written: Array) -> Bool[Array, " batch"]:
    """Whether the first `written` rows already hold the end tokens."""
    return to_graphs(rows).node_count + END_TOKENS <= written
