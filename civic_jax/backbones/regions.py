"""From boxes on VGG-16's feature map to vectors: RoIAlign and two dense layers."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from civic_jax.backbones.vgg import VggConfig, dense_layers
from streetgraph.errors import UserError
from streetgraph.layers import flax_dense

BINS = 7
_SAMPLES = 2


@dataclasses.dataclass(frozen=True)
class RegionConfig:
    """Attributes:

    channels: what the map's 512 channels are reduced to. 0 keeps them, and the dense layers then
      start as VGG-16's own fc6 and fc7, which need a `width` of 4096.
    """

    trunk: VggConfig = dataclasses.field(default_factory=VggConfig)
    channels: int = 128
    width: int = 512


def roi_align(
    maps: Float[Array, "batch rows columns channels"], boxes: Float[Array, "batch boxes 4"]
) -> Float[Array, "batch boxes bins bins channels"]:
    """The mean of 2 × 2 bilinear samples in each bin (He et al. 2017), for boxes in [0, 1].

    Bilinear weights factor by axis, so this is two matrix products and needs no gather.
    """
    down = _bin_weights(boxes[..., 1], boxes[..., 3], maps.shape[1])
    across = _bin_weights(boxes[..., 0], boxes[..., 2], maps.shape[2])
    return jnp.einsum("bnjx,bnixc->bnijc", across, jnp.einsum("bniy,byxc->bnixc", down, maps))


def _bin_weights(start: Array, end: Array, cells: int) -> Float[Array, "*boxes bins cells"]:
    steps = (jnp.arange(BINS * _SAMPLES) + 0.5) / (BINS * _SAMPLES)
    places = (start[..., None] + steps * (end - start)[..., None]) * cells - 0.5
    weights = nn.relu(1 - abs(places.clip(0, cells - 1)[..., None] - jnp.arange(cells)))
    return weights.reshape(*start.shape, BINS, _SAMPLES, cells).mean(-2)


class Regions(nn.Module):
    """Call `reduce` once on a photo's map, and then the module on any of its boxes."""

    config: RegionConfig
    dtype: str = "float32"

    def setup(self) -> None:
        if self.config.channels:
            self.norm = nn.RMSNorm()
            self.reduction = flax_dense(self.config.channels, self.dtype)
        self.fc6, self.fc7 = (flax_dense(self.config.width, self.dtype) for _ in range(2))

    def reduce(self, maps: Array) -> Float[Array, "batch rows columns channels"]:
        maps = maps.astype(jnp.float32)
        return nn.relu(self.reduction(self.norm(maps))) if self.config.channels else maps

    def __call__(
        self, reduced: Array, boxes: Float[Array, "batch boxes 4"]
    ) -> Float[Array, "batch boxes width"]:
        pooled = roi_align(reduced, boxes).reshape(*boxes.shape[:2], -1)
        return nn.relu(self.fc7(nn.relu(self.fc6(pooled))))


def pretrained_regions(config: RegionConfig, vgg16: str) -> Mapping[str, Any]:
    """The parameters of `Regions` that VGG-16 has, which is none if the map is reduced."""
    if config.channels:
        return {}
    fc6, fc7 = dense_layers(vgg16)
    if (width := len(fc6["bias"])) != config.width:
        raise UserError(f"--region_channels=0 takes VGG-16's layers: give --region_width={width}")
    return {"fc6": fc6, "fc7": fc7}
