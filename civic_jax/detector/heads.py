"""Scoring and box-refinement heads on the frozen towers' features.

Every DINOv2 patch scores each class and proposes a box, helped by the OWL-ViT object at its place.
A second stage looks at each proposal as a whole, moves its edges and estimates its IoU.
"""

import dataclasses
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from civic_jax.backbones.features import Features
from civic_jax.boxes import sides
from streetgraph.layers import Dense, neighbourhoods

_BINS = 7
_SUMMARY_CHANNELS = 16
_SURROUND = 1.5
_PRIOR_LOGIT = -4.0


@dataclasses.dataclass(frozen=True)
class HeadsConfig:
    """The heads' shape.

    Attributes:
      unboxed: those of `classes` that were learnt without boxes.
      towers: whose features are used; one alone is for comparison.
    """

    classes: tuple[str, ...]
    unboxed: tuple[str, ...] = ()
    towers: tuple[str, ...] = ("dinov2", "owlvit")
    width: int = 96
    blocks: int = 2
    dropout: float = 0.35
    proposals: int = 16


class PatchOutput(NamedTuple):
    logits: Float[Array, "batch patches classes"]
    boxes: Float[Array, "batch patches 4"]
    summary: Float[Array, "batch side side channels"]


class Proposals(NamedTuple):
    """What the heads find. `presence` is a logit; `scores` rank one class's boxes."""

    presence: Float[Array, "*batch classes"]
    boxes: Float[Array, "*batch classes proposals 4"]
    scores: Float[Array, "*batch classes proposals"]
    heat: Float[Array, "*batch classes side side"]


def patch_centres(side: int) -> Float[Array, "patches 2"]:
    """(x, y) as fractions of the photo, row by row."""
    ticks = (jnp.arange(side) + 0.5) / side
    return jnp.stack(jnp.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)


def pooled(logits: Float[Array, "batch patches classes"]) -> Float[Array, "batch classes"]:
    """A photo's logit: a soft maximum over its patches."""
    return jax.nn.logsumexp(2 * logits, axis=1) / 2 - 1


class Heads(nn.Module):
    config: HeadsConfig

    def setup(self) -> None:
        self.patches = PatchHead(self.config)
        self.refine = BoxRefiner()

    def __call__(self, features: Features) -> Proposals:
        output = self.patches(features, training=False)
        batch, side = output.summary.shape[:2]
        classes, count = len(self.config.classes), min(self.config.proposals, side * side)
        grid = output.logits.reshape(batch, side, side, classes)
        # Peaks go first, so that one large issue does not take every proposal.
        is_peak = grid == nn.max_pool(grid, (3, 3), padding="SAME")
        ranking = (grid + 1.5 * is_peak).reshape(batch, -1, classes).swapaxes(1, 2)
        chosen = jax.lax.top_k(ranking, count)[1]
        strength = nn.sigmoid(jnp.take_along_axis(output.logits.swapaxes(1, 2), chosen, axis=2))
        boxes = jnp.take_along_axis(output.boxes, chosen.reshape(batch, -1, 1), axis=1)
        labels = jnp.broadcast_to(jnp.arange(classes).repeat(count), boxes.shape[:2])
        for _ in range(2):
            boxes, overlap = self.refine(output, boxes.clip(0, 1), labels)
        return Proposals(
            presence=pooled(output.logits),
            boxes=boxes.clip(0, 1).reshape(batch, classes, count, 4),
            scores=strength * nn.sigmoid(overlap).reshape(batch, classes, count),
            heat=nn.sigmoid(grid).transpose(0, 3, 1, 2),
        )


