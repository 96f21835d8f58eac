"""The training state and the jitted step that advances it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from streetgraph import mesh
from streetgraph.training.task import Batch, Measurements, ModelState, Params, Task

_COMPILER_OPTIONS: dict[str, dict[str, Any]] = {
    "cpu": {"xla_cpu_prefer_vector_width": 512},
    # XLA would compile and time Triton kernels for each of up to 120 shapes, which takes minutes.
    "gpu": {"xla_gpu_enable_triton_gemm": False},
}


class TrainState(NamedTuple):
    step: jax.Array
    params: Params
    model_state: ModelState
    optimizer_states: tuple[optax.OptState, ...]


Step = Callable[..., tuple[TrainState, Measurements]]


def initial_state(task: Task, seed: int, devices: mesh.Devices = None) -> TrainState:
    """Fresh parameters and optimiser states, on every device."""

    def build(seed: np.uint32) -> TrainState:
        params, model_state = task.init(jax.random.key(seed))
        optimizer_states = tuple(one.optimizer.init(params) for one in task.objectives)
        return TrainState(jnp.zeros((), jnp.int32), params, model_state, optimizer_states)

    return jax.jit(build, out_shardings=mesh.replicated(devices))(np.uint32(seed % 2**32))


def make_step(
    task: Task,
    seed: int,
    objective_index: int = 0,
    stacked: bool = False,
    devices: mesh.Devices = None,
) -> Step:
    """(state, batch, resident arrays if any) to (next state, measurements), over the mesh.

    The state passed in is donated. If `stacked`, the batch has a leading axis of steps, and the
    measurements are their means.
    """
    step = step_function(task, seed, objective_index)

    def steps(state: TrainState, batches: Batch, resident: Any = None) -> Any:
        state, measurements = jax.lax.scan(lambda *now: step(*now, resident), state, batches)
        return state, jax.tree.map(jnp.mean, measurements)

    return jax.jit(
        steps if stacked else step,
        donate_argnums=0,
        out_shardings=mesh.replicated(devices),
        compiler_options=_COMPILER_OPTIONS.get(jax.default_backend()),
    )


def step_function(task: Task, seed: int, objective_index: int = 0) -> Step:
    """One update, as a pure function."""
    objective = task.objectives[objective_index]

    def step(state: TrainState, batch: Batch, resident: Any = None) -> Any:
        key = jax.random.fold_in(jax.random.key(seed), state.step)
        (loss, (model_state, measurements)), gradients = jax.value_and_grad(
            objective.loss, has_aux=True
        )(state.params, state.model_state, batch if resident is None else (batch, resident), key)
        optimizer_states = list(state.optimizer_states)
        updates, optimizer_states[objective_index] = objective.optimizer.update(
            gradients, optimizer_states[objective_index], state.params
        )
        params = optax.apply_updates(state.params, updates)
        advanced = TrainState(state.step + 1, params, model_state, tuple(optimizer_states))
        return advanced, {objective.name: loss, **measurements}

    return step
