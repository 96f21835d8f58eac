"""The pre-norm transformer that all three towers are made of.

A tower is a Python loop over one compiled block. Unrolling it would compile twelve times as much,
and `lax.scan` would copy each layer's weights out of a stack for every photo.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from civic_jax.backbones.hub import Tensors
from streetgraph import mesh
from streetgraph.layers import product

Params = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class BlockConfig:
    """`dtype` is that of the operands of matrix products; sums and all else are float32."""

    heads: int
    mlp_width: int
    epsilon: float
    quick_gelu: bool
    dtype: str
    causal: bool = False


class Linear(nn.Module):
    """A frozen dense layer whose kernel is stored in the precision it is multiplied in."""

    features: int

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        kernel = self.param("kernel", nn.initializers.zeros, (inputs.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        return product(inputs, kernel, kernel.dtype.name) + bias


class Block(nn.Module):
    """Self-attention and an MLP, each on a normalised copy of the residual stream."""

    config: BlockConfig

    @nn.compact
    def __call__(
        self, tokens: Float[Array, "batch tokens width"]
    ) -> Float[Array, "batch tokens width"]:
        config, width = self.config, tokens.shape[-1]
        normal = nn.LayerNorm(config.epsilon, name="attention_norm")(tokens)
        tokens += Linear(width, name="out")(self._attend(Linear(3 * width, name="qkv")(normal)))
        normal = nn.LayerNorm(config.epsilon, name="mlp_norm")(tokens)
        hidden = Linear(config.mlp_width, name="up")(normal)
        if config.quick_gelu:
            hidden *= jax.nn.sigmoid(1.702 * hidden)
        else:
            hidden *= 0.5 + 0.5 * jax.lax.erf(hidden / 2**0.5)
        return tokens + Linear(width, name="down")(hidden)

    def _attend(self, qkv: Array) -> Array:
        config, (batch, length, _) = self.config, qkv.shape

        def one_head(inputs: tuple[Array, Array, Array]) -> Array:
            query, keys, value = inputs
            logits = product(query, keys, config.dtype) * query.shape[-1] ** -0.5
            if config.causal:
                logits = jnp.where(jnp.tri(length, dtype=bool), logits, -jnp.inf)
            # Dividing after the product touches far fewer numbers than a softmax does.
            weights = jnp.exp(logits - logits.max(-1, keepdims=True))
            return product(weights, value, config.dtype) / weights.sum(-1, keepdims=True)

        split = qkv.astype(config.dtype).reshape(batch, length, 3, config.heads, -1)
        query, key, value = split.transpose(2, 3, 0, 1, 4)
        heads = (query, key.swapaxes(-1, -2), value)
        # One head at a time keeps the attention matrix in a CPU's cache.
        mixed = jax.lax.map(one_head, heads) if mesh.on_cpu() else one_head(heads)
        return mixed.transpose(1, 2, 0, 3).reshape(batch, length, -1)


class PatchEmbedding(nn.Module):
    """Pixels to a class token followed by one token a patch, with their positions added."""

    patch: int
    width: int
    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    @nn.compact
    def __call__(
        self, pixels: UInt8[Array, "batch size size 3"]
    ) -> Float[Array, "batch tokens width"]:
        batch, side = len(pixels), pixels.shape[1] // self.patch
        normal = (pixels / 255 - jnp.array(self.mean)) / jnp.array(self.deviation)
        patches = normal.reshape(batch, side, self.patch, side, self.patch * 3).swapaxes(2, 3)
        tokens = Linear(self.width, name="projection")(patches.reshape(batch, side * side, -1))
        # The first position includes the class token.
        positions = self.param("positions", nn.initializers.zeros, (side * side + 1, self.width))
        return jnp.pad(tokens, ((0, 0), (1, 0), (0, 0))) + positions


@functools.partial(jax.jit, static_argnums=0)
def run(module: nn.Module, params: Params, *inputs: Any) -> Any:
    """`module.apply`, compiled once for each module and shape."""
    return module.apply({"params": params}, *inputs)


def on_devices(params: Params) -> Params:
    return jax.device_put(params, mesh.replicated())


def import_norm(tensors: Tensors, name: str) -> Params:
    """A PyTorch LayerNorm."""
    return {"scale": tensors(f"{name}.weight"), "bias": tensors(f"{name}.bias")}


def import_linear(
    tensors: Tensors, names: Sequence[str], dtype: str, gain: np.ndarray | None = None
) -> Params:
    """PyTorch Linear layers joined side by side, with each output multiplied by `gain`."""
    weights = [tensors(f"{name}.weight") for name in names]
    bias = np.concatenate([tensors(f"{name}.bias") for name in names])
    if gain is not None:
        weights, bias = [weights[0] * gain[:, None]], bias * gain
    kernel = np.concatenate([weight.astype(jnp.dtype(dtype)) for weight in weights])
    return {"kernel": _transposed(kernel), "bias": bias}


def _transposed(matrix: np.ndarray) -> np.ndarray:
    """A contiguous transpose, copied in strips that stay in cache: several times quicker."""
    words = matrix.view(f"u{matrix.itemsize}")
    result = np.empty(words.shape[::-1], words.dtype)
    for start in range(0, len(words), 32):
        result[:, start : start + 32] = words[start : start + 32].T
    return result.view(matrix.dtype)


def import_patch_embedding(
    convolution: Float[np.ndarray, "width 3 patch patch"],
    bias: Float[np.ndarray, " width"],
    class_token: Float[np.ndarray, " width"],
    positions: Float[np.ndarray, "tokens width"],
    resize: Float[np.ndarray, "side trained_side"],
    dtype: str,
) -> Params:
    """The parameters of a `PatchEmbedding`. `resize` maps the trained rows and columns to ours."""
    (side, trained_side), width = resize.shape, len(bias)
    rows = (resize @ positions[1:].reshape(trained_side, -1)).reshape(side, trained_side, width)
    kernel = convolution.astype(jnp.dtype(dtype)).transpose(2, 3, 1, 0).reshape(-1, width)
    return {
        "projection": {"kernel": kernel, "bias": bias},
        "positions": np.vstack([positions[0] + class_token, (resize @ rows).reshape(-1, width)]),
    }
