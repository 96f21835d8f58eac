"""The heads' training losses."""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float

from civic_jax.backbones.features import Features
from civic_jax.boxes import area, intersection, iou, sides
from civic_jax.detector.heads import Heads, PatchOutput, patch_centres, pooled
from civic_jax.detector.targets import Targets

_SAMPLES = 12
_NEVER = -30.0


def losses(heads: Heads, features: Features, targets: Targets) -> dict[str, Array]:
    """The terms to add up. Pass this as the `method` of `Heads.apply`."""
    output = heads.patches(features, training=True)
    closeness = _closeness(targets, output.summary.shape[1])
    of_class = jax.nn.one_hot(targets.labels, output.logits.shape[-1])
    heat = (closeness[..., None] * of_class[:, None]).max(2)
    # Where one class has a box, the others are absent even if the source did not look for them.
    known = targets.known | ((heat.max(-1, keepdims=True) > 0.6) & ~targets.unboxed[:, None])
    known &= heat == 0
    # Each box counts the same, however many patches it covers.
    share = closeness**2 / ((closeness**2).sum(1, keepdims=True) + 1e-6)
    share /= jnp.sqrt(jnp.maximum((targets.labels >= 0).sum(-1), 1))[:, None, None]
    positive = jnp.einsum("bpn,bnc->bpc", share, of_class)
    return {
        "heat": _heat_loss(output.logits, heat, positive, known),
        **_photo_losses(output.logits, heat, known, jnp.asarray(targets.unboxed)),
        "box": 2 * _patch_box_loss(output, targets, closeness, share),
        **_refinement_losses(heads, output, targets, share),
    }


def _closeness(targets: Targets, side: int) -> Float[Array, "batch patches boxes"]:
    """1 at a box's centre, falling towards its edges, and 0 outside it."""
    centres = (targets.boxes[..., :2] + targets.boxes[..., 2:]) / 2
    half = jnp.maximum(sides(targets.boxes) / 2, 0.75 / side)
    offset = (patch_centres(side)[:, None] - centres[:, None]) / half[:, None]
    inside = (jnp.abs(offset) <= 1).all(-1) & (targets.labels >= 0)[:, None]
    bell = jnp.exp(-0.7 * (offset**2).sum(-1)) * inside
    return bell / (bell.max(1, keepdims=True) + 1e-6)


def _heat_loss(logits: Array, heat: Array, positive: Array, known: Array) -> Array:
    """Cross-entropy with the heat in boxes, and a focal loss on the many patches outside."""
    entropy = optax.sigmoid_binary_cross_entropy(logits, heat)
    negative = 0.1 * known * jax.nn.sigmoid(logits)
    return (entropy * (2 * positive + negative)).sum() / len(logits)


def _photo_losses(
    logits: Array, heat: Array, known: Array, unboxed: Bool[Array, "batch classes"]
) -> dict[str, Array]:
    """A class must show somewhere in its boxes, nowhere that it is absent, and come first."""
    may_show = (heat > 0) | unboxed[:, None]
    present = may_show.any(1)
    shown = pooled(jnp.where(may_show, logits, _NEVER))
    absent = pooled(jnp.where(known, logits, _NEVER))
    # A label without a box may be of something too small to see.
    missed = jnp.where(unboxed, 0.5, 1) * present * jax.nn.softplus(-shown)
    false = jnp.where(present, 0.1, 1) * jax.nn.softplus(absent)
    ranked = jnp.where(present, shown, pooled(logits))
    first = jax.nn.logsumexp(ranked, -1) - jax.nn.logsumexp(jnp.where(present, shown, _NEVER), -1)
    return {
        "photo": 0.5 * (missed + false).sum(-1).mean(),
        "rank": 0.5 * (first * (heat > 0).any((1, 2))).mean(),
    }


def _giou_loss(boxes: Array, truth: Array) -> Array:
    """1 − generalised IoU (Rezatofighi et al. 2019)."""
    start = jnp.minimum(boxes[..., :2], truth[..., :2])
    hull = area(jnp.concatenate([start, jnp.maximum(boxes[..., 2:], truth[..., 2:])], axis=-1))
    union = area(boxes) + area(truth) - intersection(boxes, truth)
    return 2 - iou(boxes, truth) - union / (hull + 1e-9)


def _patch_box_loss(output: PatchOutput, targets: Targets, closeness: Array, share: Array) -> Array:
    truth = jnp.take_along_axis(targets.boxes, closeness.argmax(-1)[..., None], axis=1)
    return (share.sum(-1) * _giou_loss(output.boxes, truth)).sum(1).mean()


def _refinement_losses(
    heads: Heads, output: PatchOutput, targets: Targets, share: Array
) -> dict[str, Array]:
    """Trains on the first stage's boxes, and on true boxes shaken to look as it does when wrong."""
    choice, noise, strength = jax.random.split(heads.make_rng("proposals"), 3)
    batch, _, count = share.shape
    totals = jnp.cumsum(jnp.sqrt(share).reshape(batch, -1), axis=-1)
    draws = jax.random.uniform(choice, (batch, 2 * _SAMPLES)) * totals[:, -1:]
    patch, box = jnp.divmod(jax.vmap(jnp.searchsorted)(totals, draws), count)
    labels = jnp.take_along_axis(targets.labels, box, axis=1)
    proposed = jnp.take_along_axis(output.boxes, patch[:, :_SAMPLES, None], axis=1)
    true = jnp.take_along_axis(targets.boxes, box[:, _SAMPLES:, None], axis=1)
    boxes = jnp.concatenate([jax.lax.stop_gradient(proposed), true], axis=1)
    most = jnp.repeat(jnp.array([0.2, 0.45]), _SAMPLES)[:, None]
    shake = jax.random.normal(noise, boxes.shape) * jax.random.uniform(strength, (*box.shape, 1))
    boxes = (boxes + most * shake * jnp.tile(sides(boxes), 2)).clip(0, 1)

    refined, overlap = heads.refine(output, boxes, labels)
    overlaps = iou(boxes[:, :, None], targets.boxes[:, None])
    overlaps *= labels[..., None] == targets.labels[:, None]
    truth = jnp.take_along_axis(targets.boxes, overlaps.argmax(-1)[..., None], axis=1)
    best, real = overlaps.max(-1), (labels >= 0) & (totals[:, -1:] > 0)
    # A steep target ranks boxes by their chance of passing an IoU of a half.
    entropy = optax.sigmoid_binary_cross_entropy(overlap, jax.nn.sigmoid(8 * (best - 0.5)))
    return {
        "refine": 3 * (_giou_loss(refined, truth) * (real & (best > 0.2))).mean(),
        "overlap": 2 * (entropy * real).mean(),
    }
