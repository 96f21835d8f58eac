"""Multi-head attention, over a whole sequence or one step at a time from a cache."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from streetgraph import mesh
from streetgraph.layers import Dense, activation_type, rounded_relu, transposed_product

Tokens = Float[Array, "batch steps width"]
Heads = Float[Array, "batch heads steps depth"]


class KeysValues(NamedTuple):
    keys: Heads
    values: Heads


def empty_cache(
    batch: int, heads: int, steps: int, width: int, dtype: str = "float32"
) -> KeysValues:
    zeros = jnp.zeros((batch, heads, steps, width // heads), activation_type(dtype))
    return KeysValues(zeros, zeros)


def split_heads(tokens: Tokens, heads: int) -> Heads:
    return tokens.reshape(*tokens.shape[:2], heads, -1).swapaxes(1, 2)


@jax.custom_vjp
def _compare(queries: Heads, keys: Heads) -> Array:
    return jnp.einsum("bhqd,bhkd->bhqk", queries, keys)


@jax.custom_vjp
def _mix(weights: Array, values: Heads) -> Heads:
    return weights @ values


# Autodiff's gradients are the same, but take XLA's slow path for a transposed operand.
_compare.defvjp(
    lambda *operands: (_compare(*operands), operands),
    lambda saved, gradient: (gradient @ saved[1], transposed_product(gradient, saved[0])),
)
_mix.defvjp(
    lambda *operands: (_mix(*operands), operands),
    lambda saved, gradient: (_compare(gradient, saved[1]), transposed_product(saved[0], gradient)),
)


def _compare_rounded(queries: Heads, keys: Heads) -> Array:
    return jnp.matmul(queries, keys.mT).astype(jnp.float32)


def _mix_rounded(weights: Array, values: Heads) -> Heads:
    return weights.astype(values.dtype) @ values


def attend(
    queries: Heads, source: KeysValues, visible: Bool[Array, "steps sources"] | None = None
) -> Tokens:
    """softmax(Q Kᵀ / √depth) V, with the heads joined again."""
    compare, mix = (_compare, _mix) if mesh.on_cpu() else (_compare_rounded, _mix_rounded)
    scores = compare(queries, source.keys) * queries.shape[-1] ** -0.5
    if visible is not None:
        scores = jnp.where(visible, scores, -1e9)
    mixed = mix(jax.nn.softmax(scores), source.values).swapaxes(1, 2)
    return mixed.reshape(*mixed.shape[:2], -1)


class CausalSelfAttention(nn.Module):
    """Each step attends to itself and the steps before it."""

    heads: int
    dtype: str
    init_scale: float = 1.0

    @nn.compact
    def __call__(
        self,
        tokens: Tokens,
        cache: KeysValues | None = None,
        position: Array | int = 0,
        visible: Array | None = None,
    ) -> tuple[Tokens, KeysValues]:
        """With a `cache`, `tokens` are the steps from `position` on. `visible` narrows the view."""
        steps, width = tokens.shape[1:]
        projected = Dense(3 * width, self.dtype, rounded=True, name="qkv")(tokens)
        queries, *latest = (split_heads(part, self.heads) for part in jnp.split(projected, 3, -1))
        if cache is not None:
            latest = [
                jax.lax.dynamic_update_slice_in_dim(old, new.astype(old.dtype), position, axis=2)
                for old, new in zip(cache, latest, strict=True)
            ]
        source = KeysValues(*latest)
        if visible is None:
            visible = jnp.arange(source.keys.shape[2]) <= position + jnp.arange(steps)[:, None]
        output = Dense(width, self.dtype, init_scale=self.init_scale, rounded=True, name="output")
        return output(attend(queries, source, visible)), source


class FeedForward(nn.Module):
    """W_n ReLU(W_m h)."""

    hidden: int
    dtype: str
    init_scale: float = 1.0

    @nn.compact
    def __call__(self, tokens: Tokens) -> Tokens:
        widen = Dense(self.hidden, self.dtype, rounded=True, name="widen")
        narrow = Dense(
            tokens.shape[-1], self.dtype, init_scale=self.init_scale, rounded=True, name="narrow"
        )
        return narrow(rounded_relu(widen(tokens), self.dtype))
