"""The detector as it is stored and run: sets of heads, text queries and their calibration."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax

from civic_jax.backbones.features import FeatureConfig, Features
from civic_jax.backbones.transformer import Params
from civic_jax.configs import from_json
from civic_jax.detector.evidence import Evidence, head_evidence, text_evidence
from civic_jax.detector.findings import Calibration, Findings, decide
from civic_jax.detector.heads import HeadsConfig
from civic_jax.detector.queries import HOUSEHOLD
from streetgraph.errors import UserError
from streetgraph.weights import ModelSpec, Weights

ROLE = "detector"
SHIPPED = Path(__file__).parents[1] / "weights" / "owl_heads.safetensors"


class TrainedHeads(NamedTuple):
    config: HeadsConfig
    params: Params


@dataclasses.dataclass(frozen=True)
class Detector:
    """A photo's features to its findings.

    Attributes:
      heads: one set for each training run. A user's classes get a set of their own, so that
        adding them forgets nothing. Where two sets have a class, the later one counts.
      queries: the text embeddings of each class that has no heads.
    """

    features: FeatureConfig
    heads: tuple[TrainedHeads, ...]
    queries: Mapping[str, Any]
    calibration: Calibration

    @property
    def trained_classes(self) -> list[str]:
        return list(dict.fromkeys(name for one in self.heads for name in one.config.classes))

    @property
    def classes(self) -> list[str]:
        return [*self.trained_classes, *(name for name in self.queries if name != HOUSEHOLD)]

    def evidence(self, features: Features) -> dict[str, Evidence]:
        evidence = text_evidence(self.queries, features.classifiers, features.boxes)
        for config, params in self.heads:
            evidence |= head_evidence(config, params, features)
        return evidence

    def __call__(self, features: Features) -> Findings:
        return decide(self.evidence(features), self.calibration)

    def to_weights(self) -> Weights:
        config = {
            "features": dataclasses.asdict(self.features),
            "heads": [dataclasses.asdict(one.config) for one in self.heads],
            "calibration": dataclasses.asdict(self.calibration),
        }
        params = {str(index): one.params for index, one in enumerate(self.heads)}
        return Weights(ModelSpec("owl_heads", ROLE, config), params, {"queries": self.queries})

    @classmethod
    def from_weights(cls, weights: Weights) -> "Detector":
        if weights.spec.name != "owl_heads":
            raise UserError(
                f"this needs owl_heads, not {weights.spec.name}: drop that --checkpoint"
            )
        config = weights.spec.config
        heads = tuple(
            TrainedHeads(from_json(HeadsConfig, one), jax.device_put(weights.params[str(index)]))
            for index, one in enumerate(config["heads"])
        )
        return cls(
            from_json(FeatureConfig, config["features"]),
            heads,
            jax.device_put(weights.model_state["queries"]),
            Calibration(**config["calibration"]),
        )
