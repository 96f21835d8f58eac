import numpy as np

from ggt_jax.graphs import stack_graphs
from ggt_jax.reproduction.figures.patch import fullest_patch, stitch
from ggt_jax.tiles.spec import PRESETS


def test_the_fullest_patch_is_of_tiles_that_touch_without_overlapping():
    places = np.indices((4, 4)).reshape(2, -1).T[:-1]
    cells = np.concatenate([np.indices((5, 5)).reshape(2, -1).T, (40, 9) + 4 * places])
    rows, found = fullest_patch((1.4, 43.6) + cells * 0.00025, PRESETS["paper"])
    np.testing.assert_array_equal(rows, 25 + np.arange(15))
    np.testing.assert_array_equal(found, places)


def test_roads_are_joined_only_where_they_face_each_other():
    west = [(-1, 0.5), (0.98, 0.1), (0, -1), (1, -0.9)], [(0, 1), (2, 3)]
    east = [(-0.98, 0.2), (1, 0), (-1, 0.9), (0, 1)], [(0, 1), (2, 3)]
    whole = stitch(stack_graphs([west, east]), np.array([(1, 2), (2, 2)]))
    assert (whole.node_count, whole.edge_count) == (7, 4)
    np.testing.assert_allclose(whole.nodes[whole.links.sum(axis=1) == 2], [(0, 1.15)], atol=1e-6)
