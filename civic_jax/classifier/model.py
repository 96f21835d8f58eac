"""VGG-16 with a new last layer. The rest is frozen, so a photo passes through it once."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.backbones.cache import FeatureCache
from civic_jax.backbones.regions import RegionConfig, Regions
from civic_jax.backbones.vgg import VggConfig, dense_layers
from civic_jax.configs import from_json
from civic_jax.photos.reading import open_photo
from streetgraph.batching import map_in_batches, stack
from streetgraph.weights import ModelSpec, Weights

NAME = ROLE = "classifier"
_BATCH_SIZE = 32

Embeddings = Float[np.ndarray, "photos width"]


@dataclasses.dataclass(frozen=True)
class ClassifierConfig:
    categories: tuple[str, ...]
    trunk: VggConfig

    @property
    def spec(self) -> ModelSpec:
        return ModelSpec(NAME, ROLE, dataclasses.asdict(self))


class LastLayer(nn.Module):
    categories: int

    @nn.compact
    def __call__(self, fc7: Array, train: bool = False) -> Float[Array, "photos categories"]:
        hidden = nn.Dropout(0.5, deterministic=not train)(nn.RMSNorm(use_scale=False)(fc7))
        return nn.Dense(self.categories, kernel_init=nn.initializers.zeros)(hidden)


@dataclasses.dataclass(frozen=True)
class Classifier:
    config: ClassifierConfig
    params: Any

    @classmethod
    def from_weights(cls, weights: Weights) -> Self:
        return cls(from_json(ClassifierConfig, weights.spec.config), weights.params)

    def __call__(self, embeddings: Embeddings) -> list[str]:
        """Each photo's category."""
        categories = self.config.categories
        logits = LastLayer(len(categories)).apply({"params": self.params}, embeddings)
        return [categories[index] for index in np.asarray(logits).argmax(-1)]


def embed(photos: Sequence[LabelledPhoto], cache: FeatureCache) -> Embeddings:
    """fc7 of each whole photo. RoIAlign brings a map of any size to the 7 × 7 that fc6 takes."""
    keys = cache.add((open_photo(photo.photo).image for photo in photos), len(photos))
    fc6, fc7 = jax.device_put(dense_layers(cache.towers.vgg16))

    def batch(rows: Array) -> Array:
        return _fc7(
            {"fc6": fc6, "fc7": fc7}, stack(cache.load(keys[i]).maps for i in rows.tolist())
        )

    return map_in_batches(batch, _BATCH_SIZE, np.arange(len(keys)))


@jax.jit
def _fc7(params: Any, maps: Array) -> Any:
    regions = Regions(RegionConfig(channels=0, width=len(params["fc7"]["bias"])))
    whole = jnp.tile(jnp.array([0.0, 0, 1, 1]), (len(maps), 1, 1))
    return jnp.asarray(regions.apply({"params": params}, maps.astype(jnp.float32), whole))[:, 0]
