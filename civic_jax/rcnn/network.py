"""The proposal network and the box head."""

import dataclasses
import functools
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from civic_jax.backbones.regions import RegionConfig, Regions
from civic_jax.rcnn.anchors import ANCHORS_PER_CELL, anchors, decode
from civic_jax.rcnn.nms import nms
from streetgraph.layers import flax_dense, neighbourhoods

_CANDIDATES_PER_PROPOSAL = 12
_PROPOSAL_OVERLAP = 0.7
_DETECTION_OVERLAP = 0.3
_BOXES_PER_CLASS = 8
_DROPOUT = 0.3


@dataclasses.dataclass(frozen=True)
class RcnnConfig:
    """`proposals` is how many regions of a photo the box head sees. It trains on half as many."""

    classes: tuple[str, ...]
    regions: RegionConfig = dataclasses.field(default_factory=RegionConfig)
    proposals: int = 128


class Guesses(NamedTuple):
    """For each anchor or region. The box head's logit 0 is the background."""

    logits: Float[Array, "batch boxes classes"]
    offsets: Float[Array, "batch boxes *classes 4"]


class Detections(NamedTuple):
    """Each class's boxes, best first. Unused slots score 0."""

    boxes: Float[Array, "batch classes boxes 4"]
    scores: Float[Array, "batch classes boxes"]


class FasterRcnn(nn.Module):
    """Its anchors have an objectness for each class, which a source can leave without a loss."""

    config: RcnnConfig
    dtype: str = "float32"

    def setup(self) -> None:
        classes, regions = len(self.config.classes), self.config.regions
        output = functools.partial(
            flax_dense, dtype=self.dtype, kernel_init=nn.initializers.normal(1e-3)
        )
        self.regions = Regions(regions, self.dtype)
        self.window = flax_dense(min(regions.width // 2, 512), self.dtype)
        rare = nn.initializers.constant(-3.0)
        self.objectness = output(ANCHORS_PER_CELL, bias_init=rare)
        self.cell_classes = output(classes)
        self.anchor_offsets = output(ANCHORS_PER_CELL * 4)
        self.classifier = output(1 + classes)
        self.region_offsets = output(classes * 4)
        self.drop = nn.Dropout(_DROPOUT)

    def __call__(self, maps: Float[Array, "batch side side channels"]) -> Detections:
        reduced = self.regions.reduce(maps)
        proposals, real = self.propose(self.score_anchors(reduced), maps.shape[1])
        logits, offsets = self.score_regions(reduced, proposals)
        boxes = decode(offsets, proposals[:, :, None]).swapaxes(1, 2)
        scores = (jax.nn.softmax(logits)[..., 1:] * real[..., None]).swapaxes(1, 2)
        suppress = functools.partial(nms, threshold=_DETECTION_OVERLAP, most=_BOXES_PER_CLASS)
        kept, real = jax.vmap(jax.vmap(suppress))(boxes, scores)
        return Detections(
            jnp.take_along_axis(boxes, kept[..., None], 2),
            jnp.take_along_axis(scores, kept, 2) * real,
        )

    def score_anchors(self, reduced: Array) -> Guesses:
        """The region proposal network. A logit is the anchor's plus its cell's for the class."""
        hidden, batch = nn.relu(self.window(neighbourhoods(reduced))), len(reduced)
        logits = self.objectness(hidden)[..., None] + self.cell_classes(hidden)[..., None, :]
        logits = logits.reshape(batch, -1, len(self.config.classes))
        return Guesses(logits, self.anchor_offsets(hidden).reshape(batch, -1, 4))

    def propose(
        self, guesses: Guesses, side: int
    ) -> tuple[Float[Array, "batch proposals 4"], Bool[Array, "batch proposals"]]:
        """The best anchors, moved and thinned out, and which slots are real."""
        most = self.config.proposals

        def one_photo(logits: Array, offsets: Array) -> tuple[Array, Array]:
            count = min(_CANDIDATES_PER_PROPOSAL * most, len(logits))
            scores, best = jax.lax.top_k(logits.max(-1), count)
            boxes = decode(offsets[best], jnp.asarray(anchors(side))[best])
            kept, real = nms(boxes, scores, _PROPOSAL_OVERLAP, most)
            return boxes[kept], real

        return jax.vmap(one_photo)(*jax.lax.stop_gradient(guesses))

    def score_regions(self, reduced: Array, boxes: Array, train: bool = False) -> Guesses:
        """The box head."""
        features = self.drop(self.regions(reduced, boxes), deterministic=not train)
        offsets = self.region_offsets(features).reshape(*boxes.shape[:2], -1, 4)
        return Guesses(self.classifier(features), offsets)
