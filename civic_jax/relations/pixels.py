"""VGG-16's maps for MotifNet. They are too large to hold for a dataset, so batches load them."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from civic_jax.backbones.cache import FeatureCache
from civic_jax.photos.reading import Photo
from civic_jax.relations.motifnet import MotifNetConfig, Pixels
from civic_jax.relations.padding import MAX_OBJECTS
from civic_jax.relations.scene import Look
from streetgraph.batching import map_in_batches, stack
from streetgraph.errors import UserError


def look_at(photos: Iterable[Photo], cache: FeatureCache) -> list[Look]:
    """Caches each photo's map. The looks are for boxes in pixels of the upright photo."""
    sizes = []

    def images() -> Any:
        for photo in photos:
            sizes.append((photo.width, photo.height))
            yield photo.image

    keys = cache.add(images())
    return [Look(functools.partial(cache.load, k), x) for k, x in zip(keys, sizes, strict=True)]


class LazyPixels:
    """Stands for the `Pixels` of many scenes in a tree of arrays. Indexing it loads those rows."""

    def __init__(
        self, looks: Sequence[Look], boxes: Sequence[Float[np.ndarray, "slots 4"]]
    ) -> None:
        self._looks, self._boxes = looks, boxes

    def __getitem__(self, rows: Iterable[int]) -> Pixels:
        return stack(self._load(self._looks[row], self._boxes[row]) for row in rows)

    @staticmethod
    def _load(look: Look, boxes: np.ndarray) -> Pixels:
        padded: Any = np.zeros((MAX_OBJECTS, 4), np.float32)
        padded[: len(boxes)] = (boxes / (look.size * 2)).clip(0, 1)
        return Pixels(look.load().maps, padded)


def pixels_of(
    config: MotifNetConfig, scenes: Sequence[Any], orders: Sequence[np.ndarray]
) -> LazyPixels | None:
    """For scenes or scene graphs whose slots hold the objects in `orders`, if the model looks."""
    if not config.regions:
        return None
    if not all(one.look for one in scenes):
        raise UserError("this MotifNet has visual features: give it photos, with --photos=DIR")
    boxes = [one.boxes[order] for one, order in zip(scenes, orders, strict=True)]
    return LazyPixels([one.look for one in scenes], boxes)


def map_scenes(function: Callable[..., Any], batch_size: int, *arguments: Any) -> Any:
    """`map_in_batches` for arguments that may hold `LazyPixels`, though not first."""

    def on_rows(rows: Array) -> Any:
        chosen = np.asarray(rows)
        batch = jax.tree.map(lambda array: array[chosen], arguments)
        return function(*jax.device_put(batch, rows.sharding))

    return map_in_batches(on_rows, batch_size, np.arange(len(jax.tree.leaves(arguments)[0])))
