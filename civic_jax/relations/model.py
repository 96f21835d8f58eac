"""A trained MotifNet with what it knows about pairs, and its form as a weights file."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import Bool

from civic_jax.configs import from_json
from civic_jax.relations.motifnet import MotifNet, MotifNetConfig
from civic_jax.vocabulary import Triple
from streetgraph.errors import UserError
from streetgraph.weights import ModelSpec, Weights

ROLE = "relations"
SHIPPED_WEIGHTS = Path(__file__).parents[1] / "weights" / "motifnet.safetensors"


def model_spec(config: MotifNetConfig, relations: Mapping[Triple, int]) -> ModelSpec:
    """The part of a weights file that is not arrays."""
    rows = [[*triple, count] for triple, count in relations.items()]
    return ModelSpec("motifnet", ROLE, {"network": dataclasses.asdict(config), "relations": rows})


@dataclasses.dataclass(frozen=True)
class RelationModel:
    """Attributes beyond the network's:

    seen: the class pairs that had a labelled relation in pre-training.
    relations: the civic relation set with its complaint counts; empty before adaptation.
    """

    config: MotifNetConfig
    params: Mapping[str, Any]
    seen: Bool[np.ndarray, "classes classes"]
    relations: Mapping[Triple, int]

    @classmethod
    def from_weights(cls, weights: Weights) -> Self:
        if weights.spec.role != ROLE:
            raise UserError(f"that checkpoint holds a {weights.spec.role} model: give a MotifNet")
        relations = {Triple(*row[:3]): row[3] for row in weights.spec.config["relations"]}
        config = from_json(MotifNetConfig, weights.spec.config["network"])
        return cls(config, weights.params, weights.model_state["seen"], relations)

    def to_weights(self) -> Weights:
        return Weights(model_spec(self.config, self.relations), self.params, {"seen": self.seen})

    @property
    def network(self) -> MotifNet:
        return MotifNet(self.config)

    def indices(self, triple: Triple) -> tuple[int, int, int]:
        """Where a triple stands in a [subject, object, predicate] table."""
        subject, object_ = map(self.config.classes.index, (triple.subject, triple.object))
        return subject, object_, self.config.predicates.index(triple.predicate)

    def is_seen(self, triple: Triple) -> bool:
        """Whether the triple is in R_s rather than R_n (section 5.2.1)."""
        return bool(self.seen[self.indices(triple)[:2]])

    def counts(self) -> np.ndarray:
        """The relation set as a [subject, object, predicate] table."""
        table = np.zeros((*self.seen.shape, len(self.config.predicates)), np.float32)
        for triple, count in self.relations.items():
            table[self.indices(triple)] = count
        return table
