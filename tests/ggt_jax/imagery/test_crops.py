import jax
import numpy as np
from scipy import ndimage

from ggt_jax.graphs import Segments
from ggt_jax.imagery import crops
from ggt_jax.imagery.sheets import ROAD, UNKNOWN, Sheet, stack_sheets
from ggt_jax.tiles.rendering import distance_field, to_pixels
from ggt_jax.tiles.spec import PRESETS
from ggt_jax.training.windows import WindowMaker, window_batches


def test_a_crop_is_scipys_bilinear_sample_and_points_follow_it():
    pixels = np.random.default_rng(0).integers(0, 256, (2, 150, 170, 1), np.uint8)
    for seed in range(4):
        frame = crops.random_frame(np.array([1, 80, 70]), jax.random.key(seed), (0.7, 1.4))
        offsets = np.stack(np.meshgrid(*[np.arange(33) - 16] * 2), axis=-1)
        points = np.asarray(frame.centre + offsets @ frame.axes.T)
        where = (points[..., 1] - 0.5, points[..., 0] - 0.5)
        sheet = pixels[1, ..., 0] / 255
        expected = ndimage.map_coordinates(sheet, where, order=1, mode="grid-constant")
        found = crops.crop(jax.numpy.asarray(pixels), frame, 33)[..., 0]
        np.testing.assert_allclose(found, expected, atol=1e-4)
        np.testing.assert_allclose(crops.into_frame(points, frame), offsets, atol=1e-3)


def test_real_windows_keep_image_roads_and_tile_together():
    image, labels = np.zeros((400, 400)), np.zeros((400, 400))
    image[148:153] = image[:, 248:253] = 1
    labels[image > 0], labels[:, :60] = ROAD, UNKNOWN
    roads = np.array([[(0, 150.5), (400, 150.5)], [(250.5, 0), (250.5, 400)]])
    stack = stack_sheets([Sheet.encode("a", image, labels, roads)])
    assert (crops.known_places(stack)[:, 1] >= 60).all()
    unused = Segments(np.zeros((1, 4, 2)), np.ones((1, 4, 2)), np.ones((1, 4), bool))
    picks = window_batches(unused, stack, 0, 24, 0)(0)
    made = jax.jit(WindowMaker(PRESETS["metric"], 1.5))(picks, stack, jax.random.key(0))
    images, graphs, around = jax.device_get(made)
    distances = jax.vmap(lambda one: distance_field(one, size=128))(around.segments)
    assert images[(distances < 0.7) & (around.known > 0)].min() > 0.5
    assert images[distances > 4].max() < 0.2
    assert 0 < around.counted.sum() < 24 and not graphs.node_count[~around.counted].any()
    row, node = np.nonzero(graphs.is_node)
    x, y = (to_pixels(graphs.nodes)[row, node] + around.corners[row]).astype(int).clip(0, 127).T
    assert len(row) > 8 and distances[row, y, x].max() < 1.5
