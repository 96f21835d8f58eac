import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from civic_jax.relations.lstm import lstm


def textbook(drives, recurrent, real):
    hidden = memory = jnp.zeros((drives.shape[1], len(recurrent)))
    outputs = []
    for drive, is_real in zip(drives, real, strict=True):
        admit, keep, update, emit = jnp.split(drive + hidden @ recurrent, 4, -1)
        memory = is_real * (nn.sigmoid(keep) * memory + nn.sigmoid(admit) * nn.tanh(update))
        hidden = nn.sigmoid(emit) * nn.tanh(memory)
        outputs.append(hidden)
    return jnp.stack(outputs)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 2e-2)])
@pytest.mark.parametrize("steps", [1, 6])
def test_outputs_and_gradients_match_autodiff_of_the_textbook_lstm(steps, dtype, tolerance):
    random, rows, width = np.random.default_rng(steps), 9, 17
    drives = np.float32(random.normal(size=(steps, rows, 4 * width)))
    recurrent = np.float32(random.normal(0, 0.3, (width, 4 * width)))
    real = np.float32(random.random((steps, rows, 1)) < 0.7)
    weights = np.float32(random.normal(size=(steps, rows, width)))

    def results(run):
        outputs, gradients = jax.vjp(run, drives, recurrent)
        return outputs, *gradients(weights)

    ours = jax.jit(lambda: results(lambda *both: lstm(*both, real, dtype)))()
    expected = jax.jit(lambda: results(lambda *both: textbook(*both, real)))()
    for one, other in zip(ours, expected, strict=True):
        assert np.linalg.norm(one - other) <= tolerance * np.linalg.norm(other)
