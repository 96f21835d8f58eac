"""Ranks the relations between each issue and its context."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from civic_jax.boxes import intersection
from civic_jax.relations.model import RelationModel
from civic_jax.relations.motifnet import MotifNet, Objects, Pixels
from civic_jax.relations.padding import ALL_PAIRS, pad_scene
from civic_jax.relations.pixels import map_scenes, pixels_of
from civic_jax.relations.scene import Relation, Scene
from streetgraph.batching import stack
from streetgraph.errors import UserError
from streetgraph.weights import Weights

_BATCH_SIZE = 16
_NEED_CONTACT = ("on", "in", "covering")


class RelationPredictor:
    """Scenes in, relations out. Only triples of the model's relation set can come out.

    An object decoder is left unused, as in section 6.3.1: it would rename classes new to it.
    """

    def __init__(self, weights: Weights) -> None:
        model = RelationModel.from_weights(weights)
        if not model.relations:
            raise UserError(
                "this MotifNet has no civic relations yet: run `civic adapt --triples=FILE` on it"
            )
        self.config = model.config
        self._best_predicates = functools.partial(
            _best_predicates, model.network, *jax.device_put((model.params, model.counts() > 0))
        )
        self.subjects = frozenset(triple.subject for triple in model.relations)

    def __call__(self, scenes: Sequence[Scene], top: int = 5) -> list[list[Relation]]:
        """Each scene's best relations by subject x object x predicate score, one a pair."""
        relations: list[list[Relation]] = [[] for _ in scenes]
        mixed = [i for i, one in enumerate(scenes) if 0 < one.is_issue.sum() < len(one.labels)]
        if mixed:
            objects, orders = zip(*(pad_scene(self.config, scenes[i]) for i in mixed), strict=True)
            batch_size = _BATCH_SIZE if len(mixed) > 1 else 1
            pixels = pixels_of(self.config, [scenes[i] for i in mixed], orders)
            results = map_scenes(self._best_predicates, batch_size, stack(objects), pixels)
            for i, order, predicates, chances in zip(mixed, orders, *results, strict=True):
                relations[i] = self._rank(scenes[i], order, predicates, chances)[:top]
        return relations

    def _rank(
        self, scene: Scene, order: np.ndarray, predicates: np.ndarray, chances: np.ndarray
    ) -> list[Relation]:
        relations = [
            Relation(
                int(subject),
                self.config.predicates[predicates[head, tail]],
                int(object_),
                float(scene.scores[subject] * scene.scores[object_] * chances[head, tail]),
            )
            for head, subject in enumerate(order)
            if scene.is_issue[subject]
            for tail, object_ in enumerate(order)
            if not scene.is_issue[object_] and predicates[head, tail]
        ]
        return sorted(relations, key=lambda relation: -relation.score)


@functools.partial(jax.jit, static_argnums=0)
def _best_predicates(
    network: MotifNet,
    params: Any,
    possible: Bool[Array, "classes classes predicates"],
    objects: Objects,
    pixels: Pixels | None,
) -> tuple[Int[Array, "batch head tail"], Float[Array, "batch head tail"]]:
    """Each pair's likeliest possible predicate, or 0 if it has none, and its probability."""
    batch, slots = objects.classes.shape
    pairs = jnp.broadcast_to(ALL_PAIRS, (batch, *ALL_PAIRS.shape))
    logits = jnp.asarray(network.apply({"params": params}, objects, pairs, pixels))
    allowed = possible[objects.classes[:, :, None], objects.classes[:, None, :]]
    touching = intersection(objects.boxes[:, :, None], objects.boxes[:, None, :]) > 0
    allowed &= touching[..., None] | ~np.isin(network.config.predicates, _NEED_CONTACT)
    chances = jax.nn.softmax(logits.reshape(batch, slots, slots, -1))
    chances = jnp.where(allowed, chances, -1)
    return chances.argmax(-1), chances.max(-1)
