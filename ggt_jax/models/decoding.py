"""The greedy decoding loop that every model shares."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ggt_jax.graphs import TileGraphs
from ggt_jax.models.base import Images, TileModel


class _Progress(NamedTuple):
    state: Any
    done: jax.Array
    steps: jax.Array


@functools.partial(jax.jit, static_argnums=0)
def decode(model: TileModel, variables: Mapping[str, Any], images: Images) -> TileGraphs:
    """Generates each image's graph, one node for each turn of a `lax.scan`."""
    apply: Any = functools.partial(model.apply, variables)
    context, first = apply(images, method="start")

    def advance(carry: _Progress, position: jax.Array) -> tuple[_Progress, None]:
        def is_due(now: _Progress) -> jax.Array:
            return (now.steps == position) & ~now.done.all()

        def step(now: _Progress) -> _Progress:
            state, done = apply(context, now.state, position, method="step")
            return _Progress(state, done, position + 1)

        # A loop of at most one turn skips the step in place. `lax.cond` would copy the state.
        return jax.lax.while_loop(is_due, step, carry) if model.stops_early else step(carry), None

    start = _Progress(first, jnp.zeros(len(images), bool), jnp.int32(0))
    last, _ = jax.lax.scan(advance, start, jnp.arange(model.decoding_steps))
    return apply(context, last.state, method="finish")
