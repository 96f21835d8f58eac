import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ggt_jax.benchmark import random_graphs
from ggt_jax.models.paper.encoder import CnnEncoder
from ggt_jax.tiles.rendering import render


def plain_encoder(variables, images, training):
    """The same network from XLA's convolutions and Flax's layers."""
    params, statistics = variables["params"], {}

    def layer(grid, kernel, padding, name):
        axes = ("NHWC", "HWIO", "NHWC")
        grid = jax.lax.conv_general_dilated(grid, kernel, (1, 1), padding, dimension_numbers=axes)
        own = {kind: arrays[name] for kind, arrays in variables.items()}
        grid, new = nn.BatchNorm(not training, momentum=0.9).apply(own, grid, mutable="batch_stats")
        statistics[name] = new["batch_stats"]
        return nn.leaky_relu(grid)

    first = params["first"]["kernel"].T.reshape(3, 3, 1, 8)
    grid = nn.max_pool(layer(images[..., None], first, "SAME", "first_norm"), (2, 2), (2, 2))
    grid = layer(grid, params["second"]["kernel"], "VALID", "second_norm")
    code = grid @ params["third"]["kernel"].T + params["third"]["bias"]
    return code.reshape(len(images), -1), {"batch_stats": statistics}


@pytest.mark.parametrize("training", [False, True])
def test_features_statistics_and_gradients_match_plain_convolutions(training):
    """Drawn tiles are mostly blank, so most pooling windows hold a tie."""
    random, encoder = np.random.default_rng(0), CnnEncoder("float32")
    images = jax.jit(jax.vmap(render))(random_graphs(3))
    shapes = jax.eval_shape(lambda key: encoder.init(key, images, False), jax.random.key(0))
    params = jax.tree.map(lambda x: np.float32(random.normal(0, 0.5, x.shape)), shapes["params"])
    statistics = jax.tree.map(
        lambda x: np.float32(random.uniform(0.5, 1, x.shape)), shapes["batch_stats"]
    )

    def results(apply):
        def loss(params):
            code, state = apply({"params": params, "batch_stats": statistics}, images, training)
            return jnp.sin(code + jnp.arange(900)).sum(), (code, state)

        return jax.tree.leaves(jax.jit(jax.grad(loss, has_aux=True))(params))

    ours = results(lambda *arguments: encoder.apply(*arguments, mutable="batch_stats"))
    for one, expected in zip(ours, results(plain_encoder), strict=True):
        assert np.linalg.norm(one - expected) <= 2e-3 * np.linalg.norm(expected)
