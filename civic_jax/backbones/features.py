"""Runs both frozen towers on a photo."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from PIL import Image

from civic_jax.backbones import hub
from civic_jax.backbones.dinov2 import Dinov2
from civic_jax.backbones.owlvit import OwlOutput, OwlVit


@dataclasses.dataclass(frozen=True)
class FeatureConfig:
    """The input sizes in pixels, and the DINOv2 layers whose outputs are kept."""

    owlvit_size: int = 320
    dinov2_size: int = 392
    dinov2_depths: tuple[int, ...] = (8, 12)


@dataclasses.dataclass(frozen=True)
class Towers:
    """Where the towers' weights are: Hub names or folders."""

    owlvit: str = hub.OWLVIT
    dinov2: str = hub.DINOV2


class Features(NamedTuple):
    """All that the heads see of a photo: DINOv2's patches, and the fields of an `OwlOutput`."""

    patches: Float[Array, "*batch side side channels"]
    objects: Float[Array, "*batch objects width"]
    boxes: Float[Array, "*batch objects 4"]
    classifiers: Float[Array, "*batch objects embedding+1"]


class FeatureExtractor:
    """A photo to its `Features`. Calls from several threads run side by side."""

    def __init__(self, config: FeatureConfig, towers: Towers) -> None:
        self._config = config
        # Each tower loads in the background, so that one compiles while the other still loads.
        pool = ThreadPoolExecutor(2)
        self._dinov2 = pool.submit(Dinov2, towers.dinov2, config.dinov2_size)
        self._owlvit = pool.submit(OwlVit, towers.owlvit, config.owlvit_size)
        pool.shutdown(wait=False)

    def __call__(self, image: Image.Image) -> Features:
        large = squashed(image, self._config.dinov2_size)
        small = squashed(large, self._config.owlvit_size)
        layers = self._dinov2.result()(np.asarray(large)[None], self._config.dinov2_depths)
        return _gather(layers, self._owlvit.result()(np.asarray(small)[None]))


def squashed(image: Image.Image, size: int) -> Image.Image:
    """The whole photo as a square, as OWL-ViT was trained to see it."""
    return image.resize((size, size), Image.Resampling.BICUBIC)


@jax.jit
def _gather(layers: list[Array], owl: OwlOutput) -> Features:
    patches = jnp.concatenate(layers, axis=-1)[0, 1:]
    side = round(len(patches) ** 0.5)
    features = Features(
        patches.reshape(side, side, -1),
        owl.features[0],
        owl.boxes[0].clip(0, 1),
        owl.classifiers[0],
    )
    # The cache's precision, so that a photo scores the same whether or not it was cached.
    return jax.tree.map(lambda array: array.astype(jnp.float16), features)
