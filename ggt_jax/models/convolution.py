"""What the convolutional networks share."""

import jax.numpy as jnp
from jaxtyping import Array, Float

Grid = Float[Array, "batch rows columns channels"]


def fold(grid: Grid, factor: int) -> Grid:
    """Space to depth: each `factor` × `factor` block of cells becomes one cell."""
    blocks = _blocks(grid, factor)
    return blocks.reshape(*blocks.shape[:3], -1)


def _blocks(grid: Grid, factor: int) -> Float[Array, "batch rows columns factor line"]:
    batch, rows, columns, _ = grid.shape
    return grid.reshape(batch, rows // factor, factor, columns // factor, -1).swapaxes(2, 3)


def unfold(grid: Grid, factor: int) -> Grid:
    """The inverse of `fold`."""
    batch, rows, columns, _ = grid.shape
    blocks = grid.reshape(batch, rows, columns, factor, -1).swapaxes(2, 3)
    return blocks.reshape(batch, rows * factor, columns * factor, -1)


def windows(grid: Grid, factor: int) -> Grid:
    """Each 2 × 2 group of the cells of `fold`, which leaves one row and column fewer."""
    # Slicing `fold`'s own result would be three times as slow on a CPU.
    blocks, halves = _blocks(grid, factor), (slice(None, -1), slice(1, None))
    groups = jnp.stack([blocks[:, y, x] for y in halves for x in halves], axis=3)
    return groups.reshape(*groups.shape[:3], -1)
