"""A linear layer whose products run in bfloat16, with float32 parameters and sums.

XLA's CPU backend has a fast kernel only for bfloat16 inputs with a float32 result and no transpose
in front of them. Autodiff gives neither, so the gradients are written out. An accelerator is bound
by memory traffic instead, so there wide activations stay in bfloat16 between products.
"""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from streetgraph import mesh

Matrix = Float[Array, "rows columns"]
_MIN_ROUNDED_WIDTH = 16
_FEW_ROWS = range(32, 129)
_LARGE_KERNEL = 1 << 17


def product(left: Array, right: Array, dtype: DTypeLike) -> Array:
    """`left @ right`, with the operands in `dtype` and the result in float32."""
    return jnp.matmul(left.astype(dtype), right.astype(dtype), preferred_element_type=jnp.float32)


def times_transposed(left: Matrix, right: Matrix) -> Matrix:
    """`left @ right.T`."""
    if mesh.on_cpu() and len(left) in _FEW_ROWS and right.size >= _LARGE_KERNEL:
        # The CPU repacks the right operand for every product, so the few rows go on that side.
        return jax.lax.optimization_barrier(_contract_columns(right, left)).T
    return _contract_columns(left, right)


def _contract_columns(left: Matrix, right: Matrix) -> Matrix:
    axes = (((1,), (1,)), ((), ()))
    return jax.lax.dot_general(left, right, axes, preferred_element_type=jnp.float32)


def transposed_product(left: Array, right: Array) -> Array:
    """`left.mT @ right`."""
    return _transposed_product_and_sums(left, right)[0]


def _transposed_product_and_sums(left: Array, right: Array) -> tuple[Array, Array]:
    """Also the sums of `right`'s columns, which a row of ones under `left.mT` gives for nothing.

    That row is what keeps XLA from folding the transpose into the product.
    """
    if not mesh.on_cpu():
        return product(left.mT, right, right.dtype), right.sum(-2, jnp.float32)
    padding = [(0, 0)] * (left.ndim - 2) + [(0, 1), (0, 0)]
    both = product(jnp.pad(left.mT, padding, constant_values=1), right, right.dtype)
    return both[..., :-1, :], both[..., -1, :]


@functools.partial(jax.custom_vjp, nondiff_argnums=(3, 4))
def _linear(
    inputs: Matrix, kernel: Matrix, bias: Array, dtype: DTypeLike, transposed: bool
) -> Matrix:
    return _linear_forward(inputs, kernel, bias, dtype, transposed)[0]


def _linear_forward(
    inputs: Matrix, kernel: Matrix, bias: Array, dtype: DTypeLike, transposed: bool
) -> tuple[Matrix, tuple[Matrix, Matrix]]:
    rounded, kernel = inputs.astype(dtype), kernel.astype(dtype)
    outputs = times_transposed(rounded, kernel) if transposed else product(rounded, kernel, dtype)
    return outputs + bias, (rounded, kernel)


def _linear_backward(
    dtype: DTypeLike, transposed: bool, saved: tuple[Matrix, Matrix], gradient: Matrix
) -> tuple[Matrix, Matrix, Array]:
    inputs, kernel = saved
    rounded = gradient.astype(dtype)
    if transposed:
        to_inputs = product(rounded, kernel, dtype)
        return to_inputs, transposed_product(gradient, inputs), gradient.sum(0)
    to_inputs = times_transposed(rounded, kernel)
    if len(kernel) > kernel.shape[1]:  # Only the narrower of the two activations is transposed.
        return to_inputs, transposed_product(gradient, inputs).T, gradient.sum(0)
    return to_inputs, *_transposed_product_and_sums(inputs, rounded)


_linear.defvjp(_linear_forward, _linear_backward)


def linear(
    inputs: Float[Array, "*batch inputs"],
    kernel: Matrix,
    bias: Float[Array, " features"] | None,
    dtype: DTypeLike,
    *,
    transposed: bool = False,
    rounded: bool = False,
) -> Float[Array, "*batch features"]:
    """`inputs @ kernel + bias`, or the same with `kernel.T`, with products in `dtype`.

    If `rounded`, the result may be of `activation_type`. Otherwise it is float32.
    """
    rows, features = inputs.reshape(-1, inputs.shape[-1]), kernel.shape[0 if transposed else 1]
    bias = jnp.zeros(features) if bias is None else bias
    dtype = dtype if _is_worth_rounding(kernel) else jnp.float32
    if rounded and not mesh.on_cpu():
        kernel = kernel.T if transposed else kernel
        outputs = rows.astype(dtype) @ kernel.astype(dtype) + bias.astype(dtype)
    else:
        outputs = _linear(rows.astype(jnp.float32), kernel, bias, dtype, transposed)
    return outputs.reshape(*inputs.shape[:-1], features)


