"""VGG-16 (Simonyan and Zisserman 2015), frozen, from weights in timm's layout."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import safetensors
from jaxtyping import Array, Float, UInt8
from PIL import Image

from civic_jax.backbones.features import Towers, photos_per_batch, squashed
from streetgraph import imagenet, mesh
from streetgraph.batching import map_in_batches, stack
from streetgraph.errors import UserError
from streetgraph.hub import model_file

STRIDE = 16
_BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))

Layer = dict[str, Any]


class VggFeatures(NamedTuple):
    """conv5_3 of a photo that was squashed to a square."""

    maps: Float[Array, "*batch side side channels"]


@dataclasses.dataclass(frozen=True)
class VggConfig:
    """The input size in pixels."""

    size: int = 320
    record: ClassVar = VggFeatures

    def extractor(self, towers: Towers) -> "VggExtractor":
        return VggExtractor(self, towers.vgg16)


class VggExtractor:
    """Photos to their `VggFeatures`, over all local devices."""

    def __init__(self, config: VggConfig, model: str) -> None:
        self._size = config.size
        blocks = [_layers(model, [f"features.{index}" for index in block]) for block in _BLOCKS]
        self._blocks = jax.device_put(blocks, mesh.replicated())

    def batch(self, images: Sequence[Image.Image]) -> list[VggFeatures]:
        pixels = stack(squashed(image, self._size) for image in images)
        maps = map_in_batches(lambda x: _trunk(self._blocks, x), photos_per_batch(), pixels)
        return list(map(VggFeatures, maps))


def dense_layers(model: str) -> list[Layer]:
    """fc6 and fc7. fc6 takes a 7 × 7 grid, flattened with its channels last."""
    return _layers(model, ["pre_logits.fc1", "pre_logits.fc2"])


def _layers(model: str, names: Sequence[str]) -> list[Layer]:
    """Each convolution as a matrix, [rows × columns × inputs, outputs]."""
    try:
        read = safetensors.safe_open(model_file(model, "model.safetensors"), "numpy").get_tensor
        tensors = [(read(f"{name}.weight"), read(f"{name}.bias")) for name in names]
    except safetensors.SafetensorError as error:
        raise UserError(f"{model} is not timm's VGG-16 ({error}): download it again") from error
    return [
        {"kernel": weight.transpose(2, 3, 1, 0).reshape(-1, len(bias)), "bias": bias}
        for weight, bias in tensors
    ]


@jax.jit
def _trunk(blocks: list[list[Layer]], pixels: UInt8[Array, "batch side side 3"]) -> Array:
    """In float32: on a CPU, convolutions are slower in bfloat16, and so are their patches."""
    x = (pixels / 255 - imagenet.MEAN) / imagenet.DEVIATION
    for index, block in enumerate(blocks):
        if index:
            x = nn.max_pool(x, (2, 2), (2, 2))
        for layer in block:
            kernel = layer["kernel"].reshape(3, 3, x.shape[-1], -1)
            layout = ("NHWC", "HWIO", "NHWC")
            x = jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)
            x = nn.relu(x + layer["bias"])
    return x.astype(jnp.float16)
