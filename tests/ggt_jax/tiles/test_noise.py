import jax
import numpy as np
import pytest

from ggt_jax.tiles.noise import add_noise


@pytest.mark.parametrize("share", [0.0, 0.01, 0.08])
def test_the_stated_share_of_road_and_ground_is_flipped_in_blotches(share):
    images = np.zeros((200, 64, 64), np.float32)
    images[:, 30:] = 1
    flipped = np.asarray(add_noise(images, jax.random.key(0), share)) != images
    for part in (flipped[:, :30], flipped[:, 30:], flipped[:, :, :4]):
        assert part.mean() == pytest.approx(share, rel=0.25)
    assert (flipped[:, 1:] & flipped[:, :-1]).mean() >= 0.3 * share