def flax_dense(features: int, dtype: DTypeLike, **options: Any) -> nn.Dense:
    """`nn.Dense`, with its own layout of the kernel and this module's products."""

    def multiply(inputs: Array, kernel: Matrix, *_: Any, **__: Any) -> Array:
        return linear(inputs, kernel, None, dtype)

    return nn.Dense(features, dot_general=multiply, **options)


def activation_type(dtype: DTypeLike) -> DTypeLike:
    """The type in which to keep activations between two products in `dtype`."""
    return jnp.float32 if mesh.on_cpu() else dtype


def _is_worth_rounding(kernel: Matrix) -> bool:
    """A narrow layer gains no speed, and is often an output that needs its precision."""
    return min(kernel.shape) >= _MIN_ROUNDED_WIDTH


class Dense(nn.Module):
    """A linear layer with products in `dtype`.

    The kernel is stored with its shorter side first, [inputs, features] or [features, inputs], so
    that its gradient transposes only the narrower of the two activations.

    Attributes:
      rounded: whether the result may be of `activation_type`. Otherwise it is float32.
    """

    features: int
    dtype: DTypeLike = jnp.bfloat16
    use_bias: bool = True
    init_scale: float = 1.0
    rounded: bool = False

    @nn.compact
    def __call__(self, inputs: Float[Array, "*batch inputs"]) -> Float[Array, "*batch features"]:
        width = inputs.shape[-1]
        initializer = nn.initializers.normal(self.init_scale * width**-0.5)
        kernel = self.param("kernel", initializer, tuple(sorted((width, self.features))))
        zeros = nn.initializers.zeros
        bias = self.param("bias", zeros, (self.features,)) if self.use_bias else None
        narrowing = width > self.features
        return linear(inputs, kernel, bias, self.dtype, transposed=narrowing, rounded=self.rounded)


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def rounded_relu(inputs: Array, dtype: DTypeLike) -> Array:
    """ReLU before a `Dense`. Its gradient reuses the rounded copy which that layer keeps."""
    return jnp.maximum(inputs, 0)


@rounded_relu.defjvp
def _rounded_relu_jvp(
    dtype: DTypeLike, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    outputs = rounded_relu(*primals, dtype)
    # Given `> 0`, XLA would compare the inputs instead, and store them as well.
    return outputs, jnp.where(outputs.astype(dtype) != 0, *tangents, 0)


def add_and_norm(hidden: Array, update: Array, dtype: DTypeLike, name: str) -> Array:
    """LayerNorm(hidden + update), summed in float32, as a layer of the calling module."""
    # With more than two axes, XLA transposes the rows before and after on a GPU.
    rows = (hidden.astype(jnp.float32) + update).reshape(-1, hidden.shape[-1])
    norm = nn.LayerNorm(dtype=activation_type(dtype), use_fast_variance=mesh.on_cpu(), name=name)
    return norm(rows).reshape(hidden.shape)


def neighbourhoods(grid: Float[Array, "batch h w channels"]) -> Float[Array, "batch h w patch"]:
    """Each cell's 3 × 3 neighbours side by side, so that a `Dense` layer can convolve them."""
    (height, width), padded = grid.shape[1:3], jnp.pad(grid, ((0, 0), (1, 1), (1, 1), (0, 0)))
    shifted = [padded[:, y : y + height, x : x + width] for y in range(3) for x in range(3)]
    return jnp.concatenate(shifted, axis=-1)


def round_kernels(variables: Any, dtype: DTypeLike) -> Any:
    """Casts `Dense` kernels ahead of a loop, which would otherwise cast them on every turn."""

    def cast(path: tuple[Any, ...], array: Array) -> Array:
        is_dense = path[-1].key == "kernel" and array.ndim == 2
        return array.astype(dtype) if is_dense and _is_worth_rounding(array) else array

    return jax.tree.map_with_path(cast, variables)
