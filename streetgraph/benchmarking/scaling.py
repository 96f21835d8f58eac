"""One step function over 1 to N devices, under `jax.jit` and under `jax.pmap`."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import optax

from streetgraph import mesh
from streetgraph.timing import measure
from streetgraph.training.step import TrainState, initial_state, make_step, step_function
from streetgraph.training.task import Batch, Task

Stepper = Callable[[], TrainState]


def under_jit(task: Task, batch: Batch, devices: Sequence[jax.Device]) -> Stepper:
    """The trainer's own step, repeated on one batch."""
    placed = jax.device_put(batch, mesh.split_by_batch(devices))
    return _repeated(make_step(task, 0, devices=devices), initial_state(task, 0, devices), placed)


def under_pmap(task: Task, batch: Batch, devices: Sequence[jax.Device]) -> Stepper:
    """The same, with a leading axis of devices. Each keeps its own batch statistics."""
    (objective,) = task.objectives
    average = optax.stateless(lambda gradients, _: jax.lax.pmean(gradients, mesh.DATA_AXIS))
    optimizer = optax.chain(average, objective.optimizer)
    task = dataclasses.replace(
        task, objectives=(dataclasses.replace(objective, optimizer=optimizer),)
    )
    pmap = functools.partial(jax.pmap, axis_name=mesh.DATA_AXIS, devices=devices)
    parts = jax.tree.map(lambda array: np.stack(np.split(array, len(devices))), batch)
    first = jax.device_get(initial_state(task, 0, devices[:1]))
    state, placed = pmap(lambda *both: both, in_axes=(None, 0))(first, parts)
    return _repeated(pmap(step_function(task, 0), donate_argnums=0), state, placed)


def scaling_table(
    task: Task,
    batch_of: Callable[[int], Batch],
    per_device: int,
    ways: Sequence[str],
    seconds: float,
) -> list[dict[str, Any]]:
    """Examples a second for each count of devices. The batch grows with the devices."""
    rows = []
    for count in range(1, jax.local_device_count() + 1):
        size, devices = count * per_device, jax.local_devices()[:count]
        row: dict[str, Any] = {"devices": count, "batch_size": size}
        for way in ways:
            step = {"jit": under_jit, "pmap": under_pmap}[way](task, batch_of(size), devices)
            row[f"{way}_per_second"] = measure(step, size, seconds).per_second
        rows.append(row)
    return rows


def _repeated(step: Callable[..., Any], state: TrainState, batch: Batch) -> Stepper:
    def call() -> TrainState:
        nonlocal state
        state, _ = step(state, batch)
        return state

    return call
