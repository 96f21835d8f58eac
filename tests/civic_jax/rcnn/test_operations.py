"""Each fixed-shape operation against a plain reference."""

import itertools

import jax
import numpy as np
import pytest
import scipy.ndimage
import shapely

from civic_jax.backbones.regions import roi_align
from civic_jax.rcnn.anchors import anchors, decode, encode
from civic_jax.rcnn.nms import nms


def random_boxes(rng, *shape):
    return np.sort(rng.random((*shape, 2, 2), np.float32), axis=-2).reshape(*shape, 4)


@pytest.mark.parametrize(("threshold", "most"), [(0.1, 40), (0.3, 5), (0.7, 40)])
def test_nms_keeps_what_a_loop_over_polygons_keeps(threshold, most):
    suppress = jax.jit(nms, static_argnums=(2, 3))
    for seed in range(10):
        rng = np.random.default_rng(seed)
        boxes, scores = random_boxes(rng, 37), rng.normal(size=37)
        boxes[0], boxes[1] = 0.5, boxes[2]
        shapes, expected = shapely.box(*boxes.T), []
        for index in np.argsort(-scores):
            one, kept = shapes[index], shapes[expected]
            if one.area and all((one & x).area / (one | x).area <= threshold for x in kept):
                expected.append(index)
        chosen, real = suppress(boxes, scores, threshold, most)
        assert np.asarray(chosen)[real].tolist() == expected[:most]


def test_roi_align_averages_scipys_bilinear_samples():
    rng = np.random.default_rng(0)
    maps, boxes = rng.normal(size=(2, 9, 13, 1)).astype(np.float32), random_boxes(rng, 2, 5)
    boxes[0, 0], boxes[0, 1] = (0, 0, 1, 1), (0.97, 0.01, 1, 0.02)
    pooled = np.asarray(roi_align(maps, boxes))
    for photo, box, row, column in np.ndindex(pooled.shape[:4]):
        left, top, right, bottom = boxes[photo, box] * (13, 9, 13, 9)
        points = [
            (top + (row + y) * (bottom - top) / 7, left + (column + x) * (right - left) / 7)
            for y, x in itertools.product((0.25, 0.75), repeat=2)
        ]
        # A cell's value lies at its centre.
        samples = scipy.ndimage.map_coordinates(
            maps[photo, ..., 0], np.transpose(points) - 0.5, order=1, mode="nearest"
        )
        assert pooled[photo, box, row, column, 0] == pytest.approx(samples.mean(), abs=1e-4)


def test_offsets_lead_back_to_their_boxes():
    references = anchors(3)
    boxes = random_boxes(np.random.default_rng(0), len(references))
    np.testing.assert_allclose(decode(encode(boxes, references), references), boxes, atol=1e-3)
    assert np.allclose(references[15 * 5 + 4], [5 / 6 - 0.05, 0.45, 5 / 6 + 0.05, 0.55])
