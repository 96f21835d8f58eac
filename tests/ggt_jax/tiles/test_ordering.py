import math

import jax
import numpy as np
import pytest

from ggt_jax.graphs import stack_graphs
from ggt_jax.tiles.ordering import apply_symmetry, canonical_order
from ggt_jax.tiles.rendering import render

order = jax.jit(jax.vmap(canonical_order))


def breadth_first(nodes, edges):
    """Appendix A.1 with a plain queue."""
    unseen, visited = set(range(len(nodes))), []

    def bearing(origin, target):
        return math.atan2(target[1] - origin[1], target[0] - origin[0])

    while unseen:
        root = min(unseen, key=lambda node: math.dist(nodes[node], (-1, 1.001)))
        unseen.remove(root)
        queue = [(root, (-2, 2))]
        for node, behind in queue:
            visited.append(node)
            found = {end for edge in edges if node in edge for end in edge} & unseen
            unseen -= found
            here = nodes[node]
            turns = {
                one: (bearing(here, behind) - bearing(here, nodes[one])) % math.tau for one in found
            }
            queue += [(one, here) for one in sorted(found, key=turns.get)]
    return visited


def test_random_graphs_against_a_plain_queue():
    random = np.random.default_rng(0)
    graphs = [
        (random.uniform(-1, 1, (size, 2)), random.integers(size, size=(size, 2)).tolist())
        for size in random.integers(1, 10, 200)
    ]
    expected = []
    for nodes, edges in graphs:
        visited = breadth_first(nodes, edges)
        expected.append((nodes[visited], np.argsort(visited)[edges]))
    for ours, theirs in zip(
        order(stack_graphs(graphs, 11)), stack_graphs(expected, 11), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)


def test_a_crossing_is_walked_clockwise_from_the_top_left():
    west, south, east, north, centre = (-1, 0.5), (0, -1), (1, 0), (0.2, 1), (0, 0)
    crossing = stack_graphs(
        [([south, centre, east, north, west], [(1, 0), (1, 2), (1, 3), (1, 4)])]
    )
    np.testing.assert_allclose(order(crossing).nodes[0], [west, centre, north, east, south])


def test_symmetries_give_each_flip_and_rotation_of_the_image():
    graph = stack_graphs([([(-1, 0.5), (0.25, 0), (0.5, -0.25)], [(0, 1), (1, 2)])]).take(0)
    image = np.asarray(render(graph))
    expected = [np.rot90(side, turns) for side in (image, image.T) for turns in range(4)]
    ours = jax.jit(jax.vmap(lambda one: render(apply_symmetry(graph, one))))(np.arange(8))
    errors = np.abs(np.asarray(ours)[:, None] - expected).max(axis=(2, 3))
    assert sorted(errors.argmin(axis=1)) == list(range(8))
    assert errors.min(axis=1) == pytest.approx(0, abs=1e-4) and errors[0].argmin() == 0
