"""Moves between points in a tile and the grids that the encoder works on."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ggt_jax.models.convolution import Grid
from ggt_jax.tiles.rendering import to_pixels
from ggt_jax.tiles.spec import IMAGE_SIZE


def cell_centres(size: int) -> np.ndarray:
    """The centres, in pixels, of `size` cells across the tile."""
    return (np.arange(size, dtype=np.float32) + 0.5) * (IMAGE_SIZE / size)


def cell_weights(
    points: Float[Array, "batch points 2"], size: int
) -> Float[Array, "batch points cells"]:
    """Each point's bilinear weights on a `size` × `size` grid."""
    centres = cell_centres(size)
    pixels = to_pixels(points).clip(centres[0], centres[-1])
    along = (1 - jnp.abs(pixels[..., None] - centres) * (size / IMAGE_SIZE)).clip(0)
    weights = along[..., 1, :, None] * along[..., 0, None, :]
    return weights.reshape(*points.shape[:2], -1)


def position_code(pixels: Float[Array, "... 2"]) -> Float[Array, "... 20"]:
    """Sines and cosines of a position, at wavelengths from two tiles to an eighth of one."""
    angles = pixels[..., None] * (np.pi / IMAGE_SIZE * 2.0 ** np.arange(5, dtype=np.float32))
    return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], -1).reshape(*pixels.shape[:-1], -1)


def with_positions(grid: Grid) -> Float[Array, "batch cells channels"]:
    """The grid's cells as a sequence, each with the code of its position."""
    batch, size, _, channels = grid.shape
    code = position_code(jnp.stack(jnp.meshgrid(*[cell_centres(size)] * 2), -1).reshape(-1, 2))
    code = jnp.broadcast_to(code, (batch, *code.shape))
    return jnp.concatenate([grid.reshape(batch, -1, channels), code], axis=-1)
