"""The canonical node order of appendix A.1, and the flips and rotations that change it."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ggt_jax.graphs import TileGraphs
from streetgraph import mesh

SYMMETRIES = 8
_MAX_UNROLLED = 12


def canonical_order(graph: TileGraphs) -> TileGraphs:
    """One graph in breadth-first order.

    A component starts at its top-left node, the one nearest that corner. A node's branches are
    taken clockwise from the edge it was reached by; a first node's, clockwise from the corner.
    """
    capacity = graph.capacity
    slots = jnp.arange(capacity)
    corner = jnp.array([-2.0, 2.0])  # Just outside, so that it is never a node's own position.
    # The slight tilt settles ties between nodes mirrored in the diagonal.
    from_corner = ((graph.nodes - jnp.array([-1.0, 1.001])) ** 2).sum(axis=-1)

    def visit(position: Array, search: tuple[Array, Array]) -> tuple[Array, Array]:
        place, reached_from = search
        unseen = graph.is_node & (place == capacity)
        seen_count = (place < capacity).sum()
        root = jnp.argmin(jnp.where(unseen, from_corner, jnp.inf))
        place = jnp.where((seen_count == position) & unseen & (slots == root), position, place)
        current = jnp.argmax(place == position)
        here = graph.nodes[current]
        found = graph.links[current] & (place == capacity)
        turn = (_bearing(reached_from[current] - here) - _bearing(graph.nodes - here)) % (
            2 * jnp.pi
        )
        sooner = (turn < turn[:, None]) | ((turn == turn[:, None]) & (slots < slots[:, None]))
        queued = (place < capacity).sum() + (found & sooner).sum(axis=1)
        return jnp.where(found, queued, place), jnp.where(found[:, None], here, reached_from)

    start = (jnp.full(capacity, capacity), jnp.broadcast_to(corner, (capacity, 2)))
    # On a GPU, a loop splits the step's one CUDA graph into many.
    unroll = not mesh.on_cpu() and capacity <= _MAX_UNROLLED
    place, _ = jax.lax.fori_loop(0, capacity, visit, start, unroll=unroll)
    return reorder(graph, jnp.argsort(place))


def reorder(graph: TileGraphs, order: Int[Array, " capacity"]) -> TileGraphs:
    """One graph with its nodes taken in `order`, which keeps the padding last."""
    return TileGraphs(graph.nodes[order], graph.adjacency[order][:, order], graph.node_count)


def apply_symmetry(graph: TileGraphs, symmetry: Int[Array, ""]) -> TileGraphs:
    """One graph under one of the square's eight flips and rotations; 0 changes nothing."""
    return graph._replace(nodes=turn_points(graph.nodes, symmetry))


def turn_points(points: Float[Array, "n 2"], symmetry: Int[Array, ""]) -> Float[Array, "n 2"]:
    signs = 1 - 2 * jnp.stack([symmetry & 1, symmetry >> 1 & 1])
    return jnp.where(symmetry & 4, points[:, ::-1], points) * signs


def _bearing(vectors: Float[Array, "... 2"]) -> Float[Array, "..."]:
    return jnp.arctan2(vectors[..., 1], vectors[..., 0])
