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


def _compare(queries: Heads, keys: Heads) -> Array:
    return jnp.einsum("bhqd,bhkd->bhqk", queries, keys).astype(jnp.float32)


def _attend_forward(
    queries: Heads, keys: Heads, values: Heads, visible: Array | bool
) -> tuple[Heads, tuple[Array, ...]]:
    scores = jnp.where(visible, _compare(queries, keys) * queries.shape[-1] ** -0.5, -1e9)
    weights = jax.nn.softmax(scores).astype(values.dtype)
    mixed = weights @ values
    return mixed, (queries, keys, values, weights, mixed)


def _attend_backward(saved: tuple[Array, ...], gradient: Heads) -> tuple[Heads, Heads, Heads, None]:
    """Autodiff's are the same, but take the CPU's slow path for a transposed operand."""
    queries, keys, values, weights, mixed = saved
    expected = (gradient * mixed).sum(-1, keepdims=True)
    to_scores = weights * (_compare(gradient, values) - expected) * queries.shape[-1] ** -0.5
    to_keys = transposed_product(to_scores, queries)
    return to_scores @ keys, to_keys, transposed_product(weights, gradient), None


def _attend(queries: Heads, keys: Heads, values: Heads, visible: Array | bool) -> Heads:
    return _attend_forward(queries, keys, values, visible)[0]


_attend_on_cpu = jax.custom_vjp(_attend)
_attend_on_cpu.defvjp(_attend_forward, _attend_backward)


def attend(
    queries: Heads, source: KeysValues, visible: Bool[Array, "steps sources"] | bool = True
) -> Tokens:
    """softmax(Q Kᵀ / √depth) V, with the heads joined again."""
    mixed = (_attend_on_cpu if mesh.on_cpu() else _attend)(queries, *source, visible).swapaxes(1, 2)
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
