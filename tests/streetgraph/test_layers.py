import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from streetgraph.layers import Dense, flax_dense, round_kernels, rounded_relu


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 2e-2)])
@pytest.mark.parametrize("shape", [(1, 33, 65), (7, 65, 33), (70, 48, 48), (5, 40, 1), (1, 2, 19)])
def test_dense_matches_autodiff_of_a_plain_product(shape, dtype, tolerance):
    rows, width, features = shape
    layer = Dense(features, dtype)
    inputs = np.random.default_rng(0).normal(size=(rows, width)).astype(np.float32)
    variables = jax.jit(layer.init)(jax.random.key(0), inputs)

    def plain(variables, inputs):
        kernel = variables["params"]["kernel"]
        return inputs @ (kernel if width <= features else kernel.T) + variables["params"]["bias"]

    def results(apply):
        loss = jax.value_and_grad(lambda *both: jnp.square(apply(*both) + 1).sum(), (0, 1))
        return jax.tree.leaves(jax.jit(loss)(variables, inputs))

    for ours, expected in zip(results(layer.apply), results(plain), strict=True):
        assert ours.dtype == np.float32
        assert np.linalg.norm(ours - expected) <= tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize("features", [2, 64])
def test_rounding_kernels_ahead_changes_no_output(features):
    layer, inputs = Dense(features), jnp.linspace(-1, 1, 96).reshape(3, 32)
    variables = layer.init(jax.random.key(0), inputs)
    rounded = round_kernels(variables, "bfloat16")
    np.testing.assert_array_equal(layer.apply(rounded, inputs), layer.apply(variables, inputs))


@pytest.mark.parametrize("rows", [1, 31, 32, 77, 128, 129])
def test_a_large_narrowing_layer_is_right_for_any_number_of_rows(rows):
    random = np.random.default_rng(0)
    kernel, inputs = (np.float32(random.normal(size=(size, 1031))) for size in (129, rows))
    outputs = jax.jit(Dense(129, use_bias=False).apply)({"params": {"kernel": kernel}}, inputs)
    assert np.linalg.norm(outputs - inputs @ kernel.T) < 0.01 * np.linalg.norm(outputs)


@pytest.mark.parametrize("features", [3, 17, 40, 65])
def test_flax_dense_has_flaxs_parameters_and_gradients(features):
    inputs = np.float32(np.random.default_rng(0).normal(size=(2, 5, 40)))
    variables = nn.Dense(features).init(jax.random.key(0), inputs)

    def gradients(layer):
        loss = jax.grad(lambda *both: jnp.square(layer.apply(*both) + 1).sum(), (0, 1))
        return jax.tree.leaves(jax.jit(loss)(variables, inputs))

    pairs = gradients(flax_dense(features, "bfloat16")), gradients(nn.Dense(features))
    for ours, expected in zip(*pairs, strict=True):
        assert np.linalg.norm(ours - expected) <= 0.02 * np.linalg.norm(expected)


def test_rounded_relu_has_relus_gradient():
    inputs = jnp.array([-2.0, 0.0, 1e-6, 3.0])
    gradient = jax.grad(lambda x: (rounded_relu(x, "bfloat16") * 5).sum())(inputs)
    np.testing.assert_array_equal(gradient, [0, 0, 5, 5])
