"""An LSTM over padded sequences, with backpropagation through time written out.

Autodiff's loop stores a dozen arrays and adds to the recurrent kernel's gradient on every step.
This one stores three, and leaves all that it can to whole-sequence operations outside the loop.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from streetgraph.layers import Matrix, product, times_transposed, transposed_product

Gates = Float[Array, "*steps batch gates"]
Hidden = Float[Array, "*steps batch width"]


def squash(gates: Gates) -> Gates:
    """σ(x) = (1 + tanh(x / 2)) / 2, so one tanh serves all four gates."""
    return jnp.tanh(gates * np.repeat([0.5, 0.5, 1, 0.5], gates.shape[-1] // 4))


def cell(squashed: Gates, memory: Hidden, real: Array | float = 1.0) -> tuple[Hidden, Hidden]:
    """The next hidden state and memory, which are zero unless `real`."""
    admit, keep, update, emit = jnp.split(squashed, 4, -1)
    memory = real / 2 * ((1 + keep) * memory + (1 + admit) * update)
    return (1 + emit) / 2 * jnp.tanh(memory), memory


@functools.partial(jax.custom_vjp, nondiff_argnums=(3,))
def lstm(drives: Gates, recurrent: Matrix, real: Array, dtype: str) -> Hidden:
    """Each step's hidden state, where `drives` are the inputs' part of the gates."""
    return _forward(drives, recurrent, real, dtype)[0]


def _forward(drives: Gates, recurrent: Matrix, real: Array, dtype: str) -> tuple[Hidden, Any]:
    recurrent = recurrent.astype(dtype)

    def step(state: tuple[Hidden, Hidden], slot: tuple[Gates, Array]) -> Any:
        (hidden, memory), (drive, is_real) = state, slot
        squashed = squash(drive + product(hidden, recurrent, dtype))
        after = cell(squashed, memory, is_real)
        return after, (*after, squashed)

    zeros = jnp.zeros((drives.shape[1], len(recurrent)))
    _, (outputs, memories, squashed) = jax.lax.scan(step, (zeros, zeros), (drives, real))
    return outputs, (outputs, memories, squashed, real, recurrent)


def _backward(dtype: str, saved: Any, gradient: Hidden) -> tuple[Gates, Matrix, None]:
    outputs, memories, squashed, real, recurrent = saved
    admit, keep, update, emit = jnp.split(squashed, 4, -1)
    shown = jnp.tanh(memories)
    # The slopes of the memory for three gates, and of the hidden state for the fourth.
    slopes = [
        real * update / 4 * (1 - admit**2),
        real * _delayed(memories) / 4 * (1 - keep**2),
        real * (1 + admit) / 2 * (1 - update**2),
        shown / 4 * (1 - emit**2),
    ]

    def step(state: tuple[Hidden, Hidden], slot: Any) -> Any:
        (to_hidden, to_memory), (to_output, by_gate, showing, keeping) = state, slot
        to_hidden += to_output
        to_memory += to_hidden * showing
        parts = [*(to_memory * slope for slope in by_gate[:3]), to_hidden * by_gate[3]]
        to_gates = jnp.concatenate(parts, -1)
        return (times_transposed(to_gates.astype(dtype), recurrent), to_memory * keeping), to_gates

    zeros = jnp.zeros_like(outputs[0])
    slots = gradient, slopes, (1 + emit) / 2 * (1 - shown**2), real * (1 + keep) / 2
    _, to_gates = jax.lax.scan(step, (zeros, zeros), slots, reverse=True)
    # Rows go by sequence first, so that a batch divided between devices stays divided.
    operands = _delayed(outputs), to_gates.astype(dtype)
    rows = (jax.lax.collapse(steps.swapaxes(0, 1), 0, 2) for steps in operands)
    return to_gates, transposed_product(*rows), None


def _delayed(steps: Hidden) -> Hidden:
    return jnp.pad(steps[:-1], ((1, 0), (0, 0), (0, 0)))


lstm.defvjp(_forward, _backward)
