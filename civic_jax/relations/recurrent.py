"""MotifNet's recurrent layers: the biLSTM of equations 1 and 4, and the decoder of 2 and 3."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from civic_jax.relations.lstm import cell, lstm, squash
from streetgraph.layers import flax_dense


class BiLSTM(nn.Module):
    """Both directions in one scan. `nn.Bidirectional` makes two, which start up more slowly."""

    width: int
    dtype: str

    @nn.compact
    def __call__(
        self, inputs: Float[Array, "batch objects features"], mask: Bool[Array, "batch objects"]
    ) -> Float[Array, "batch objects context"]:
        recurrent = self.param(
            "recurrent", nn.initializers.normal(self.width**-0.5), (2, self.width, 4 * self.width)
        )
        driven = flax_dense(8 * self.width, self.dtype)(inputs).swapaxes(0, 1)
        forward, backward = jnp.split(driven, 2, -1)
        drives = jnp.stack([forward, backward[::-1]], 1)
        # Padding holds the state at zero, so the backward pass starts at the last real object.
        real = jnp.float32(jnp.stack([mask.T, mask.T[::-1]], 1)[..., None])
        outputs = jax.vmap(lstm, (1, 0, 1, None), 1)(drives, recurrent, real, self.dtype)
        return jnp.concatenate([outputs[:, 0], outputs[::-1, 1]], -1).swapaxes(0, 1)


class ObjectDecoder(nn.Module):
    """h_i = LSTM([c_i; o_(i-1)]) and o_i = argmax(W_o h_i). Class 0 only starts the sequence."""

    classes: int
    width: int
    dtype: str

    @nn.compact
    def __call__(
        self, c: Float[Array, "batch objects context"], truth: Int[Array, "batch objects"] | None
    ) -> Float[Array, "batch objects classes"]:
        """The logits W_o h_i. Each step is fed the label before from `truth`, or else its own."""
        width, normal = self.width, nn.initializers.normal(self.width**-0.5)
        recurrent = self.param("recurrent", normal, (width, 4 * width))
        previous = self.param("previous", normal, (self.classes, 4 * width))
        w_o = self.param("w_o", normal, (self.classes, width))
        b_o = self.param("b_o", nn.initializers.zeros, (self.classes,))
        drives = flax_dense(4 * width, self.dtype)(c).swapaxes(0, 1)

        def step(state: tuple[Array, ...], slot: tuple[Array, Array | None]) -> tuple[Any, Array]:
            (hidden, memory, label), (drive, true_label) = state, slot
            fed = jnp.take(previous, label, axis=0)
            hidden, memory = cell(squash(drive + fed + hidden @ recurrent), memory)
            logits = (hidden @ w_o.T + b_o).at[:, 0].set(-1e4)
            label = logits.argmax(-1) if true_label is None else true_label
            return (hidden, memory, label), logits

        zeros = jnp.zeros((len(c), width))
        start = (zeros, zeros, jnp.zeros(len(c), jnp.int32))
        _, logits = jax.lax.scan(step, start, (drives, None if truth is None else truth.T))
        return logits.swapaxes(0, 1)
