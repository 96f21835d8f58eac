"""What the relation model takes and gives for one photo."""

import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float


@dataclasses.dataclass(frozen=True)
class Scene:
    """The objects detected in one photo. Boxes are (left, top, right, bottom) in pixels."""

    labels: tuple[str, ...]
    boxes: Float[np.ndarray, "objects 4"]
    scores: Float[np.ndarray, " objects"]
    is_issue: Bool[np.ndarray, " objects"]


class Relation(NamedTuple):
    """An edge of a Civic Issue Graph. `subject` and `object` index the scene's objects."""

    subject: int
    predicate: str
    object: int
    score: float
