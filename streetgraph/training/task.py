"""What the trainer needs to know about a model."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import jax
import optax

from streetgraph.weights import ModelSpec

Params = Any
ModelState = Any
Batch = Any
Measurements = Mapping[str, jax.Array]
Loss = Callable[
    [Params, ModelState, Batch, jax.Array], tuple[jax.Array, tuple[ModelState, Measurements]]
]


@dataclasses.dataclass(frozen=True)
class Objective:
    """A loss and its optimiser. Freeze parameters with `optax.selective_transform`.

    Attributes:
      loss: (params, model state, batch, key) to (loss, (new model state, measurements)).
      turn: how many steps in a row this objective takes when a task has several.
      name: the loss's name in the logs.
    """

    loss: Loss
    optimizer: optax.GradientTransformation
    turn: int = 1
    name: str = "loss"


@dataclasses.dataclass(frozen=True)
class Task:
    """A model as the trainer sees it.

    Attributes:
      init: key to (params, model state), both nested dictionaries of arrays.
      objectives: taken in turns, each with its own optimiser state.
      validate: (params, model state) to named scores.
      select_by: the score that picks the best weights; the lowest wins unless `maximise`.
      resident: arrays that stay on the devices. If given, a loss's batch is (batch, resident).
    """

    spec: ModelSpec
    init: Callable[[jax.Array], tuple[Params, ModelState]]
    objectives: tuple[Objective, ...]
    validate: Callable[[Params, ModelState], Mapping[str, float]]
    select_by: str
    maximise: bool = False
    resident: Any = None

    def objective_at(self, step: int) -> int:
        """The index of the objective whose turn it is."""
        turns = [index for index, one in enumerate(self.objectives) for _ in range(one.turn)]
        return turns[step % len(turns)]
