"""MotifNet's logits for every pair of objects, from which the measures of recall rank."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special
from jaxtyping import Float, Int

from civic_jax.relations.model import RelationModel
from civic_jax.relations.motifnet import MotifNet, Objects, Pixels
from civic_jax.relations.padding import ALL_PAIRS, MAX_OBJECTS, pad_scene
from civic_jax.relations.pixels import map_scenes, pixels_of
from civic_jax.relations.scene import Scene
from streetgraph.batching import stack

_BATCH_SIZE = 8


class PairScores(NamedTuple):
    """A scene's objects that the model saw, at most `MAX_OBJECTS`, and their pairs."""

    labels: tuple[str, ...]
    classes: Int[np.ndarray, " objects"]
    boxes: Float[np.ndarray, "objects 4"]
    scores: Float[np.ndarray, " objects"]
    logits: Float[np.ndarray, "head tail predicates"]

    def chances(self) -> Float[np.ndarray, "head tail predicates"]:
        """Subject × object × predicate score, without the background or an object with itself."""
        both = np.outer(self.scores, self.scores) * (1 - np.eye(len(self.scores)))
        return both[..., None] * scipy.special.softmax(self.logits, -1)[..., 1:]


def score_pairs(
    model: RelationModel, scenes: Sequence[Scene], decode: bool = False
) -> list[PairScores]:
    """With `decode`, the object decoder's labels and their scores replace the scenes' own."""
    config = model.config
    objects, orders = zip(*(pad_scene(config, scene) for scene in scenes), strict=True)
    run = functools.partial(_score, model.network, decode, jax.device_put(model.params))
    logits, chances = map_scenes(
        run, _BATCH_SIZE, stack(objects), pixels_of(config, scenes, orders)
    )
    results = []
    for index, (scene, order) in enumerate(zip(scenes, orders, strict=True)):
        size = len(order)
        if decode:
            classes, scores = chances[index, :size].argmax(-1), chances[index, :size].max(-1)
            labels = tuple(config.classes[one] for one in classes)
        else:
            classes, scores = np.asarray(objects[index].classes[:size]), scene.scores[order]
            labels = tuple(config.class_named(scene.labels[one]) for one in order)
        pairs = logits[index, :size, :size]
        results.append(PairScores(labels, classes, scene.boxes[order], scores, pairs))
    return results


@functools.partial(jax.jit, static_argnums=(0, 1))
def _score(
    network: MotifNet, decode: bool, params: Any, objects: Objects, pixels: Pixels | None
) -> Any:
    pairs = jnp.broadcast_to(ALL_PAIRS, (len(objects.mask), *ALL_PAIRS.shape))
    apply: Any = functools.partial(network.apply, {"params": params}, objects, pairs, pixels)
    logits, labels = apply(method=MotifNet.decode) if decode else (apply(), None)
    square = logits.reshape(len(pairs), MAX_OBJECTS, MAX_OBJECTS, -1)
    return square, None if labels is None else jax.nn.softmax(labels)
