"""A small U-Net that keeps a grid of features for the decoder to point at."""

import flax.linen as nn
import jax.numpy as jnp

from ggt_jax.models.base import Images
from ggt_jax.models.grounded.grids import Grid, fold, unfold
from streetgraph.layers import Dense

FINE_CELLS = 16


class _Block(nn.Module):
    dtype: str

    @nn.compact
    def __call__(self, grid: Grid) -> Grid:
        channels = grid.shape[-1]
        mixed = nn.relu(nn.Conv(channels, (3, 3))(nn.RMSNorm(use_scale=False)(grid)))
        return grid + Dense(channels, self.dtype, init_scale=0.5)(mixed)


class GridEncoder(nn.Module):
    """Images to (16 × 16 features, 8 × 8 features with a wider view)."""

    channels: int
    dtype: str

    @nn.compact
    def __call__(self, images: Images) -> tuple[Grid, Grid]:
        # The square root brings out faint roads, which are what settle a gap.
        pixels = jnp.stack([images, jnp.sqrt(images)], axis=-1)
        # Offset blocks, taken 2 × 2, give each cell an 8 × 8 window of pixels.
        blocks = fold(jnp.pad(pixels, ((0, 0), (2, 2), (2, 2), (0, 0)), "edge"), 4)
        corners = [
            blocks[:, y : y + FINE_CELLS, x : x + FINE_CELLS] for y in (0, 1) for x in (0, 1)
        ]
        stem = nn.relu(Dense(2 * self.channels, self.dtype)(2 * jnp.concatenate(corners, -1) - 0.5))
        fine = _Block(self.dtype)(Dense(self.channels, self.dtype)(stem))
        coarse = Dense(2 * self.channels, self.dtype)(fold(fine, 2))
        for _ in range(3):
            coarse = _Block(self.dtype)(coarse)
        coarse = nn.RMSNorm()(coarse)
        fine += unfold(Dense(4 * self.channels, self.dtype, init_scale=0.5)(coarse), 2)
        for _ in range(2):
            fine = _Block(self.dtype)(fine)
        return nn.RMSNorm()(fine), coarse
