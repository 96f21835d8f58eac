"""Faster R-CNN's four losses, for sources that each label only some of the classes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int

from civic_jax.boxes import iou
from civic_jax.rcnn.anchors import anchors, encode
from civic_jax.rcnn.network import FasterRcnn, Guesses

_OBJECT_ANCHOR, _BACKGROUND_ANCHOR, _OBJECT_REGION = 0.5, 0.3, 0.5
_HARDEST_ANCHORS = 256
_OFFSET_WEIGHT = 0.25


class Truth(NamedTuple):
    """Labels index the classes, and are -1 in padding.

    Attributes:
      known: the classes of which every instance has a box. A place without a box teaches nothing
        about the others.
    """

    boxes: Float[Array | np.ndarray, "*batch boxes 4"]
    labels: Int[Array | np.ndarray, "*batch boxes"]
    known: Bool[Array | np.ndarray, "*batch classes"]


def losses(network: FasterRcnn, maps: Array, truth: Truth) -> dict[str, Array]:
    """A method for `apply`, which needs the keys "sampling" and "dropout"."""
    reduced, side = network.regions.reduce(maps), maps.shape[1]
    guesses = network.score_anchors(reduced)
    terms = jax.vmap(_anchor_losses, (0, 0, None))(guesses, truth, jnp.asarray(anchors(side)))
    keys = jax.random.split(network.make_rng("sampling"), len(maps))
    regions, real = jax.vmap(_sample_regions)(*network.propose(guesses, side), truth, keys)
    guesses = network.score_regions(reduced, regions, train=True)
    terms |= jax.vmap(_region_losses)(guesses, regions, real, truth)
    return jax.tree.map(jnp.mean, terms)


def _overlaps(boxes: Array, truth: Truth) -> Float[Array, "boxes true_boxes"]:
    return iou(boxes[:, None], truth.boxes) * (truth.labels >= 0)


def _mean(values: Array, where: Array) -> Array:
    return jnp.sum(values, where=where) / jnp.maximum(where.sum(), 1)


def _offset_loss(offsets: Array, boxes: Array, references: Array, where: Array) -> Array:
    errors = optax.huber_loss(offsets, encode(boxes, references)).sum(-1)
    return _OFFSET_WEIGHT * _mean(errors, where)


def _anchor_losses(guesses: Guesses, truth: Truth, references: Array) -> dict[str, Array]:
    """Objects weigh as much as the hardest background: easy anchors teach no ranking."""
    overlaps = _overlaps(references, truth)
    nearest, overlap = overlaps.argmax(1), overlaps.max(1)
    is_best_for_a_box = ((overlaps >= 0.99 * overlaps.max(0)) & (overlaps > 0)).any(1)
    is_object = (overlap >= _OBJECT_ANCHOR) | is_best_for_a_box
    is_background = (overlap < _BACKGROUND_ANCHOR) & ~is_object
    own = jnp.take_along_axis(guesses.logits, truth.labels[nearest, None], 1)[:, 0]
    any_known = jax.nn.logsumexp(jnp.where(truth.known, guesses.logits, -1e4), -1)
    alarms = jax.nn.softplus(any_known) * is_background
    hardest, _ = jax.lax.top_k(alarms, min(_HARDEST_ANCHORS, len(alarms)))
    missed = _mean(jax.nn.softplus(-own), is_object)
    boxes = jnp.asarray(truth.boxes)[nearest]
    return {
        "objectness": missed + hardest.mean(),
        "anchor_offsets": _offset_loss(guesses.offsets, boxes, references, is_object),
    }


def _sample_regions(
    proposals: Array, real: Array, truth: Truth, key: jax.Array
) -> tuple[Array, Array]:
    """Half as many regions as proposals, of which at most a quarter are objects."""
    count = len(proposals) // 2
    boxes = jnp.concatenate([proposals, truth.boxes])
    real = jnp.concatenate([real, truth.labels >= 0])
    is_object = real & (_overlaps(boxes, truth).max(1) >= _OBJECT_REGION)
    luck = 1 + jax.random.uniform(key, real.shape)
    in_quota = luck >= jax.lax.top_k(luck * is_object, count // 4)[0][-1]
    priority, chosen = jax.lax.top_k(jnp.where(is_object, 3.0 * in_quota, luck * real), count)
    return boxes[chosen], priority > 0


def _region_losses(guesses: Guesses, regions: Array, real: Array, truth: Truth) -> dict[str, Array]:
    overlaps = _overlaps(regions, truth)
    nearest, is_object = overlaps.argmax(1), overlaps.max(1) >= _OBJECT_REGION
    labels, boxes = truth.labels[nearest], jnp.asarray(truth.boxes)[nearest]
    # A labelled box is of no other class, but a region beside the boxes may be of an unknown one.
    rivals = jnp.append(True, truth.known) | is_object[:, None]
    entropy = optax.softmax_cross_entropy_with_integer_labels(
        jnp.where(rivals, guesses.logits, -1e4), jnp.where(is_object, 1 + labels, 0)
    )
    offsets = guesses.offsets[jnp.arange(len(regions)), labels]
    return {
        "classes": _mean(entropy, real),
        "region_offsets": _offset_loss(offsets, boxes, regions, real & is_object),
    }
