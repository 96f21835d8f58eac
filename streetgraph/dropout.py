"""Dropout that takes one random byte for each element, where `nn.Dropout` takes four."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array


class Dropout(nn.Module):
    """Drops `rate` of the elements, to the nearest 256th, and keeps the mean."""

    rate: float

    def __call__(self, inputs: Array, train: bool) -> Array:
        dropped = min(round(256 * self.rate), 255)
        if not (train and dropped):
            return inputs
        *rows, width = inputs.shape
        words = jax.random.bits(self.make_rng("dropout"), (*rows, -(-width // 4)), jnp.uint32)
        draws = jax.lax.bitcast_convert_type(words, jnp.uint8).reshape(*rows, -1)[..., :width]
        return jnp.where(draws >= dropped, inputs * (256 / (256 - dropped)), 0)
