"""Runs both frozen towers on photos."""

import dataclasses
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from PIL import Image

from civic_jax.backbones import hub
from civic_jax.backbones.dinov2 import Dinov2
from civic_jax.backbones.owlvit import OwlOutput, OwlVit
from streetgraph import mesh
from streetgraph.batching import map_in_batches, stack

_PHOTOS_PER_DEVICE = 8


@dataclasses.dataclass(frozen=True)
class Towers:
    """Where the towers' weights are: Hub names or folders."""

    owlvit: str = hub.OWLVIT
    dinov2: str = hub.DINOV2
    vgg16: str = hub.VGG16


class Features(NamedTuple):
    """All that the heads see of a photo: DINOv2's patches, and the fields of an `OwlOutput`."""

    patches: Float[Array, "*batch side side channels"]
    objects: Float[Array, "*batch objects width"]
    boxes: Float[Array, "*batch objects 4"]
    classifiers: Float[Array, "*batch objects embedding+1"]


@dataclasses.dataclass(frozen=True)
class FeatureConfig:
    """The input sizes in pixels, and the DINOv2 layers whose outputs are kept."""

    owlvit_size: int = 320
    dinov2_size: int = 392
    dinov2_depths: tuple[int, ...] = (8, 12)
    record: ClassVar = Features

    def extractor(self, towers: Towers) -> "FeatureExtractor":
        return FeatureExtractor(self, towers)


class FeatureExtractor:
    """Photos to their `Features`, over all local devices. Several threads may call it at once."""

    def __init__(self, config: FeatureConfig, towers: Towers) -> None:
        self._config = config
        # Each tower loads in the background, so that one compiles while the other still loads.
        pool = ThreadPoolExecutor(2)
        self._dinov2 = pool.submit(Dinov2, towers.dinov2, config.dinov2_size)
        self._owlvit = pool.submit(OwlVit, towers.owlvit, config.owlvit_size)
        pool.shutdown(wait=False)

    def __call__(self, image: Image.Image) -> Features:
        return self.batch([image])[0]

    def batch(self, images: Sequence[Image.Image]) -> list[Features]:
        """Every batch is padded to `photos_per_batch`, so that the towers compile once."""
        large = [squashed(image, self._config.dinov2_size) for image in images]
        small = [squashed(image, self._config.owlvit_size) for image in large]
        features = map_in_batches(self.towers, photos_per_batch(), stack(large), stack(small))
        return [Features(*one) for one in zip(*features, strict=True)]

    def towers(self, large: Array, small: Array) -> Features:
        """From pixels at DINOv2's size and at OWL-ViT's."""
        layers = self._dinov2.result()(large, self._config.dinov2_depths)
        return _gather(layers, self._owlvit.result()(small))


def photos_per_batch() -> int:
    return jax.local_device_count() * (1 if mesh.on_cpu() else _PHOTOS_PER_DEVICE)


def squashed(image: Image.Image, size: int) -> Image.Image:
    """The whole photo as a square, as OWL-ViT was trained to see it."""
    return image.resize((size, size), Image.Resampling.BICUBIC)


@jax.jit
def _gather(layers: list[Array], owl: OwlOutput) -> Features:
    patches = jnp.concatenate(layers, axis=-1)[:, 1:]
    side = round(patches.shape[1] ** 0.5)
    grid = patches.reshape(len(patches), side, side, -1)
    features = Features(grid, owl.features, owl.boxes.clip(0, 1), owl.classifiers)
    # The cache's precision, so that a photo scores the same whether or not it was cached.
    return jax.tree.map(lambda array: array.astype(jnp.float16), features)
