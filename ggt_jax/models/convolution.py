"""What the convolutional networks share."""

import jax.numpy as jnp
from jaxtyping import Array, Float

Grid = Float[Array, "batch rows columns channels"]


def fold(grid: Grid, factor: int) -> Grid:
    """Space to depth: each `factor` × `factor` block of cells becomes one cell."""
    batch, rows, columns, _ = grid.shape
    blocks = grid.reshape(batch, rows // factor, factor, columns // factor, -1).swapaxes(2, 3)
    return blocks.reshape(batch, rows // factor, columns // factor, -1)


def unfold(grid: Grid, factor: int) -> Grid:
    """The inverse of `fold`."""
    batch, rows, columns, _ = grid.shape
    blocks = grid.reshape(batch, rows, columns, factor, -1).swapaxes(2, 3)
    return blocks.reshape(batch, rows * factor, columns * factor, -1)


def windows(blocks: Grid) -> Grid:
    """Each cell beside its neighbours to the right and below, so one row and column fewer."""
    halves = (slice(None, -1), slice(1, None))
    return jnp.concatenate([blocks[:, y, x] for y in halves for x in halves], axis=-1)
