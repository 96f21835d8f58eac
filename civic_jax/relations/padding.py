"""Scenes of any size as the fixed-shape arrays that MotifNet takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from civic_jax.relations.motifnet import MotifNetConfig, Objects
from civic_jax.relations.scene import Scene

MAX_OBJECTS = 16
_MAX_ISSUES = MAX_OBJECTS // 2
ALL_PAIRS = np.indices((MAX_OBJECTS, MAX_OBJECTS)).reshape(2, -1).T


def pad_objects(
    config: MotifNetConfig,
    labels: Sequence[str],
    boxes: Float[np.ndarray, "objects 4"],
    keep: Sequence[int],
) -> tuple[Objects, Int[np.ndarray, " kept"]]:
    """One scene's first `MAX_OBJECTS` of `keep`, and the index that each slot came from.

    The frame is the hull of the boxes, because VRD does not give the size of its photos.
    """
    kept = np.asarray(keep, int)[:MAX_OBJECTS]
    order = kept[np.argsort(boxes[kept, 0] + boxes[kept, 2], kind="stable")]
    classes = np.zeros(MAX_OBJECTS, np.int32)
    scaled = np.zeros((MAX_OBJECTS, 4), np.float32)
    if len(order):
        start, end = boxes[order, :2].min(0), boxes[order, 2:].max(0)
        frame = np.tile(np.maximum(end - start, 1e-6), 2)
        scaled[: len(order)] = (boxes[order] - np.tile(start, 2)) / frame
        names = [config.class_named(labels[index]) for index in order]
        classes[: len(order)] = [
            config.classes.index(x) if x in config.classes else 0 for x in names
        ]
    arrays: Any = (classes, scaled, np.arange(MAX_OBJECTS) < len(order))
    return Objects(*arrays), order


def pad_scene(config: MotifNetConfig, scene: Scene) -> tuple[Objects, Int[np.ndarray, " kept"]]:
    """Keeps the surest detections, but never so many issues that they crowd out their context."""
    ranked = np.argsort(-scene.scores, kind="stable")
    issues = [index for index in ranked if scene.is_issue[index]]
    context = [index for index in ranked if not scene.is_issue[index]]
    keep = issues[:_MAX_ISSUES] + context + issues[_MAX_ISSUES:]
    return pad_objects(config, scene.labels, scene.boxes, keep)
