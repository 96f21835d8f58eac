"""The greedy decoding loop that every model shares."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from ggt_jax.graphs import TileGraphs
from ggt_jax.models.base import Images, TileModel


@functools.partial(jax.jit, static_argnums=0)
def decode(model: TileModel, variables: Mapping[str, Any], images: Images) -> TileGraphs:
    """Generates each image's graph, one node for each turn of a `lax.scan`."""
    apply = functools.partial(model.apply, variables)
    context, first = apply(images, method="start")

    def advance(carry: Any, position: jax.Array) -> tuple[Any, None]:
        state, done = carry
        step = functools.partial(apply, context, state, position, method="step")
        return (
            jax.lax.cond(done.all(), lambda: carry, step) if model.stops_early else step()
        ), None

    start = (first, jnp.zeros(len(images), bool))
    (last, _), _ = jax.lax.scan(advance, start, jnp.arange(model.decoding_steps))
    decoded: Any = apply(context, last, method="finish")
    return decoded
