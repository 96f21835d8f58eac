"""What the relation model takes and gives for one photo."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float


class Look(NamedTuple):
    """A photo as a model with visual features needs it: its `VggFeatures`, width and height."""

    load: Callable[[], Any]
    size: tuple[int, int]


@dataclasses.dataclass(frozen=True)
class Scene:
    """The objects detected in one photo. Boxes are (left, top, right, bottom) in pixels."""

    labels: tuple[str, ...]
    boxes: Float[np.ndarray, "objects 4"]
    scores: Float[np.ndarray, " objects"]
    is_issue: Bool[np.ndarray, " objects"]
    look: Look | None = None


class Relation(NamedTuple):
    """An edge of a Civic Issue Graph. `subject` and `object` index the scene's objects."""

    subject: int
    predicate: str
    object: int
    score: float
