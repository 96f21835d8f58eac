"""The segmenter: the first stages of a ResNet-18 (He et al., 2016) under a light decoder."""

import dataclasses
import functools
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from ggt_jax.models.convolution import Grid, unfold
from streetgraph import imagenet
from streetgraph.layers import activation_type

NAME = "segmenter"
ROLE = "road_segmenter"
METRES_PER_PIXEL = 1.0
_DECODER_WIDTHS = (32, 64, 96, 128)


@dataclasses.dataclass(frozen=True)
class SegmenterConfig:
    """The network's size, and what it was trained on.

    Attributes:
      stages: how many of ResNet's stages it keeps, 1 to 3. Each doubles its view.
      context_layers: dilated convolutions after the last stage, which widen the view again.
      crop: the side of a training picture, in pixels.
      fold: it is not trained on every `folds`-th scene from this one, counting from 0.
      folds: 0 trains on all the scenes.
    """

    stages: int = 3
    context_layers: int = 3
    crop: int = 256
    fold: int = 0
    folds: int = 0
    dtype: str = "bfloat16"


class Segmenter(nn.Module):
    """RGB in [0, 1] to road logits. Sides must be multiples of 16. Encoder names are timm's."""

    config: SegmenterConfig

    @nn.compact
    def __call__(self, pictures: Grid, training: bool = False) -> Float[Array, "batch h w"]:
        dtype = activation_type(self.config.dtype)

        def layer(grid: Grid, width: int, side: int, names: Any = (None, None), **how: Any) -> Grid:
            padding = side // 2 * how.get("kernel_dilation", 1)
            convolve = functools.partial(nn.Conv, padding=padding, use_bias=False, dtype=dtype)
            grid = convolve(width, (side, side), name=names[0], **how)(grid)
            return nn.BatchNorm(not training, momentum=0.95, dtype=dtype, name=names[1])(grid)

        def residual(grid: Grid, width: int, strides: int, name: str) -> Grid:
            names = [(f"{name}.conv{number}", f"{name}.bn{number}") for number in (1, 2)]
            change = nn.relu(layer(grid, width, 3, names[0], strides=strides))
            change = layer(change, width, 3, names[1])
            if strides > 1:
                shortcut = (f"{name}.downsample.0", f"{name}.downsample.1")
                grid = layer(grid, width, 1, shortcut, strides=strides)
            return nn.relu(grid + change)

        pictures = (pictures - imagenet.MEAN) / imagenet.DEVIATION
        skips = [nn.relu(layer(pictures, 64, 7, ("conv1", "bn1"), strides=2))]
        # ResNet's 3 × 3 pooling has a slow gradient, and this one serves as well.
        batch, rows, columns, _ = skips[0].shape
        grid = skips[0].reshape(batch, rows // 2, 2, columns // 2, 2, -1).max(axis=(2, 4))
        for stage in range(self.config.stages):
            grid = residual(grid, 64 << stage, 2 if stage else 1, f"layer{stage + 1}.0")
            grid = residual(grid, 64 << stage, 1, f"layer{stage + 1}.1")
            skips.append(grid)

        grid = nn.relu(layer(skips.pop(), _DECODER_WIDTHS[len(skips)], 1))
        for level in range(self.config.context_layers):
            grid += nn.relu(layer(grid, grid.shape[-1], 3, kernel_dilation=2**level))
        while skips:
            width = _DECODER_WIDTHS[len(skips) - 1]
            grid = layer(grid, width, 1).repeat(2, axis=1).repeat(2, axis=2)
            grid = nn.relu(layer(nn.relu(grid + layer(skips.pop(), width, 1)), width, 3))
        logits = nn.Conv(4, (3, 3), dtype=dtype)(grid).astype(jnp.float32)
        return unfold(logits, 2)[..., 0] - 3
