"""The two models of the pipeline: the shipped ones, or those that `--checkpoint` names."""

from collections.abc import Iterable
from typing import NamedTuple

from etils import epath

from civic_jax.detector import model as detector
from civic_jax.rcnn import model as rcnn
from civic_jax.relations import model as relations
from streetgraph.weights import Weights, load_by_role

AnyDetector = detector.Detector | rcnn.RcnnDetector


class Models(NamedTuple):
    detector: Weights
    relations: Weights


def load_models(checkpoints: Iterable[epath.PathLike]) -> Models:
    shipped = {detector.ROLE: detector.SHIPPED, relations.ROLE: relations.SHIPPED_WEIGHTS}
    return Models(*load_by_role(checkpoints, shipped).values())


def open_detector(weights: Weights) -> AnyDetector:
    """OWL-ViT with its heads or Faster R-CNN, whichever the weights are."""
    kind = rcnn.RcnnDetector if weights.spec.name == rcnn.NAME else detector.Detector
    return kind.from_weights(weights)
