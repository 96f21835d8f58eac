import jax
import numpy as np
import pytest

from ggt_jax.training.task import initial_variables


@pytest.fixture(scope="session")
def random_variables():
    """Variables with no zeros to hide behind, made without compiling the model's `init`."""

    def make(model, seed=0):
        random = np.random.default_rng(seed)

        def fill(path, leaf):
            if path[-1].key == "kernel":
                return random.normal(0, (leaf.size / min(leaf.shape[-2:])) ** -0.5, leaf.shape)
            return random.normal(path[-1].key in ("scale", "var"), 0.05, leaf.shape)

        shapes = jax.eval_shape(lambda key: initial_variables(model, key), jax.random.key(0))
        return jax.tree.map(np.float32, jax.tree.map_with_path(fill, shapes))

    return make
