"""Keeps the devices busy: batches are made ahead, and small steps are dispatched together."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from streetgraph import mesh
from streetgraph.batching import stack
from streetgraph.errors import UserError
from streetgraph.threads import map_in_threads
from streetgraph.training.batches import Batches
from streetgraph.training.step import TrainState, make_step
from streetgraph.training.task import Batch, Measurements, Task

# Steps with larger batches than this take far longer than their dispatch does.
_MAX_STACKED_BYTES = 4 << 20


class _Dispatch(NamedTuple):
    steps: range
    batch: Batch


def steps_together() -> int:
    """How many steps to dispatch at once. In a loop, a CPU's convolutions run 100 times slower."""
    return 1 if mesh.on_cpu() else 20


def take_steps(
    task: Task, state: TrainState, batches: Batches, steps: range, seed: int, together: int = 1
) -> Iterator[tuple[int, TrainState, Measurements]]:
    """Yields (steps done, state, mean measurements) after each dispatch, without waiting for it.

    A state is valid only until the next is asked for. Each whole block of `together` steps with
    one objective and one batch shape is a single dispatch; the result is the same either way.
    """
    devices = list(state.step.sharding.mesh.devices)  # type: ignore[attr-defined]
    resident = _put(task.resident, mesh.replicated(devices))
    updates = {
        (index, stacked): make_step(task, seed, index, stacked, devices)
        for index in range(len(task.objectives))
        for stacked in (False, True)
    }

    def load(start: int) -> list[_Dispatch]:
        block = range(max(start, steps.start), min(start + together, steps.stop))
        made = [batches(step) for step in block]
        if len(block) == together > 1 and len(task.objectives) == 1 and _can_stack(made):
            return [_Dispatch(block, _split(stack(made), devices, axis=1))]
        return [_Dispatch(block[i : i + 1], _split(batch, devices)) for i, batch in enumerate(made)]

    starts = range(steps.start - steps.start % together, steps.stop, together)
    for dispatches in map_in_threads(load, starts, workers=1):
        for block, batch in dispatches:
            update = updates[task.objective_at(block.start), len(block) > 1]
            state, measurements = update(state, batch, resident)
            yield block.stop, state, measurements


def _can_stack(batches: list[Batch]) -> bool:
    shapes = {tuple(array.shape for array in jax.tree.leaves(batch)) for batch in batches}
    size = sum(array.nbytes for array in jax.tree.leaves(batches[0]))
    return len(shapes) == 1 and size <= _MAX_STACKED_BYTES


def _split(batch: Batch, devices: list[jax.Device], axis: int = 0) -> Batch:
    if any(array.shape[axis] % len(devices) for array in jax.tree.leaves(batch)):
        raise UserError(f"--batch_size must be a multiple of the {len(devices)} devices")
    return _put(batch, mesh.split_by_batch(devices, axis))


def _put(arrays: Any, sharding: jax.sharding.Sharding) -> Any:
    """Every host holds the whole of `arrays`, and sends only its own devices their parts."""

    def put(whole: np.ndarray) -> jax.Array:
        return jax.make_array_from_callback(whole.shape, sharding, whole.__getitem__)

    return jax.tree.map(lambda array: put(np.asarray(array)), arrays)
