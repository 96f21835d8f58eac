"""The one renderer: tile graphs to images, on the device. Roads are 1 on a ground of 0."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from ggt_jax.graphs import Segments, TileGraphs, edge_segments
from ggt_jax.tiles.spec import IMAGE_SIZE
from streetgraph import mesh

Image = Float[Array, "size size"]
PAPER_ROAD_WIDTH = 2.8
PIXELS_PER_UNIT = IMAGE_SIZE / 2
_FAR = 4.0 * IMAGE_SIZE


def to_pixels(points: Array) -> Array:
    """Tile coordinates to (column, row), with (0, 0) the image's top-left corner."""
    return (points * np.array([1, -1], np.float32) + 1) * PIXELS_PER_UNIT


def from_pixels(pixels: Array) -> Array:
    """The inverse of `to_pixels`."""
    return (pixels / PIXELS_PER_UNIT - 1) * np.array([1, -1], np.float32)


def distance_field(segments: Segments, radii: ArrayLike = 0.0, size: int = IMAGE_SIZE) -> Image:
    """Pixels from each pixel's centre to the nearest segment, each thickened by its radius.

    A larger `size` widens the picture round the same tile.
    """
    starts = jnp.asarray(to_pixels(segments.starts))
    steps = to_pixels(segments.ends) - starts
    scaled = steps / jnp.maximum((steps**2).sum(axis=1, keepdims=True), 1e-9)
    thickness = jnp.where(segments.is_edge, radii, -_FAR)
    centres = jnp.arange(size) + 0.5 - (size - IMAGE_SIZE) / 2

    def distance_to(edge: Array) -> Image:
        x, y = centres - starts[edge, 0], centres[:, None] - starts[edge, 1]
        along = jnp.clip(x * scaled[edge, 0] + y * scaled[edge, 1], 0, 1)
        distance = jnp.sqrt((x - along * steps[edge, 0]) ** 2 + (y - along * steps[edge, 1]) ** 2)
        return distance - thickness[edge]

    if not mesh.on_cpu():
        return jax.vmap(distance_to)(jnp.arange(len(steps))).min(axis=0, initial=_FAR)
    # On a CPU this loop is four times as fast as the minimum over an axis.
    far = jnp.full((size, size), _FAR)
    used = jnp.where(segments.is_edge, jnp.arange(len(steps)) + 1, 0).max(initial=0)
    return jax.lax.fori_loop(0, used, lambda i, near: jnp.minimum(near, distance_to(i)), far)


def render(graph: TileGraphs, road_width: float = PAPER_ROAD_WIDTH) -> Image:
    """One graph, anti-aliased, with roads `road_width` pixels wide."""
    return jnp.clip(0.5 - distance_field(edge_segments(graph), road_width / 2), 0, 1)
