"""A small U-Net over a map of any size, and the layers that fit its features to one tile."""

import flax.linen as nn
import jax.numpy as jnp

from ggt_jax.models.base import Images
from ggt_jax.models.convolution import Grid, fold, unfold, windows
from streetgraph.layers import Dense, activation_type

CELL_PIXELS = 4
FINE_CELLS = 16


class _Block(nn.Module):
    dtype: str

    @nn.compact
    def __call__(self, grid: Grid) -> Grid:
        channels, kept = grid.shape[-1], activation_type(self.dtype)
        normed = nn.RMSNorm(use_scale=False, dtype=kept)(grid)
        mixed = nn.relu(nn.Conv(channels, (3, 3), dtype=kept)(normed))
        return grid + Dense(channels, self.dtype, init_scale=0.5, rounded=True)(mixed)


class MapEncoder(nn.Module):
    """Features for each 4 × 4 pixels, which draw on the ground some 60 pixels round them.

    The sides of an image must be multiples of 16.
    """

    channels: int
    dtype: str

    @nn.compact
    def __call__(self, images: Images) -> Grid:
        def project(grid: Grid, width: int, scale: float = 1.0) -> Grid:
            return Dense(width, self.dtype, init_scale=scale, rounded=True)(grid)

        def blocks(grid: Grid, count: int) -> Grid:
            for _ in range(count):
                grid = _Block(self.dtype)(grid)
            return grid

        def merged(finer: Grid, coarser: Grid) -> Grid:
            normed = nn.RMSNorm(dtype=coarser.dtype)(coarser)
            return finer + unfold(project(normed, 4 * finer.shape[-1], 0.5), 2)

        # The square root brings out faint roads, which are what settle a gap.
        pixels = 2 * jnp.stack([images, jnp.sqrt(images)], axis=-1) - 0.5
        # Offset blocks, taken 2 × 2, give each cell an 8 × 8 window of pixels.
        padded = jnp.pad(pixels, ((0, 0), (2, 2), (2, 2), (0, 0)), "edge")
        patches = windows(padded, CELL_PIXELS)
        fine = blocks(project(nn.relu(project(patches, 2 * self.channels)), self.channels), 1)
        middle = blocks(project(fold(fine, 2), 2 * self.channels), 2)
        coarse = blocks(project(fold(middle, 2), 3 * self.channels), 4)
        fine = blocks(merged(fine, blocks(merged(middle, coarse), 1)), 2)
        return nn.RMSNorm()(fine)


class TileFitter(nn.Module):
    """Tells a tile's features where its border is, for roads get a node where they cross it."""

    dtype: str

    @nn.compact
    def __call__(self, grid: Grid) -> Grid:
        places = self.param("places", nn.initializers.normal(0.1), grid.shape[1:])
        grid = _Block(self.dtype)(grid + places)
        hidden = nn.relu(Dense(2 * grid.shape[-1], self.dtype, rounded=True)(grid))
        return nn.RMSNorm()(grid + Dense(grid.shape[-1], self.dtype, init_scale=0.5)(hidden))
