"""A linear layer whose products run in bfloat16, with float32 parameters, sums and results.

XLA's CPU backend has a fast kernel only for bfloat16 inputs with a float32 result and a left
operand that is not transposed. Autodiff gives neither, so the gradients are written out.
"""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

Matrix = Float[Array, "rows columns"]


def _product(left: Matrix, right: Matrix) -> Matrix:
    return jnp.matmul(left, right, preferred_element_type=jnp.float32)


def _transposed(matrix: Matrix, dtype: DTypeLike) -> Matrix:
    # The barrier keeps XLA from folding the transpose into the product, at half the speed.
    return jax.lax.optimization_barrier(matrix.astype(dtype).T)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _linear(inputs: Matrix, kernel: Matrix, widening: bool, dtype: DTypeLike) -> Matrix:
    """`inputs @ kernel` if `widening`, else `inputs @ kernel.T`."""
    return _linear_forward(inputs, kernel, widening, dtype)[0]


def _linear_forward(
    inputs: Matrix, kernel: Matrix, widening: bool, dtype: DTypeLike
) -> tuple[Matrix, tuple[Matrix, Matrix]]:
    rounded, kernel = inputs.astype(dtype), kernel.astype(dtype)
    if widening:
        return _product(rounded, kernel), (_transposed(inputs, dtype), kernel)
    return _product(rounded, kernel.T), (rounded, kernel)


def _linear_backward(
    widening: bool, dtype: DTypeLike, saved: tuple[Matrix, Matrix], gradient: Matrix
) -> tuple[Matrix, Matrix]:
    inputs, kernel = saved
    rounded = gradient.astype(dtype)
    if widening:
        return _product(rounded, kernel.T), _product(inputs, rounded)
    return _product(rounded, kernel), _product(_transposed(gradient, dtype), inputs)


_linear.defvjp(_linear_forward, _linear_backward)


class Dense(nn.Module):
    """A linear layer with products in `dtype`.

    The kernel is stored with its shorter side first, [inputs, features] or [features, inputs], so
    that its gradient transposes only the narrower of the two activations.
    """

    features: int
    dtype: DTypeLike = jnp.bfloat16
    use_bias: bool = True
    init_scale: float = 1.0

    @nn.compact
    def __call__(self, inputs: Float[Array, "*batch inputs"]) -> Float[Array, "*batch features"]:
        width = inputs.shape[-1]
        initializer = nn.initializers.normal(self.init_scale * width**-0.5)
        kernel = self.param("kernel", initializer, tuple(sorted((width, self.features))))
        rows = inputs.reshape(-1, width).astype(jnp.float32)
        outputs = _linear(rows, kernel, width <= self.features, self.dtype)
        if self.use_bias:
            outputs += self.param("bias", nn.initializers.zeros, (self.features,))
        return outputs.reshape(*inputs.shape[:-1], self.features)


def round_kernels(variables: Any, dtype: DTypeLike) -> Any:
    """Casts `Dense` kernels ahead of a loop, which would otherwise cast them on every turn."""

    def cast(path: tuple[Any, ...], array: Array) -> Array:
        return array.astype(dtype) if path[-1].key == "kernel" and array.ndim == 2 else array

    return jax.tree.map_with_path(cast, variables)
