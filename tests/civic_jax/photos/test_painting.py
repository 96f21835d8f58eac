import numpy as np
import pytest
from PIL import Image

from civic_jax.boxes import area, intersection
from civic_jax.photos.painting import boxes_elsewhere, paint_out


def test_only_the_box_changes():
    pixels = np.random.default_rng(0).integers(256, size=(40, 80, 3), dtype=np.uint8)
    painted = np.array(paint_out(Image.fromarray(pixels), np.array([[0.25, 0.5, 0.5, 1]])))
    assert np.abs(painted[20:, 20:40] - pixels.mean((0, 1))).max() <= 1
    painted[20:, 20:40] = pixels[20:, 20:40]
    np.testing.assert_array_equal(painted, pixels)


@pytest.mark.parametrize("seed", range(10))
def test_the_control_paints_as_much_and_touches_no_box(seed):
    random = np.random.default_rng(seed)
    starts = random.uniform(0, 0.6, (2, 2))
    boxes = np.hstack([starts, starts + random.uniform(0.05, 0.4, (2, 2))])
    control = boxes_elsewhere(boxes, random)
    assert area(control).sum() == pytest.approx(area(boxes).sum())
    assert not intersection(control[:, None], boxes).any()
    assert 0 <= control.min() <= control.max() <= 1 + 1e-9
