"""The damaged-tile test: two gaps of 6 pixels in the roads, and three stray blobs."""

import jax.numpy as jnp
from jaxtyping import Array

from ggt_jax.graphs import Segments, TileGraphs, edge_segments
from ggt_jax.tiles.dice import Dice
from ggt_jax.tiles.rendering import Image, distance_field, render

_GAPS, _GAP_RADIUS = 2, 3.0
_BLOBS, _BLOB_RADII = 3, (1.5, 3.0)


def render_with_gaps(graph: TileGraphs, key: Array) -> Image:
    dice, roads = Dice(key, 32), edge_segments(graph)
    lengths = jnp.linalg.norm(roads.ends - roads.starts, axis=1) * roads.is_edge
    edge = (jnp.cumsum(lengths) < dice.uniform(count=_GAPS)[:, None] * lengths.sum()).sum(axis=1)
    along = dice.uniform(count=_GAPS)[:, None]
    gaps = (1 - along) * roads.starts[edge] + along * roads.ends[edge]
    blobs = dice.uniform(-1, 1, 2 * _BLOBS).reshape(-1, 2)

    def discs(centres: Array, radii: Array | float) -> Image:
        points = Segments(centres, centres, jnp.ones(len(centres), bool))
        return jnp.clip(0.5 - distance_field(points, radii), 0, 1)

    broken = render(graph) * (1 - discs(gaps, _GAP_RADIUS))
    return jnp.maximum(broken, discs(blobs, dice.uniform(*_BLOB_RADII, _BLOBS)))
