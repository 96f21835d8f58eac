"""The two models of the pipeline: the shipped ones, or those that `--checkpoint` names."""

from collections.abc import Iterable
from typing import NamedTuple

from etils import epath

from civic_jax.detector import model as detector
from civic_jax.relations import model as relations
from streetgraph.weights import Weights, load_by_role


class Models(NamedTuple):
    detector: Weights
    relations: Weights


def load_models(checkpoints: Iterable[epath.PathLike]) -> Models:
    shipped = {detector.ROLE: detector.SHIPPED, relations.ROLE: relations.SHIPPED_WEIGHTS}
    return Models(*load_by_role(checkpoints, shipped).values())
