"""Windows: tiles with a margin of ground that a model sees but does not decode.

A window's roads are segments in the units of the tile at its centre, so they reach beyond ±1.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ggt_jax.graphs import Segments, TileGraphs
from ggt_jax.tiles.rendering import PIXELS_PER_UNIT
from ggt_jax.tiles.spec import TileSpec
from streetgraph.batching import map_in_batches

_SHORTEST_STUB = 1.5 / PIXELS_PER_UNIT
_SAME_POINT = 1e-5


class Surroundings(NamedTuple):
    """What a training batch of windows holds besides its images and its tiles' graphs.

    Attributes:
      corners: each tile's (column, row) in its window, in pixels.
      segments: all the window's roads.
      known: where the window's roads are known.
      counted: whether the tile's graph is known in full.
    """

    corners: Int[Array, "batch 2"]
    segments: Segments
    known: Float[Array, "batch size size"]
    counted: Bool[Array, " batch"]


def window_segments(windows: TileGraphs, zoom: float) -> Segments:
    """On the host: the edges of graphs that were cut `zoom` tiles wide."""
    window, later, earlier = np.nonzero(windows.adjacency)
    window, later, earlier = (index[later > earlier] for index in (window, later, earlier))
    slot = np.arange(len(window)) - np.searchsorted(window, window)
    ends = np.zeros((2, len(windows.nodes), slot.max(initial=0) + 1, 2), np.float32)
    ends[:, window, slot] = zoom * windows.nodes[window, np.stack([earlier, later])]
    return Segments(ends[0], ends[1], (ends[0] != ends[1]).any(axis=-1))


def clip_segments(segments: Segments, reach: float, count: int) -> tuple[Segments, Array]:
    """One window's roads within ±`reach`, in `count` slots, and whether they all fit."""
    step = segments.ends - segments.starts
    safe = jnp.where(step == 0, 1e-9, step)
    crossings = jnp.stack([-reach - segments.starts, reach - segments.starts]) / safe
    enters = crossings.min(axis=0).max(axis=1).clip(0, 1)[:, None]
    leaves = crossings.max(axis=0).min(axis=1).clip(0, 1)[:, None]
    length = (leaves - enters)[:, 0] * jnp.linalg.norm(step, axis=1)
    # A node just inside the border serves as the crossing.
    inside = segments.is_edge & ((length > _SHORTEST_STUB) | (leaves - enters == 1)[:, 0])
    chosen = jnp.nonzero(inside, size=count)[0]
    is_edge = jnp.arange(count) < inside.sum()
    starts, ends = (
        jnp.where(is_edge[:, None], ((1 - at) * segments.starts + at * segments.ends)[chosen], 0)
        for at in (enters, leaves)
    )
    return Segments(starts, ends, is_edge), inside.sum() <= count


def tile_graph(segments: Segments, capacity: int) -> tuple[TileGraphs, Array]:
    """The graph of one window's central tile, and whether it fits. If not, it is empty."""
    inside, fits = clip_segments(segments, 1.0, 3 * capacity // 2)
    points, is_end = jnp.concatenate(inside[:2]), jnp.tile(inside.is_edge, 2)
    first = ((jnp.abs(points[:, None] - points).max(axis=-1) < _SAME_POINT) & is_end).argmax(axis=1)
    is_first = is_end & (first == jnp.arange(len(points)))
    fits &= is_first.sum() <= capacity
    slots = (
        ((jnp.cumsum(is_first) - 1)[first, None] == jnp.arange(capacity)) & is_end[:, None] & fits
    )
    nodes = ((slots & is_first[:, None])[..., None] * points[:, None]).sum(axis=0)
    one, other = jnp.split(slots.astype(jnp.float32), 2)
    linked = (one.T @ other > 0) & ~jnp.eye(capacity, dtype=bool)
    return TileGraphs(nodes, linked | linked.T, is_first.sum() * fits), fits


def central_tiles(windows: TileGraphs, spec: TileSpec) -> TileGraphs:
    """On the host: the tiles at the windows' centres, of those that have a road there."""
    cut = jax.jit(jax.vmap(functools.partial(tile_graph, capacity=spec.decoded_nodes)))
    graphs, _ = map_in_batches(cut, 256, window_segments(windows, spec.zoom))
    return graphs.take(graphs.node_count > 0)
