import numpy as np

from ggt_jax.graphs import stack_graphs
from ggt_jax.metrics.tile_scores import score_tiles


def test_counts_and_exactness():
    corner = ([(-1, 0), (0, 0), (0, 1)], [(0, 1), (1, 2)])
    proposals = [
        ([(0, 1), (-1, 0), (0.09, 0)], [(0, 2), (1, 2)]),
        ([(-1, 0), (0.11, 0), (0, 1)], [(0, 1), (1, 2)]),
        (corner[0], [(0, 1), (0, 2)]),
        ([], []),
    ]
    scores = score_tiles(stack_graphs([corner] * 4), stack_graphs(proposals, 5), {})
    np.testing.assert_array_equal(scores["exact_graphs"], [True, False, False, False])
    np.testing.assert_array_equal(scores["delta_nodes"], [0, 0, 0, 3])
    np.testing.assert_array_equal(scores["delta_edges"], [0, 0, 0, 2])
