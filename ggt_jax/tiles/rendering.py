"""The one renderer: tile graphs to images, on the device. Roads are 1 on a ground of 0."""

import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from ggt_jax.graphs import Segments, TileGraphs, edge_segments
from ggt_jax.tiles.spec import IMAGE_SIZE

Image = Float[Array, "size size"]
PAPER_ROAD_WIDTH = 2.8
PIXELS_PER_UNIT = IMAGE_SIZE / 2


def to_pixels(points: ArrayLike) -> Array:
    """Tile coordinates to (column, row), with (0, 0) the image's top-left corner."""
    return (points * np.array([1, -1], np.float32) + 1) * PIXELS_PER_UNIT


def from_pixels(pixels: Array) -> Array:
    """The inverse of `to_pixels`."""
    return (pixels / PIXELS_PER_UNIT - 1) * np.array([1, -1], np.float32)


def distance_field(segments: Segments, radii: ArrayLike = 0.0) -> Image:
    """Pixels from each pixel's centre to the nearest segment, each thickened by its radius."""
    start = to_pixels(segments.starts)[..., None, None]
    step = to_pixels(segments.ends)[..., None, None] - start
    centres = jnp.arange(IMAGE_SIZE) + 0.5
    x, y = centres - start[:, 0], centres[:, None] - start[:, 1]
    scaled = step / jnp.maximum((step**2).sum(axis=1, keepdims=True), 1e-9)
    along = jnp.clip(x * scaled[:, 0] + y * scaled[:, 1], 0, 1)
    distance = jnp.sqrt((x - along * step[:, 0]) ** 2 + (y - along * step[:, 1]) ** 2)
    thickness = jnp.where(segments.is_edge, radii, -4.0 * IMAGE_SIZE)
    return (distance - thickness[:, None, None]).min(axis=0)


def render(graph: TileGraphs, road_width: float = PAPER_ROAD_WIDTH) -> Image:
    """One graph, anti-aliased, with roads `road_width` pixels wide."""
    return jnp.clip(0.5 - distance_field(edge_segments(graph), road_width / 2), 0, 1)
