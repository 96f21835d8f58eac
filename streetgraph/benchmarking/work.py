"""A piece of work that can be timed, and the arithmetic in it."""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.extend
import jax.numpy as jnp
from jax.interpreters import partial_eval

from streetgraph import mesh
from streetgraph.training.batches import Batches
from streetgraph.training.step import initial_state, step_function
from streetgraph.training.stepping import steps_together, take_steps
from streetgraph.training.task import Task

_DISPATCHES_PER_CALL = 2


class Work(NamedTuple):
    """`call` handles `items` of `unit`. A model's `flops` counts the operations of one call."""

    call: Callable[[], Any]
    items: float
    unit: str
    flops: Callable[[], float] | None = None


def training_work(task: Task, batches: Batches, unit: str) -> Work:
    """Steps as the trainer takes them, with the making of their batches."""
    together, first = steps_together(), batches(0)
    cycle = sum(one.turn for one in task.objectives)
    steps = math.lcm(_DISPATCHES_PER_CALL * together, cycle)
    taken = take_steps(task, initial_state(task, 0), batches, range(sys.maxsize), 0, together)

    def call() -> Any:
        return next(measurements for done, _, measurements in taken if done % steps == 0)

    def flops() -> float:
        state = jax.eval_shape(lambda: initial_state(task, 0))
        updates = (step_function(task, 0, task.objective_at(step)) for step in range(cycle))
        return steps / cycle * sum(product_flops(x, state, first, task.resident) for x in updates)

    return Work(call, steps * len(jax.tree.leaves(first)[0]), unit, flops)


def product_work() -> Work:
    """One large bfloat16 product on each device: the rate that the models are held against."""
    side = 2048 if mesh.on_cpu() else 8192
    matrices = jax.random.normal(jax.random.key(0), (side, side), jnp.bfloat16)
    left = jax.device_put(jnp.tile(matrices, (jax.local_device_count(), 1)), mesh.split_by_batch())
    right = jax.device_put(matrices, mesh.replicated())
    multiply = jax.jit(lambda *both: jnp.matmul(*both, preferred_element_type=jnp.float32))
    return Work(lambda: multiply(left, right), 2 * left.size * side / 1e9, "GFLOP")


def product_flops(function: Callable[..., Any], *arguments: Any) -> float:
    """The operations in its products and convolutions. XLA's own count takes each loop once."""
    traced = jax.make_jaxpr(function)(*arguments).jaxpr
    # Gradients of frozen parameters are traced, but never computed.
    return _flops_of(partial_eval.dce_jaxpr(traced, [True] * len(traced.outvars))[0])


def _flops_of(jaxpr: Any) -> float:
    total = 0.0
    for equation in jaxpr.eqns:
        name, params = equation.primitive.name, equation.params
        if name == "dot_general":
            (summed, _), _ = params["dimension_numbers"]
            depth = math.prod(equation.invars[0].aval.shape[axis] for axis in summed)
            total += 2 * depth * equation.outvars[0].aval.size
        elif name == "conv_general_dilated":
            kernel = equation.invars[1].aval
            features = kernel.shape[params["dimension_numbers"].rhs_spec[0]]
            total += 2 * kernel.size / features * equation.outvars[0].aval.size
        else:
            inner = map(_flops_of, jax.extend.core.jaxprs_in_params(params))
            total += max(inner, default=0) * params.get("length", 1)
    return total
