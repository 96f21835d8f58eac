"""The training state and the jitted step that advances it."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from streetgraph import mesh
from streetgraph.training.task import Batch, Measurements, ModelState, Params, Task


class TrainState(NamedTuple):
    step: jax.Array
    params: Params
    model_state: ModelState
    optimizer_states: tuple[optax.OptState, ...]


Step = Callable[[TrainState, Batch], tuple[TrainState, Measurements]]


def initial_state(task: Task, seed: int) -> TrainState:
    """Fresh parameters and optimiser states, on every device."""

    def build(key: jax.Array) -> TrainState:
        params, model_state = task.init(key)
        optimizer_states = tuple(one.optimizer.init(params) for one in task.objectives)
        return TrainState(jnp.zeros((), jnp.int32), params, model_state, optimizer_states)

    return jax.jit(build, out_shardings=mesh.replicated())(jax.random.key(seed))


def make_step(task: Task, seed: int, objective_index: int = 0) -> Step:
    """One update, data-parallel over the mesh. The state passed in is donated."""
    objective = task.objectives[objective_index]

    def step(state: TrainState, batch: Batch) -> tuple[TrainState, Measurements]:
        key = jax.random.fold_in(jax.random.key(seed), state.step)
        (loss, (model_state, measurements)), gradients = jax.value_and_grad(
            objective.loss, has_aux=True
        )(state.params, state.model_state, batch, key)
        optimizer_states = list(state.optimizer_states)
        updates, optimizer_states[objective_index] = objective.optimizer.update(
            gradients, optimizer_states[objective_index], state.params
        )
        params = optax.apply_updates(state.params, updates)
        advanced = TrainState(state.step + 1, params, model_state, tuple(optimizer_states))
        return advanced, {objective.name: loss, **measurements}

    return jax.jit(step, donate_argnums=0, out_shardings=mesh.replicated())
