import jax
import numpy as np
import pytest

from streetgraph.dropout import Dropout

ONES = np.ones((20, 100, 51), np.float32)


def drop(rate, seed=0, train=True):
    return np.asarray(Dropout(rate).apply({}, ONES, train, rngs={"dropout": jax.random.key(seed)}))


@pytest.mark.parametrize("rate", [0.05, 0.2, 0.5])
def test_it_drops_the_rate_independently_and_keeps_the_mean(rate):
    outputs = drop(rate)
    gone = outputs == 0
    assert gone.mean() == pytest.approx(rate, abs=0.007)
    assert outputs.mean() == pytest.approx(1, abs=0.01)
    for other in (np.roll(gone, 1, axis=-1), np.roll(gone, 1, axis=0), drop(rate, seed=1) == 0):
        assert abs(np.corrcoef(gone.ravel(), other.ravel())[0, 1]) < 0.015


@pytest.mark.parametrize(("rate", "train"), [(0.5, False), (0, True)])
def test_it_changes_nothing_outside_training_or_at_no_rate(rate, train):
    np.testing.assert_array_equal(drop(rate, train=train), ONES)