class PatchHead(nn.Module):
    """The first stage."""

    config: HeadsConfig

    @nn.compact
    def __call__(self, features: Features, training: bool) -> PatchOutput:
        config = self.config
        batch, side = features.patches.shape[:2]
        centres = jnp.tile(patch_centres(side), 2)
        # Whole channels are dropped: neighbouring patches would make up for single values.
        drop = nn.Dropout(config.dropout, broadcast_dims=(1, 2), deterministic=not training)
        hidden = jnp.zeros((batch, side, side, config.width))
        if "dinov2" in config.towers:
            hidden += Dense(config.width, init_scale=0.3)(
                drop(features.patches.astype(jnp.float32))
            )
        if "owlvit" in config.towers:
            coarse = round(features.objects.shape[1] ** 0.5)
            objects = features.objects.astype(jnp.float32).reshape(batch, coarse, coarse, -1)
            objects = Dense(config.width, init_scale=0.3)(drop(objects))
            hidden += jax.image.resize(objects, hidden.shape, "bilinear")
            boxes = features.boxes.astype(jnp.float32).reshape(batch, coarse, coarse, 4)
            boxes = jax.image.resize(boxes, (batch, side, side, 4), "nearest")
            hidden += nn.Dense(config.width)(boxes - centres.reshape(side, side, 4))
        for _ in range(config.blocks):
            narrow = nn.relu(Dense(config.width // 3)(nn.LayerNorm()(hidden)))
            # On a CPU, this product beats a convolution.
            hidden += Dense(config.width, init_scale=0.5)(neighbourhoods(narrow))
        classes = len(config.classes)
        outputs = Dense(classes + 4 + _SUMMARY_CHANNELS, init_scale=0.3)(nn.LayerNorm()(hidden))
        logits, reach, summary = jnp.split(outputs, [classes, classes + 4], axis=-1)
        reach = 0.1 * jnp.exp(reach.reshape(batch, -1, 4).clip(max=3))
        return PatchOutput(
            logits=logits.reshape(batch, side * side, -1) + _PRIOR_LOGIT,
            boxes=centres + reach * jnp.array([-1, -1, 1, 1]),
            summary=summary,
        )


class BoxRefiner(nn.Module):
    """The second stage: a better box, and the logit of the given box's IoU with the truth."""

    @nn.compact
    def __call__(
        self,
        output: PatchOutput,
        boxes: Float[Array, "batch boxes 4"],
        labels: Int[Array, "batch boxes"],
    ) -> tuple[Float[Array, "batch boxes 4"], Float[Array, "batch boxes"]]:
        batch, side = output.summary.shape[:2]
        classes = output.logits.shape[-1]
        heat = nn.sigmoid(jax.lax.stop_gradient(output.logits)).reshape(batch, side, side, -1)
        inside = jnp.ones((batch, side, side, 1))  # Shows where the photo ends.
        bins = _pool(jnp.concatenate([heat, inside, output.summary], axis=-1), boxes)
        label = jax.nn.one_hot(labels, classes)
        own_heat = (bins[..., :classes] * label[:, :, None, None]).sum(-1, keepdims=True)
        bins = jnp.concatenate([4 * own_heat, bins[..., classes:]], axis=-1)
        size = sides(boxes) + 0.5 / side
        hidden = Dense(192)(bins.reshape(*labels.shape, -1))
        hidden += nn.Dense(192)(jnp.concatenate([label, jnp.log(size)], axis=-1))
        hidden = nn.relu(Dense(192)(nn.relu(nn.LayerNorm()(hidden))))
        outputs = nn.Dense(5, kernel_init=nn.initializers.zeros)(hidden)
        return boxes + 0.2 * outputs[..., :4] * jnp.tile(size, 2), outputs[..., 4]


def _pool(
    grid: Float[Array, "batch side side channels"], boxes: Float[Array, "batch boxes 4"]
) -> Float[Array, "batch boxes bins bins channels"]:
    """Averages over each box and its surround, as two matrix products. Outside the photo is 0."""
    side = grid.shape[1]
    centre = (boxes[..., :2] + boxes[..., 2:])[..., None] / 2 * side
    step = ((sides(boxes) * side + 0.5) * _SURROUND / _BINS)[..., None]
    places = centre + step * (jnp.arange(_BINS) - _BINS // 2)
    radius = jnp.maximum(step, 1)[..., None]
    weights = nn.relu(1 - jnp.abs(places[..., None] - jnp.arange(side) - 0.5) / radius) / radius
    rows = jnp.einsum("bnih,bhwc->bniwc", weights[:, :, 1], grid)
    return jnp.einsum("bnjw,bniwc->bnijc", weights[:, :, 0], rows)
