"""A trained Faster R-CNN, behind the interface of the default detector."""

import dataclasses
import functools
import math
from typing import Self

import jax

from civic_jax.backbones.transformer import Params
from civic_jax.backbones.vgg import VggConfig, VggFeatures
from civic_jax.configs import from_json
from civic_jax.detector.evidence import Evidence
from civic_jax.detector.findings import Calibration, Findings, decide
from civic_jax.detector.model import ROLE
from civic_jax.rcnn.network import Detections, FasterRcnn, RcnnConfig
from streetgraph.weights import ModelSpec, Weights

NAME = "faster_rcnn"
_LEAST_CHANCE = 1e-6


@dataclasses.dataclass(frozen=True)
class RcnnDetector:
    """A photo's VGG-16 features to its findings."""

    config: RcnnConfig
    params: Params
    calibration: Calibration

    @property
    def features(self) -> VggConfig:
        return self.config.regions.trunk

    @property
    def classes(self) -> list[str]:
        return list(self.config.classes)

    @property
    def trained_classes(self) -> list[str]:
        return self.classes

    def evidence(self, features: VggFeatures) -> dict[str, Evidence]:
        """A class is as likely to be in the photo as its best box."""
        boxes, scores = jax.device_get(_detect(self.config, self.params, features.maps))
        evidence = {}
        for name, places, chances in zip(self.config.classes, boxes[0], scores[0], strict=True):
            best = min(max(float(chances[0]), _LEAST_CHANCE), 1 - _LEAST_CHANCE)
            kept = [(float(x), box) for x, box in zip(chances, places, strict=True) if x > 0]
            evidence[name] = Evidence(math.log(best / (1 - best)), kept)
        return evidence

    def __call__(self, features: VggFeatures) -> Findings:
        return decide(self.evidence(features), self.calibration)

    def to_weights(self) -> Weights:
        config = {
            "network": dataclasses.asdict(self.config),
            "calibration": dataclasses.asdict(self.calibration),
        }
        return Weights(ModelSpec(NAME, ROLE, config), self.params)

    @classmethod
    def from_weights(cls, weights: Weights) -> Self:
        config, params = weights.spec.config, jax.device_put(weights.params)
        network = from_json(RcnnConfig, config["network"])
        return cls(network, params, Calibration(**config["calibration"]))


@functools.partial(jax.jit, static_argnums=0)
def _detect(config: RcnnConfig, params: Params, maps: jax.Array) -> Detections:
    return FasterRcnn(config).apply({"params": params}, maps[None])  # type: ignore[return-value]
